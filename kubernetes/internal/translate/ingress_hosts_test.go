package translate_test

import "testing"

func TestTheOlderIngressKeepsItsPath(t *testing.T) {
	c := newCluster(t)
	c.service("old/app")
	c.service("new/app")
	c.ingress("old/i", rules("example.com", "Prefix", "/a/", "app"))
	c.ingress("new/i", rules("example.com", "Prefix", "/a", "app"), "force-ssl-redirect=true")
	c.ingress("new/exact", rules("example.com", "Exact", "/a", "app"))
	c.wantStatus("Ingress new/i", "PathTaken example.com/a is served by the older Ingress old/i")
	p := c.serve(ingress)
	p.want("/a/b", "old/app /a/b")
	p.want("/a", "new/app /a")

	c.store.Delete(key("Ingress old/i"))
	c.serve(ingress).want("/a/b", "308 https://example.com/a/b")
}

func TestOneIngressTurnsOnExpressionsForItsHost(t *testing.T) {
	c := newCluster(t)
	c.service("app")
	c.ingress("guarded", rules("example.com", "ImplementationSpecific", "/admin/.*", "app"), "whitelist-source-range=10.0.0.0/8")
	c.ingress("elsewhere", rules("other.com", "Prefix", "/", "app"), "use-regex=true")
	c.serve(ingress).want("/admin/users", "404")

	c.ingress("open", rules("example.com", "Prefix", "/", "app"), "use-regex=true")
	c.serve(ingress).want("/admin/users", "403")
}

func TestSourceRangesCloseWhileTheProxiesAreUnknown(t *testing.T) {
	c := newCluster(t)
	c.service("app")
	c.set("IngressClass /plateau", "spec: {controller: example.com/plateau, parameters: {apiGroup: plateau.example.com, kind: GatewaySettings, namespace: default, name: s}}")
	c.ingress("open", rules("example.com", "Prefix", "/", "app"))
	c.ingress("internal", rules("example.com", "Prefix", "/internal", "app"), "whitelist-source-range=127.0.0.0/8")
	want := func(status string) {
		t.Helper()
		p := c.serve(ingress)
		p.want("/internal", status, "X-Forwarded-For: 192.0.2.1")
		p.want("/", "app /")
	}
	c.set("GatewaySettings s", "spec: {trustedProxies: [127.0.0.1], metricsSecretName: absent}")
	want("403")
	c.set("GatewaySettings s", "spec: {trustedProxies: [127.0.0.1/99]}")
	want("500")
	c.store.Delete(key("GatewaySettings s"))
	want("500")
	c.wantStatus("Ingress internal", "RouteClosed source ranges")
}
