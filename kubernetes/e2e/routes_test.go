//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/plateau/kubernetes/internal/testcluster"
)

func ingress(name, annotations, path, more string) string {
	return fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s, annotations: {%s}},
  spec: {ingressClassName: plateau, rules: [{host: %[1]s.example.com, http: {paths: [
    {path: '%[3]s', pathType: ImplementationSpecific, backend: {service: {name: shop, port: {number: 80}}}}]}}], %[4]s}}`,
		name, strings.ReplaceAll(annotations, "NGINX", "nginx.ingress.kubernetes.io"), path, more)
}

func TestIngressesOfIngressNginx(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	n.apply(
		ingress("rewritten", `NGINX/use-regex: "true", NGINX/rewrite-target: /$2, NGINX/enable-modsecurity: "true"`, "/app(/|$)(.*)", ""),
		ingress("secure", "", "/", "tls: [{hosts: [secure.example.com]}]"),
		ingress("internal", "NGINX/whitelist-source-range: 192.168.0.0/16", "/", ""),
		ingress("snippet", `NGINX/configuration-snippet: "deny all;"`, "/", ""),
		ingress("signin", fmt.Sprintf(`NGINX/auth-url: "http://shop.%s.svc.cluster.local/status/401"`, n.name), "/", ""),
	)
	address := n.await("ingress/rewritten", ".status.loadBalancer.ingress[0].ip", ".")
	n.want(address, "http://rewritten.example.com/app/orders?page=2", `^200 .*"path": "/orders\?page=2"`)
	n.want(address, "http://secure.example.com/a", "^308 .*Location: https://secure.example.com/a")
	n.want(address, "https://secure.example.com/a", "^200 ")
	n.want(address, "http://internal.example.com/", "^403 ")
	n.want(address, "http://snippet.example.com/", "^500 ")
	n.want(address, "http://signin.example.com/", "^401 ")
	n.await("events", `.items[?(@.involvedObject.name=="snippet")].reason`, "RouteClosed")
	n.await("events", `.items[?(@.reason=="AnnotationIgnored")].message`, "enable-modsecurity")
}

func policy(route, fields string) string {
	return fmt.Sprintf(`{apiVersion: plateau.example.com/v1alpha1, kind: RoutePolicy, metadata: {name: %s},
  spec: {targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: %[1]s}], %s}}`, route, fields)
}

func TestPoliciesAttach(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	// The password is "secret".
	n.kubectl("create", "secret", "generic", "staff", "--from-literal=htpasswd=ann:$apr1$ktEs.W0i$mbGHDMdhC.rcPShx3yV2s0")
	n.apply(
		route("staff", ""), policy("staff", "auth: {basic: {secretName: staff}, claimHeaders: {X-User: sub}}"),
		route("broken", ""), policy("broken", "auth: {basic: {secretName: absent}}"),
		route("cached", ""), policy("cached", "cache: {ttl: 1m}, priority: low"),
	)
	address := n.gateway("")
	n.want(address, "http://staff.example.com/", "^401 ")
	n.want(address, "http://ann:secret@staff.example.com/", `^200 .*"X-User": \[\s*"ann"`)
	n.want(address, "http://broken.example.com/", "^500 ")
	n.await("routepolicy/broken", ".status", "absent")
	n.want(address, "http://cached.example.com/", "^200 .*Cache-Status: [^\n]*hit")
}

func TestReplicasShareALimit(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	redis := strings.NewReplacer("shop", "redis", "replicas: 2", "replicas: 1", "image: echo-basic", "image: redis\n          args: [--protected-mode, \"no\"]",
		"httpGet: {path: /health, port: 3000}", "tcpSocket: {port: 6379}", "port: 80, targetPort: 3000", "port: 6379").Replace(shop)
	n.apply(redis)
	n.want(n.await("service/shop", ".spec.clusterIP", "."), "http://shop/", "^200 ")
	n.kubectl("wait", "--for=condition=Available", "--timeout=2m", "deployment/redis")
	n.apply(
		`{apiVersion: plateau.example.com/v1alpha1, kind: GatewaySettings, metadata: {name: two}, spec: {replicas: 2, redis: {url: "redis://redis:6379"}}}`,
		route("limited", ""), policy("limited", "rateLimits: [{rate: 4/h, burst: 4, by: 'header:Authorization'}]"),
	)
	n.gateway("infrastructure: {parametersRef: {group: plateau.example.com, kind: GatewaySettings, name: two}}")
	n.await("deployment/web-plateau", ".status.readyReplicas", "2")

	pods := strings.Fields(n.kubectl("get", "pods", "-l", "gateway.networking.k8s.io/gateway-name=web", "-o=jsonpath={.items[*].status.podIP}"))

	// A replica limits on its own while Redis is slow, so each try is a new user. Two on their own would admit all 6.
	user := 0
	n.check(testcluster.Eventually(func() error {
		var statuses []string
		user++
		for _, pod := range slices.Repeat(pods, 3) {
			response, err := get(pod, fmt.Sprintf("http://user%d@limited.example.com/", user))
			if err != nil {
				return err
			}
			statuses = append(statuses, response[:3])
		}
		if slices.Sort(statuses); strings.Join(statuses, " ") != "200 200 200 200 429 429" {
			return fmt.Errorf("two replicas answered %v, want 4 of 6 admitted", statuses)
		}
		return nil
	}))
}

func TestAMistakeAffectsOnlyItsObject(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	n.kubectl("create", "secret", "generic", "garbage", "--type=kubernetes.io/tls", "--from-literal=tls.crt=a", "--from-literal=tls.key=b")
	n.apply(
		`{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: web}, spec: {gatewayClassName: plateau, listeners: [
  {name: http, protocol: HTTP, port: 80}, {name: https, protocol: HTTPS, port: 443, tls: {certificateRefs: [{name: garbage}]}}]}}`,
		route("huge", "filters: [{type: CORS, cors: {maxAge: 99999999999}}]"), // the API server takes it, and an int32 does not
		route("good", ""),
		route("bad", "matches: [{path: {type: RegularExpression, value: '/('}}]"),
	)
	n.await("gateway/web", `.status.listeners[?(@.name=="https")].conditions[*].reason`, "InvalidCertificateRef")
	n.await("httproute/bad", ".status.parents[0].conditions[*].message", "expression")
	n.want(n.await("gateway/web", ".status.addresses[0].value", "."), "http://good.example.com/", "^200 ")
}

func TestAnotherControllersStatusStays(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	n.apply(
		`{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: other}, spec: {gatewayClassName: other, listeners: [{name: http, protocol: HTTP, port: 80}]}}`,
		strings.Replace(route("shared", ""), "[{name: web}]", "[{name: other}, {name: web}]", 1),
	)
	untouched := n.kubectl("get", "gateway/other", "-o=yaml")
	n.kubectl("patch", "httproute/shared", "--subresource=status", "--type=merge", "-p", `{"status": {"parents": [{"parentRef": {"name": "other"}, "controllerName": "example.org/other",
		"conditions": [{"type": "Accepted", "status": "True", "reason": "Accepted", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}]}}`)

	n.gateway("")
	n.await("httproute/shared", ".status.parents[*].controllerName", "^example.org/other example.com/plateau$")
	n.kubectl("delete", "gateway/web")
	n.await("httproute/shared", ".status.parents[*].controllerName", "^example.org/other$")
	n.await("services", ".items[*].metadata.name", "^shop$")
	if now := n.kubectl("get", "gateway/other", "-o=yaml"); now != untouched {
		t.Errorf("another class's Gateway changed to\n%s", now)
	}
}
