// Package porttest has ports for the tests that cannot listen on port 0: a server that
// is told its port, one that stops and returns, or an address that must refuse.
// A port that the system drew may go to another test as soon as it is closed.
package porttest

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// Ports come in pairs from below the range that systems draw from. Listening on the
// second of a pair claims the first, among all the tests that run on the machine.
const firstPort, pairs = 20_000, 5_000

// Listen listens on 127.0.0.1. Until the test ends no other gets the port, even once
// it is closed, and neither for UDP nor on another loopback address.
func Listen(tb testing.TB) net.Listener {
	tb.Helper()
	var failure error
	for range 100 {
		port := firstPort + 2*rand.IntN(pairs)
		if _, failure = listen(tb, port+1); failure != nil {
			continue
		}
		var l net.Listener
		if l, failure = listen(tb, port); failure == nil {
			return l
		}
	}
	tb.Fatal("no port is free: ", failure)
	return nil
}

// Reserve returns such an address, with nothing listening on it.
func Reserve(tb testing.TB) string {
	tb.Helper()
	l := Listen(tb)
	l.Close()
	return l.Addr().String()
}

func listen(tb testing.TB, port int) (net.Listener, error) {
	l, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
	if err == nil {
		tb.Cleanup(func() { l.Close() })
	}
	return l, err
}
