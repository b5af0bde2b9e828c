package gateway_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/quic-go/quicvarint"

	"example.com/plateau/internal/gateway"
	"example.com/plateau/internal/testkit/certstest"
	"example.com/plateau/internal/testkit/porttest"
	"example.com/plateau/internal/testkit/wait"
)

// Control returns the gateway's control stream, after its settings.
func (w quicWire) Control() io.Reader {
	w.t.Helper()
	stream, err := w.AcceptUniStream(w.t.Context())
	check(w.t, err)
	wantNext(w.t, stream, "\x00")
	readH3Frame(w.t, stream, h3Settings)
	return stream
}

func wantGoAway(t *testing.T, control io.Reader, id uint64) {
	t.Helper()
	got, _, err := quicvarint.Parse(readH3Frame(t, control, h3GoAway))
	check(t, err)
	want(t, "GOAWAY", got, id)
}

const lastRequestID = 1<<62 - 4

func (gw *rig) WantQUICRefused() {
	gw.t.Helper()
	_, err := gw.connectQUIC(gw.t.Context(), gw.clientTLS(), nil)
	if refusal, ok := errors.AsType[*quic.TransportError](err); !ok || refusal.ErrorCode != quic.ConnectionRefused {
		gw.t.Errorf("got %v, want a refusal", err)
	}
}

func TestShutdownTellsHTTP3ClientsToGoAway(t *testing.T) {
	t.Parallel()
	gate := make(chan struct{})
	gw := overQUIC.start(t, setup{Address: porttest.Reserve(t), Origin: after(gate, says("finished"))})
	address, w := gw.Addr("main").String(), gw.DialQUIC()
	control, held := w.Control(), w.Send(h3Head("GET", "/"))
	gw.Origin.Received()

	done := gw.StartShutdown(t.Context())
	wantGoAway(t, control, lastRequestID)
	wantGoAway(t, control, 4)
	wantH3Reset(t, w.Send(h3Head("GET", "/")), http3.ErrCodeRequestRejected)
	close(gate)
	readH3Head(t, held)
	want(t, "body", string(readH3Frame(t, held, h3Data)), "finished")
	w.WantClosed(http3.ErrCodeNoError)
	check(t, wait.Receive(t, done, "the shutdown"))

	wait.Until(t, "the UDP port is free", func() bool {
		port, err := net.ListenPacket("udp", address)
		return err == nil && port.Close() == nil
	})
}

func TestAQuietQUICConnectionIsClosed(t *testing.T) {
	t.Parallel()
	atOnce(t, map[string]bool{"head: 50ms, idle: 1h": false, "head: 1h, idle: 50ms": true}, func(t *testing.T, timeouts string, used bool) {
		gw := overQUIC.start(t, setup{Listener: "timeouts: " + mapping(timeouts)})
		w := gw.DialQUIC()
		if used {
			readH3Head(t, w.Send(h3Head("GET", "/")))
		}
		w.WantClosed(http3.ErrCodeNoError)
	})
}

func TestAReloadTurnsHTTP3OnAndOff(t *testing.T) {
	t.Parallel()
	gate := make(chan struct{})
	on := setup{Address: porttest.Reserve(t)}
	off := setup{Address: on.Address, Listener: "http3: false", Origin: onPath("/held", after(gate, says("finished")))}
	gw := overQUIC.start(t, off)
	check(t, gw.Reload(gw.Config(on)))
	w := gw.DialQUIC()
	control, held := w.Control(), w.Send(h3Head("GET", "/held"))
	gw.Origin.Received()

	check(t, gw.Reload(gw.Config(off)))
	wantGoAway(t, control, lastRequestID)
	gw.WantQUICRefused()
	close(gate)
	want(t, "status", readH3Head(t, held)[0], ":status: 200")
	gw.WantCause("ok")

	check(t, gw.Reload(gw.Config(on)))
	gw.WantOK(gw.Call("GET /"), "")
}

func TestATakenUDPPortFailsTheReload(t *testing.T) {
	address := porttest.Reserve(t)
	gw := pairing{h2, h1}.start(t, setup{Address: address})
	taken, err := net.ListenPacket("udp", address)
	check(t, err)
	defer taken.Close()
	if err := gw.Reload(gw.Config(setup{Address: address, Listener: "http3: true"})); err == nil || !strings.Contains(err.Error(), "http3: listen udp") {
		t.Errorf("got %v, want an error about the UDP port", err)
	}
	wantField(t, gw.Call("GET /").Header, "Alt-Svc")
}

func TestQUICDemandsClientCertificatesAndTakesNoEarlyData(t *testing.T) {
	ca := certstest.NewCA(t)
	gw := overQUIC.start(t, serving(t, trusting(ca)))
	if _, err := gw.Visit(gw.clientTLS()); err == nil {
		t.Error("a client without a certificate was served")
	}
	gw.WantTrouble("bad_client_certificate")

	client := gw.returningClient(tls.VersionTLS13, ca.Client("billing.test"))
	gw.Visited(client)
	if described := gw.Origin.Received().Header.Get("X-Forwarded-Client-Cert"); !strings.Contains(described, "CN=billing.test") {
		t.Errorf("the upstream was told %q", described)
	}

	client.NextProtos = []string{http3.NextProtoH3}
	conn, err := quic.DialAddrEarly(t.Context(), gw.Addr("main").String(), client, nil)
	check(t, err)
	wait.Receive(t, conn.HandshakeComplete(), "the handshake")
	want(t, "resumed", conn.ConnectionState().TLS.DidResume, true)
	want(t, "early data", conn.ConnectionState().Used0RTT, false)
	check(t, conn.CloseWithError(0, ""))
}

func TestQUICConnectionsAreCountedAndEvicted(t *testing.T) {
	t.Parallel()
	gw := overQUIC.start(t, setup{Origin: occupiable, Top: "max_connections: 1"})
	w := gw.DialQUIC()
	w.Open(h3Head("POST", "/held", "content-length", "1000"))
	gw.Origin.Received()
	gw.WantMetric(1, "plateau_connections", `state="active"`)

	gw.WantServed()
	want(t, "evicted", gw.FirstEvicted().Path, "/held")
	w.WantClosed(http3.ErrCodeNoError)
}

// A deafSocket hears nothing, like a sender with a forged address. It notes Retry packets.
type deafSocket struct {
	net.PacketConn
	retried func()
}

func (s deafSocket) ReadFrom(p []byte) (int, net.Addr, error) {
	for {
		if _, _, err := s.PacketConn.ReadFrom(p); err != nil {
			return 0, nil, err
		}
		if p[0]&0xf0 == 0xf0 {
			s.retried()
		}
	}
}

func (deafSocket) SetReadBuffer(int) error  { return nil }
func (deafSocket) SetWriteBuffer(int) error { return nil }

func TestUnprovedAddressesBringRetriesAndCostTheirOwnerNothing(t *testing.T) {
	gw := overQUIC.start(t, setup{Top: "max_connections: 1, self_protection: {max_connections_per_client: 1}"})
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	defer socket.Close()
	untilRetry, retried := context.WithCancel(t.Context())
	defer retried()
	deaf := &quic.Transport{Conn: deafSocket{socket, retried}}
	defer deaf.Close()
	config := gw.clientTLS()
	config.NextProtos = []string{http3.NextProtoH3}
	for range 80 {
		go deaf.Dial(untilRetry, net.UDPAddrFromAddrPort(gw.Addr("main").(*net.TCPAddr).AddrPort()), config, nil) //nolint:errcheck // it cannot succeed
	}
	wait.Receive(t, untilRetry.Done(), "a Retry")
	gw.WantOK(gw.Call("GET /"), "")
}

// The same happens when reuse_port moves a client to another process.
func TestAnotherGatewayOnThePortResetsAConnectionThatItDoesNotKnow(t *testing.T) {
	first := overQUIC.start(t, setup{Address: porttest.Reserve(t)})
	w := first.DialQUIC()
	readH3Head(t, w.Send(h3Head("GET", "/")))

	// Closing its sockets ends the first gateway's part without a word to the client.
	state := first.HandoverState()
	for _, socket := range state.UDPSockets {
		socket.Close()
	}
	address := first.Addr("main").String()
	check(t, first.Shutdown(t.Context()))
	second, err := gateway.Start(first.Config(setup{Address: address}), gateway.Options{})
	check(t, err)
	defer func() { check(t, second.Shutdown(t.Context())) }()

	if stream, err := w.OpenStream(); err == nil { // otherwise an earlier packet has been answered
		_, _ = io.WriteString(stream, h3Head("GET", "/"+strings.Repeat("a", 100)))
	}
	wait.Receive(t, w.Context().Done(), "the connection's end")
	if _, reset := errors.AsType[*quic.StatelessResetError](context.Cause(w.Context())); !reset {
		t.Errorf("the connection ended with %v, want a stateless reset", context.Cause(w.Context()))
	}
}

func TestGatewaysShareAUDPPortWithReusePort(t *testing.T) {
	first := overQUIC.start(t, setup{Listener: "reuse_port: true"})
	second := overQUIC.start(t, setup{Listener: "reuse_port: true", Address: first.Addr("main").String()})
	wait.Until(t, "both have served", func() bool {
		_, err := first.Visit(first.clientTLS())
		check(t, err)
		return first.accessLog.String() != "" && second.accessLog.String() != ""
	})
}
