package gateway_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/testkit/dnstest"
	"example.com/plateau/internal/testkit/porttest"
	"example.com/plateau/internal/testkit/wait"
)

// The search list and the hosts file are tested in package upstream, which can
// be given files other than the machine's.

// serviceName ends in a dot, so that the machine's search list has no part.
const serviceName = "orders.test."

// A namedService is two origins on one port, at addresses that a name can have.
type namedService struct {
	*dnstest.Server
	a, b *origin
	url  string
}

const addressA, addressB = "127.0.0.1", "127.0.0.2"

func startNamedService(t *testing.T, speaks protocol) *namedService {
	answer := func(name string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body) // only so that an upload holds the reply up
			fmt.Fprint(w, name)
		}
	}
	first := porttest.Listen(t)
	second, err := net.Listen("tcp", strings.Replace(first.Addr().String(), addressA, addressB, 1))
	if err != nil {
		t.Skip("this system has no second loopback address: ", err)
	}
	config := originTLS(speaks, certificates(t).ca.Server("orders.test"))
	s := &namedService{Server: dnstest.Start(t)}
	s.a, s.b = serveWith(t, first, speaks, config, answer("a")), serveWith(t, second, speaks, config, answer("b"))
	s.url = strings.Replace(s.a.URL, addressA, serviceName, 1)
	return s
}

func (s *namedService) point(addresses ...string) { s.Set(serviceName, time.Second, addresses...) }

func (s *namedService) setup() setup {
	return setup{
		Servers:  []string{s.url},
		Top:      fmt.Sprintf("dns: {servers: %q}", s.Addr()),
		Upstream: "balance: round_robin, slow_start: none",
	}
}

func TestEachAddressOfANameIsAServer(t *testing.T) {
	t.Parallel()
	eachBack(t, func(t *testing.T, p pairing) {
		service := startNamedService(t, p.back)
		service.Set(serviceName, time.Hour, addressA, addressB)
		gw := p.start(t, service.setup())
		want(t, "answers", gw.Answers(6, "GET /"), "ababab")
		if p.back.isTLS() {
			want(t, "name sent", service.b.Received().TLS.ServerName, "orders.test")
		}
	})
}

func TestTrafficFollowsDNSWithNoRequestLost(t *testing.T) {
	t.Parallel()
	eachBack(t, func(t *testing.T, p pairing) {
		service := startNamedService(t, p.back)
		service.point(addressA)
		gw := p.start(t, service.setup())
		slow, body := gw.Upload("POST /")
		write(t, body, "begun")
		service.a.Received()
		load := gw.StartTraffic(3, "POST /") // which no retry could cover for
		load.Await(10)

		service.point(addressB)
		gw.WantLog("addresses changed")
		service.b.Received()
		load.Await(10)
		body.Close()
		want(t, "answer to the request that was under way", slow.Reply().Text, "a")
		wait.Until(t, "the old address has no connection", func() bool { return service.a.Closed.Load() == service.a.Connections.Load() })
		load.Stop()
		gw.WantMetric(1, "plateau_upstream_servers")
	})
}

func TestADeadResolverLeavesTheLastAddressesInUse(t *testing.T) {
	t.Parallel()
	service := startNamedService(t, h1)
	service.point(addressA)
	gw := plain.start(t, service.setup())
	service.SetDown(true)
	gw.WantLog("the resolver is failing or slow")
	want(t, "answers", gw.Answers(3, "GET /"), "aaa")
	check(t, gw.Reload(gw.Config(service.setup())))
	want(t, "answers after a reload", gw.Answers(3, "GET /"), "aaa")

	service.point(addressB)
	service.SetDown(false)
	gw.WantLog("the resolver answers again")
	wait.Until(t, "traffic moves", func() bool { return gw.Answers(1, "GET /") == "b" })
}

func TestASlowResolverHoldsUpNeitherTheStartNorARequest(t *testing.T) {
	t.Parallel()
	service := startNamedService(t, h1)
	service.point(addressA)
	service.SetDelay(2 * patience)
	gw := plain.start(t, service.setup())
	gw.WantLog("cannot resolve")
	gw.WantRefusal(gw.Call("GET /"), http.StatusServiceUnavailable, "no_server")

	service.SetDelay(0)
	gw.WantLog("addresses changed")
	wait.Until(t, "the server is used", func() bool { return gw.Answers(1, "GET /") == "a" })
}

func TestANameThatIsGoneHasNoServers(t *testing.T) {
	t.Parallel()
	service := startNamedService(t, h1)
	service.point(addressA)
	gw := plain.start(t, service.setup())
	want(t, "answer", gw.Answers(1, "GET /"), "a")

	service.Remove(serviceName)
	gw.WantLog("no such host")
	gw.WantMetric(0, "plateau_upstream_servers")
	r := gw.Call("GET /")
	gw.WantRefusal(r, http.StatusServiceUnavailable, "no_server")
	want(t, "the reply shows the name", strings.Contains(r.Text, "orders"), false)
}

func TestAReloadTakesUpOtherResolvers(t *testing.T) {
	t.Parallel()
	service := startNamedService(t, h1)
	service.Set(serviceName, time.Hour, addressA)
	gw := plain.start(t, service.setup())
	want(t, "answer", gw.Answers(1, "GET /"), "a")

	service.Server = dnstest.Start(t)
	service.Set(serviceName, time.Hour, addressB)
	check(t, gw.Reload(gw.Config(service.setup())))
	want(t, "answer", gw.Answers(1, "GET /"), "b")

	// One that does not answer says nothing about the addresses.
	service.Server = dnstest.Start(t)
	service.SetDown(true)
	check(t, gw.Reload(gw.Config(service.setup())))
	want(t, "answer", gw.Answers(1, "GET /"), "b")
}
