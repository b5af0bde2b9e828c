package gateway_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/testkit/wait"
)

func TestUnreachableAddressesOfANameLoseNoRequest(t *testing.T) {
	t.Parallel()
	for _, stalls := range []bool{false, true} {
		service := startNamedService(t, h1TLS)
		_, port, _ := net.SplitHostPort(service.a.Addr)
		addresses := []string{addressA, addressB}
		for i := range 8 {
			addresses = append(addresses, fmt.Sprint("127.0.0.", 10+i))
			if stalls {
				l, err := net.Listen("tcp", net.JoinHostPort(addresses[2+i], port))
				check(t, err)
				t.Cleanup(func() { l.Close() })
			}
		}
		service.Set(serviceName, time.Hour, addresses...)
		s := service.setup()
		s.Upstream = "retries: 0, " + timeouts("connect", 2*patience)
		gw := pairing{h1, h1TLS}.start(t, s)
		for range 50 {
			want(t, "status", gw.Call("POST /").StatusCode, http.StatusOK)
		}
	}
}

func TestAnAddressThatGoesAndReturnsLosesNoRequest(t *testing.T) {
	t.Parallel()
	service := startNamedService(t, h1)
	service.Set(serviceName, time.Hour, addressA, addressB)
	s := service.setup()
	s.Upstream += ", retries: 0"
	gw := plain.start(t, s)
	service.b.Close()
	// A program that another test is starting holds a copy of the socket for a moment.
	wait.Until(t, "the address refuses", func() bool {
		conn, err := net.Dial("tcp", service.b.Addr)
		if err == nil {
			conn.Close()
		}
		return err != nil
	})
	want(t, "answers", gw.Answers(6, "POST /"), "aaaaaa")
	gw.WantMetric(1, availableServers)

	l, err := net.Listen("tcp", service.b.Addr)
	check(t, err)
	serveOrigin(t, l, h1, says("b"))
	wait.Until(t, "it is back", func() bool { return strings.Contains(gw.Answers(2, "POST /"), "b") })
}

func TestReloadsDoNotKeepAHungServerHealthy(t *testing.T) {
	t.Parallel()
	s := setup{Origin: hold, Upstream: "health_check: {path: /, interval: 400ms, timeout: 400ms, fall: 2}"}
	gw := plain.start(t, s)
	wait.Until(t, "the server is unhealthy", func() bool {
		check(t, gw.Reload(gw.Config(s)))
		return strings.Contains(gw.Log.String(), "server is unhealthy")
	})
	s.Upstream += ", probe_after: 7s"
	check(t, gw.Reload(gw.Config(s)))
	want(t, "available after a change in dialling", gw.Metric(availableServers), 0)
}
