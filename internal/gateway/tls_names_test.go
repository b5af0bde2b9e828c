package gateway_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"testing"

	"example.com/plateau/internal/testkit/certstest"
)

// tenants returns a listener's certificates, each issued for one name and given these hosts.
func tenants(t *testing.T, namesAndHosts ...string) string {
	var items []string
	for i := 0; i < len(namesAndHosts); i += 2 {
		items = append(items, mapping(keyPair(certificates(t).ca.Server(namesAndHosts[i])), namesAndHosts[i+1]))
	}
	return "certificates: " + list(items...)
}

func TestHostsChooseACertificateWhateverItsOwnNames(t *testing.T) {
	t.Parallel()
	gw := pairing{h1TLS, h1}.start(t, setup{Listener: "tls: " + mapping(tenants(t,
		"bank.test", "hosts: shop.test", "wide", `hosts: "*.a.test"`, "narrow", `hosts: "*.b.a.test"`, "own.test", "", "rest", `hosts: "*"`))})
	config := gw.clientTLS()
	config.InsecureSkipVerify = true
	for asked, shown := range map[string]string{
		"SHOP.test": "bank.test", "bank.test": "rest", "x.y.a.test": "wide", "b.a.test": "wide", "x.b.a.test": "narrow",
		"a.test": "rest", "own.test": "own.test", "127.0.0.1": "rest",
	} {
		config.ServerName = asked
		want(t, "certificate for "+asked, gw.Visited(config).PeerCertificates[0].DNSNames[0], shown)
	}
}

func TestARequestForAnotherCertificatesHostIsMisdirected(t *testing.T) {
	t.Parallel()
	eachSecureFront(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Listener: "tls: " + mapping("refuse_misdirected: true",
			tenants(t, "a", `hosts: ["*", "*.w.test"]`, "b", "hosts: one.w.test"))})
		config := gw.clientTLS()
		config.InsecureSkipVerify = true
		for _, c := range []struct {
			name, host  string
			misdirected bool
		}{
			{"one.w.test", "ONE.w.test.:443", false}, {"two.w.test", "three.w.test", false}, {"x.test", "y.test", false},
			{"one.w.test", "two.w.test", true}, {"two.w.test", "one.w.test", true}, {"x.test", "two.w.test", true}, {"one.w.test", "x.test", true},
		} {
			config.ServerName = c.name
			r, err := gw.Visit(config, "Host: "+c.host)
			if check(t, err); c.misdirected {
				gw.WantRefusal(r, http.StatusMisdirectedRequest, "misdirected")
			} else {
				gw.WantOK(r, "")
			}
		}
	})
}

func TestAnUnverifiedClientIsAdmittedButNotDescribed(t *testing.T) {
	t.Parallel()
	const field = "X-Forwarded-Client-Cert"
	eachSecureFront(t, func(t *testing.T, p pairing) {
		ca := certstest.NewCA(t)
		gw := p.start(t, serving(t, trusting(ca)+", client_cert: unverified"))
		good, stranger := ca.Intermediate("Issuer").Client("a"), certstest.NewCA(t).Client("a")
		clients := map[*certstest.Leaf]*tls.Config{}
		for _, leaf := range []*certstest.Leaf{good, stranger, ca.Server(), nil} {
			clients[leaf] = gw.returningClient(0, leaf)
			for range 2 { // the second resumes
				gw.Visited(clients[leaf], field+": forged")
				want(t, "described", gw.Origin.Received().Header.Get(field) != "", leaf == good)
			}
		}
		check(t, gw.Reload(gw.Config(serving(t, trusting(ca)))))
		if _, err := gw.Visit(clients[stranger]); err == nil {
			t.Error("an unverified session was let in once a certificate was required")
		}
	})
}

func TestAnUpstreamMustHaveOneOfTheSubjectAltNames(t *testing.T) {
	t.Parallel()
	names := []string{"a.orders.test", "spiffe://shop/orders"}
	o := startShowing(t, h1TLS, certificates(t).ca.Intermediate("Issuer").Server(names...), nil)
	expecting := func(server *origin, names string) setup {
		return setup{Servers: []string{server.URL}, Upstream: verifying(t, fmt.Sprintf("server_name: sent.test, subject_alt_names: [%s]", names))}
	}
	gw := plain.start(t, setup{})
	for _, c := range [][2]string{
		{"A.orders.test", "sent.test"}, {`"*.test"`, `"*.a.orders.test"`}, {`other.test, "spiffe://shop/orders"`, `"spiffe://shop/orders/x", "spiffe://shop"`},
	} {
		check(t, gw.Reload(gw.Config(expecting(o, c[0]))))
		want(t, "name sent", gw.Handshake(o).ServerName, "sent.test")
		check(t, gw.Reload(gw.Config(expecting(o, c[1]))))
		gw.WantRefusal(gw.Call("GET /"), http.StatusBadGateway, "upstream_tls")
	}
	gw.WantLog("spiffe://shop/orders")

	impostor := startShowing(t, h1TLS, certstest.NewCA(t).Server(names...), nil)
	check(t, gw.Reload(gw.Config(expecting(impostor, names[0]))))
	gw.WantRefusal(gw.Call("GET /"), http.StatusBadGateway, "upstream_tls")
}
