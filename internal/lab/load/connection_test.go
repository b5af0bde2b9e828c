package load

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/lab/result"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/testkit/porttest"
)

const emptyReply = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

func TestConnectionsStayWarmBetweenRuns(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		var peers, paths notes[string]
		together := barrier(3)
		g := connect(t, p.serve(t, func(w http.ResponseWriter, r *http.Request) {
			peers.add(r.RemoteAddr)
			paths.add(r.URL.Path)
			together(w, r)
		}))
		first, second := runPlan(t, g, Plan{Count: 30, Connections: 3}), runPlan(t, g, Plan{Count: 30, Connections: 3})
		same(t, [2]int64{first.Connections.Opened, first.Connections.Reused}, [2]int64{3, 27})
		same(t, [2]int64{second.Connections.Opened, second.Connections.Reused}, [2]int64{0, 30})
		same(t, len(peers.all()), 3)
		same(t, len(paths.all()), 60)
		same(t, first.Protocols, map[string]int64{map[bool]string{false: "HTTP/1.1", true: "HTTP/2"}[p.http2]: 30})
	})
}

func TestAnOpenLoopOpensConnectionsAsItNeedsThem(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		plan := Plan{Stages: []Stage{{200, 200, 60 * time.Millisecond}, {0, 0, time.Second}}, Streams: 5}
		res := runPlan(t, connect(t, p.serve(t, barrier(12))), plan)
		same(t, res.Requests, Counts{Planned: 12, OK: 12})
		same(t, res.Connections.PeakInFlight, 12)
		same(t, res.Connections.Opened, map[bool]int64{false: 12, true: 3}[p.http2])
	})
}

func TestAServerThatAllowsFewStreamsGetsMoreConnections(t *testing.T) {
	t.Parallel()
	together := barrier(6)
	g := connect(t, protocol{http2: true}.start(t, &http.Server{
		HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 3},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if seqOf(r) > 1 {
				together(w, r)
			}
		}),
	}))
	runPlan(t, g, Plan{Count: 1, Connections: 1}) // brings the server's settings
	res := runPlan(t, g, Plan{Count: 6, Connections: 1, Streams: 6})
	same(t, res.Requests, Counts{Planned: 6, OK: 6})
	same(t, res.Connections.Opened, 1)
}

func TestANewConnectionForEachRequest(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		options := p.serve(t, answerOK)
		options.NoKeepAlive = true
		res := runPlan(t, connect(t, options), Plan{Count: 4, Connections: 1})
		same(t, [3]int64{res.Requests.OK, res.Connections.Opened, res.Connections.Reused}, [3]int64{4, 4, 0})
		if !p.secure {
			return
		}
		same(t, [2]int64{res.Phases.TLS.Count(), res.Connections.Resumed}, [2]int64{4, 3})
		same(t, res.Connections.TLSVersion, "TLS 1.3")
		options.NoResumption = true
		same(t, runPlan(t, connect(t, options), Plan{Count: 3, Connections: 1}).Connections.Resumed, 0)
	})
}

func TestFallingBackFromHTTP2IsSaid(t *testing.T) {
	t.Parallel()
	server := &http.Server{Handler: http.HandlerFunc(answerOK), Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	res := runPlan(t, connect(t, protocol{secure: true, http2: true}.start(t, server)), Plan{Count: 20, Connections: 1, Streams: 5})
	same(t, res.Protocols, map[string]int64{"HTTP/1.1": 20})
	same(t, res.Connections.Opened, 1)
	contains(t, summary(res), "the server chose HTTP/1.1")
}

// serveAt has server listen on one port of each host, and returns that port.
func serveAt(t *testing.T, server *http.Server, hosts ...string) string {
	_, port, _ := net.SplitHostPort(porttest.Reserve(t))
	t.Cleanup(func() { server.Close() })
	for _, host := range hosts {
		listener := listen(t, net.JoinHostPort(host, port))
		go func() { _ = server.Serve(listener) }() // it ends with the test
	}
	return port
}

func TestConnectionsSpreadOverANamesAddresses(t *testing.T) {
	t.Parallel()
	var served notes[string]
	server := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		served.add(r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr).IP.String())
	})}
	port := serveAt(t, server, "127.0.0.2", "127.0.0.3")
	options := optionsFor("http://orders.test:" + port)
	options.Lookup = resolvesTo("127.0.0.4", "127.0.0.3", "127.0.0.2")
	// One connection could carry this rate alone.
	res := runPlan(t, connect(t, options), Plan{Rate: 20, Count: 10})
	same(t, res.Requests.OK, 10)
	same(t, len(served.all()), 2)
	same(t, len(res.Connections.Addresses), 2)
	contains(t, summary(res), "The address 127.0.0.4 got no load")
	if res.Phases.DNS.Count() == 0 {
		t.Error("the lookup was not timed")
	}
}

func TestNewConnectionsFollowTheName(t *testing.T) {
	t.Parallel()
	server := &http.Server{Handler: http.HandlerFunc(answerOK)}
	port := serveAt(t, server, "127.0.0.2", "127.0.0.3")
	options := optionsFor("http://orders.test:" + port)
	options.NoKeepAlive, options.Lookup = true, resolvesTo("127.0.0.2")
	g := connect(t, options)
	runPlan(t, g, Plan{Count: 1})
	// An empty answer leaves the last one in use.
	for _, answer := range [][]string{{"127.0.0.3"}, nil} {
		g.options.Lookup = resolvesTo(answer...)
		g.hosts[0].lookedUp -= mono.Time(answerLife)
		res := runPlan(t, g, Plan{Count: 2, Connections: 1})
		same(t, res.Connections.Addresses, map[string]int64{"127.0.0.3:" + port: 2})
	}
}

func TestIdleConnectionsAreHeldFromSeveralSources(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		listen(t, "127.0.0.2:0")
		var idleFrom notes[string]
		options := p.serve(t, func(_ http.ResponseWriter, r *http.Request) {
			if host, _, _ := net.SplitHostPort(r.RemoteAddr); r.Method == http.MethodHead {
				idleFrom.add(host)
			}
		})
		options.Sources = []netip.Addr{netip.MustParseAddr("127.0.0.2"), netip.MustParseAddr("127.0.0.3")}
		res := runPlan(t, connect(t, options), Plan{Count: 5, Connections: 1, Idle: 10})
		same(t, idleFrom.all(), map[string]int64{"127.0.0.2": 5, "127.0.0.3": 5})
		same(t, [2]int{res.Connections.IdleOpened, res.Connections.IdleHeld}, [2]int{10, 10})
		same(t, [2]int64{res.Requests.Planned, res.Connections.Opened}, [2]int64{5, 1})
	})
}

func TestIdleConnectionsThatTheServerClosesAreReported(t *testing.T) {
	t.Parallel()
	options := serveRaw(t, func(conn net.Conn, _ *http.Request) bool {
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
		return false
	})
	contains(t, summary(runPlan(t, connect(t, options), Plan{Count: 1, Idle: 3})), "Of 3 idle connections, 3 could be opened and 0 lasted")
}

func TestRunningOutOfPortsIsTheGeneratorsFault(t *testing.T) {
	t.Parallel()
	options := plain.serve(t, answerOK)
	options.NoKeepAlive = true
	g := connect(t, options)
	// Binding to an address of no machine fails just as having no port does.
	g.options.Sources = []netip.Addr{netip.MustParseAddr("192.0.2.1")}
	res := runPlan(t, g, Plan{Count: 4, Connections: 1})
	if res.Failures(CauseUnreachable) > 0 {
		t.Skip("this system has another error for that")
	}
	same(t, res.Requests, Counts{Planned: 4, OK: 1, Unsent: 3})
	same(t, res.Status, result.Invalid)
	contains(t, res.Verdict, "it ran out of local ports for 3 requests")
}

func TestFailuresAreCountedByCause(t *testing.T) {
	t.Parallel()
	options := serveRaw(t, func(conn net.Conn, r *http.Request) bool {
		switch seqOf(r) {
		case 1:
			fmt.Fprint(conn, "\x1b[2Jnot HTTP\r\n\r\n")
		case 2:
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nshort")
		case 3:
			_ = conn.(*net.TCPConn).SetLinger(0) // the test fails if this does
		case 4:
			fmt.Fprint(conn, "HTTP/1.1 503 \x1b[31m\r\nConnection: close\r\n\r\n")
		case 5:
			fmt.Fprint(conn, "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n")
		}
		return false
	})
	options.NoKeepAlive = true
	res := runPlan(t, connect(t, options), Plan{Count: 5, Connections: 1})
	same(t, res.Requests, Counts{Planned: 5, OK: 1, Failed: 4})
	same(t, [2]int64{res.Failures(CauseClosed), res.Failures(CauseReset)}, [2]int64{1, 1})
	same(t, res.Failures(CauseBadReply)+res.Failures("status_503"), 2)
	same(t, res.BodyBytes, 3)
	if text := summary(res); strings.Contains(text, "\x1b") {
		t.Errorf("%q", text)
	}
}

func TestOnlyIdempotentRequestsAreSentAgain(t *testing.T) {
	t.Parallel()
	for method, want := range map[string]Counts{"GET": {Planned: 2, OK: 2}, "POST": {Planned: 2, OK: 1, Failed: 1}} {
		var onConnection notes[net.Conn]
		options := serveRaw(t, func(conn net.Conn, _ *http.Request) bool {
			if onConnection.add(conn) > 1 {
				return false
			}
			_, err := io.WriteString(conn, emptyReply)
			return err == nil
		})
		options.Targets[0].Method = method
		res := runPlan(t, connect(t, options), Plan{Count: 2, Connections: 1})
		same(t, res.Requests, want)
		same(t, res.Connections.Resent, want.OK-1)
	}
}

func TestAServerThatGoesAwayIsRefusedConnections(t *testing.T) {
	t.Parallel()
	listener := porttest.Listen(t)
	g := connect(t, optionsFor("http://"+listener.Addr().String()))
	listener.Close()
	res := runPlan(t, g, Plan{Count: 4, Connections: 1})
	same(t, res.Requests, Counts{Planned: 4, Failed: 4})
	same(t, res.Errors[0].Cause, CauseRefused)
}

func TestAnUnusableTargetIsNamedInOneLine(t *testing.T) {
	t.Parallel()
	secure := protocol{secure: true}
	for want, build := range map[string]func(*testing.T) Options{
		"refused": func(t *testing.T) Options { return optionsFor("http://" + porttest.Reserve(t)) },
		"no answer within 4s": func(t *testing.T) Options {
			return optionsFor("https://" + listen(t, "127.0.0.1:0").Addr().String())
		},
		"cannot look up orders.test: no such host": func(*testing.T) Options {
			options := optionsFor("http://orders.test")
			options.Lookup = func(context.Context, string) ([]netip.Addr, error) { return nil, &net.DNSError{Err: "no such host"} }
			return options
		},
		"unknown authority; trust it with --cacert": func(t *testing.T) Options {
			options := secure.serve(t, answerOK)
			options.TLS = &tls.Config{}
			return options
		},
		"is for another name": func(t *testing.T) Options {
			options := secure.serve(t, answerOK)
			options.TLS.ServerName = "orders.test"
			return options
		},
		"is not valid: certificate has expired": func(t *testing.T) Options {
			options := secure.serve(t, answerOK)
			options.TLS.Time = func() time.Time { return time.Now().AddDate(200, 0, 0) }
			return options
		},
		"does not speak TLS": func(t *testing.T) Options {
			options := plain.serve(t, answerOK)
			options.Targets[0].URL = strings.Replace(options.Targets[0].URL, "http", "https", 1)
			return options
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			_, err := New(t.Context(), build(t))
			if err == nil || strings.Contains(err.Error(), "\n") {
				t.Fatalf("got %v", err)
			}
			contains(t, err.Error(), want)
		})
	}
}
