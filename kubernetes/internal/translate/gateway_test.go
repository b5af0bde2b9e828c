package translate_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/kubernetes/internal/objects"
	"example.com/plateau/kubernetes/internal/translate"
)

func TestABadSecretTakesOnlyItsListenerAndGivesItsNameToNoOther(t *testing.T) {
	c := newCluster(t)
	c.service("app")
	c.certificate("good", "good.com")
	c.set("Secret bad", "stringData: {tls.crt: nonsense, tls.key: nonsense}")
	c.set("Gateway web", `spec: {gatewayClassName: plateau, listeners: [
		{name: good, protocol: HTTPS, port: 443, tls: {certificateRefs: [{name: good}]}},
		{name: bad, protocol: HTTPS, port: 443, hostname: bad.com, tls: {certificateRefs: [{name: bad}]}}]}`)
	c.route("r", "{"+to("app")+"}")
	c.wantStatus("Gateway web", "Accepted=True/ListenersNotValid", "good.ResolvedRefs=True", "bad.ResolvedRefs=False/InvalidCertificateRef Secret default/bad: tls.crt is not PEM")
	p := c.serve(web)
	p.want("https://good.com/", "app /")
	p.want("https://bad.com/", "404")
}

func TestADataPlaneGetsOnlyItsOwnSecretsAndRoutes(t *testing.T) {
	c := newCluster(t)
	c.service("app")
	c.certificate("key", "other.com")
	c.set("Gateway other", "spec: {gatewayClassName: plateau, listeners: [{name: a, protocol: HTTPS, port: 443, tls: {certificateRefs: [{name: key}]}}]}")
	c.set("HTTPRoute r", "spec: {parentRefs: [{name: other}], rules: [{%s}]}", to("app"))
	for owner, want := range map[objects.Key]bool{web: false, ingress: false, key("Gateway other"): true} {
		text, err := json.Marshal(c.translate().Planes[owner].Config)
		if has := strings.Contains(string(text), `"KeyPEM":"`); err != nil || has != want || strings.Contains(string(text), "default/app") != want {
			t.Errorf("%v has the other's key or route: %v, want %v (%v)", owner, has, want, err)
		}
	}
}

func TestListenersOfTwoProtocolsOnAPortBothConflict(t *testing.T) {
	c := newCluster(t)
	c.set("Gateway web", `spec: {gatewayClassName: plateau, listeners: [
		{name: a, protocol: HTTP, port: 80}, {name: b, protocol: HTTPS, port: 80}, {name: c, protocol: HTTP, port: 19901}]}`)
	c.wantStatus("Gateway web", "Accepted=False/ListenersNotValid", "a.Conflicted=True/ProtocolConflict", "b.Conflicted=True", "c.Accepted=False/PortUnavailable")
	if c.translate().Planes[web].Resources != nil {
		t.Error("a Gateway that is not accepted gets a data plane")
	}
}

func TestInvalidSettingsLeaveTheDataPlaneServing(t *testing.T) {
	c := newCluster(t)
	c.service("app")
	c.route("r", "{"+to("app")+"}")
	c.set("GatewayClass /plateau", "spec: {controllerName: example.com/plateau, parametersRef: {group: plateau.example.com, kind: GatewaySettings, namespace: default, name: s}}")
	for settings, why := range map[string]string{
		"trustedProxies: [everyone]":                       "everyone",
		"redis: {url: 'redis://redis', secretName: redis}": "has no redis-password",
		"metricsSecretName: token":                         "has no metrics-token",
	} {
		c.set("GatewaySettings s", "spec: {%s}", settings)
		c.wantStatus("Gateway web", "Accepted=False/InvalidParameters", why)
		c.serve(web).want("/", "app /")
	}
}

func TestSomeoneElsesServiceGivesNoAddress(t *testing.T) {
	c := newCluster(t)
	c.set("Service web-plateau", "{spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}")
	c.wantStatus("Gateway web", "Programmed=False/NoResources Service default/web-plateau belongs to something else")
	if status := c.translate().Statuses[web].(*gwv1.GatewayStatus); status.Addresses != nil {
		t.Errorf("got the addresses %v", status.Addresses)
	}
}

func TestAGatewayIsNotProgrammedWhileItsServiceLacksAPort(t *testing.T) {
	c := newCluster(t)
	const owned = "metadata: {labels: {plateau.example.com/data-plane: web-plateau}, ownerReferences: [{kind: Gateway, name: web, uid: Gateway web, controller: true}]}"
	c.set("Deployment web-plateau", "{%s, status: {availableReplicas: 1}}", owned)
	c.set("Service web-plateau", "{%s, spec: {clusterIPs: [192.0.2.1], ports: [{port: 80}]}}", owned)
	c.wantStatus("Gateway web", "\nProgrammed=True")
	c.set("Gateway web", "spec: {gatewayClassName: plateau, listeners: [{name: a, protocol: HTTP, port: 80}, {name: b, protocol: HTTP, port: 81}]}")
	c.wantStatus("Gateway web", "\nProgrammed=False/Pending Service default/web-plateau does not have port 81")
}

func TestStatusOfOtherControllersStaysAndOursSettles(t *testing.T) {
	c := newCluster(t)
	route := c.set("HTTPRoute r", `{spec: {parentRefs: [{name: web}, {name: theirs}]}, status: {parents: [
		{parentRef: {name: gone}, controllerName: example.com/plateau, conditions: []},
		{parentRef: {name: theirs}, controllerName: other.io/gateway, conditions: [{type: Accepted, status: "True"}]}]}}`).(*gwv1.HTTPRoute)
	c.set("GatewayClass /theirs", "spec: {controllerName: other.io/gateway}")
	theirs := c.set("Gateway theirs", "spec: {gatewayClassName: theirs}")
	result := c.translate()
	status := result.StatusOf(route, metav1.Unix(1, 0)).(gwv1.RouteStatus)
	if len(status.Parents) != 2 || !reflect.DeepEqual(status.Parents[0], route.Status.Parents[1]) || status.Parents[1].ParentRef.Name != "web" {
		t.Errorf("got %+v, want theirs and then ours", status.Parents)
	}
	if result.StatusOf(theirs, metav1.Now()) != nil || !result.Foreign[key("Gateway theirs")] {
		t.Error("another controller's Gateway is taken for Plateau's")
	}

	written := route.DeepCopy()
	written.Status.RouteStatus, written.ResourceVersion = status, "later"
	if c.store.Set(written); c.store.Changed() || result.StatusOf(written, metav1.Unix(2, 0)) != nil {
		t.Error("writing a status leads to more work")
	}
	c.store.Delete(web)
	next := c.translate()
	if left := next.StatusOf(written, metav1.Now()).(gwv1.RouteStatus).Parents; len(left) != 1 || !slices.Contains(next.Since(result), key("HTTPRoute r")) {
		t.Errorf("after its Gateway went, the route has %+v", left)
	}
}

func TestAChangeRebuildsOnlyWhatReadsIt(t *testing.T) {
	c := newCluster(t)
	for _, name := range []string{"a", "b"} {
		c.service(name)
		c.route(name, "{"+to(name)+"}")
	}
	before := c.translate().Planes[web].Config
	if c.set("Secret unused", "{}"); c.store.Changed() {
		t.Error("an object that nothing reads counts as a change")
	}
	c.set("Service b", "spec: {ports: [{name: http, port: 81}]}")
	for name, part := range c.translate().Planes[web].Config.Parts {
		if rebuilt := part != before.Parts[name]; rebuilt != strings.Contains(name, "/b ") {
			t.Errorf("%s is rebuilt: %v", name, rebuilt)
		}
	}
}

func TestAnyHistoryGivesWhatItsLastStateWould(t *testing.T) {
	versions := [][2]string{
		{"GatewayClass /plateau", "spec: {controllerName: example.com/plateau}"},
		{"GatewayClass /plateau", "spec: {controllerName: other}"},
		{"Gateway web", "spec: {gatewayClassName: plateau, allowedListeners: {namespaces: {from: All}}, listeners: [{name: a, protocol: HTTP, port: 80}]}"},
		{"Gateway web", "spec: {gatewayClassName: plateau, listeners: [{name: a, protocol: HTTP, port: 81, allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {a: b}}}}}]}"},
		{"ListenerSet s", "spec: {parentRef: {name: web}, listeners: [{name: a, protocol: HTTP, port: 80, hostname: a.com}]}"},
		{"ListenerSet s", "spec: {parentRef: {name: elsewhere}}"},
		{"Namespace /default", "metadata: {labels: {a: b}}"},
		{"HTTPRoute r", "spec: {parentRefs: [{name: web}, {kind: ListenerSet, name: s}], rules: [{name: x, " + to("app") + "}]}"},
		{"HTTPRoute r", "spec: {parentRefs: [{name: web}], rules: [{backendRefs: [{name: app, namespace: other, port: 80}]}]}"},
		{"GRPCRoute g", "spec: {parentRefs: [{name: web}], rules: [{" + to("app") + "}]}"},
		{"Service app", "spec: {ports: [{port: 80}]}"},
		{"Service app", "spec: {ports: [{port: 80, appProtocol: kubernetes.io/h2c}]}"},
		{"Service other/app", "spec: {ports: [{port: 80}]}"},
		{"ReferenceGrant other/g", "spec: {from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: default}], to: [{group: '', kind: Service}]}"},
		{"EndpointSlice e", "{metadata: {labels: {kubernetes.io/service-name: app}}, addressType: IPv4, ports: [{port: 1}], endpoints: [{addresses: [10.0.0.1]}]}"},
		{"EndpointSlice e", "{metadata: {labels: {kubernetes.io/service-name: moved}}, addressType: IPv4}"},
		{"BackendTLSPolicy t", "spec: {targetRefs: [{group: '', kind: Service, name: app}], validation: {hostname: app, wellKnownCACertificates: System}}"},
		{"RoutePolicy p", "spec: {targetRefs: [{group: g, kind: HTTPRoute, name: r, sectionName: x}], auth: {apiKeys: {secretName: k}}}"},
		{"RoutePolicy p", "spec: {targetRefs: [{group: g, kind: Gateway, name: web}, {group: g, kind: Ingress, name: i}], rateLimits: [{rate: 1/s}]}"},
		{"Secret k", "stringData: {api-keys: a 0123456789abcdef}"},
		{"IngressClass /plateau", "{metadata: {annotations: {ingressclass.kubernetes.io/is-default-class: 'true'}}, spec: {controller: example.com/plateau}}"},
		{"Ingress i", "spec: {rules: [{host: a.com, http: {paths: [{backend: {service: {name: app, port: {number: 80}}}}]}}]}"},
		{"Ingress j", "spec: {ingressClassName: plateau, tls: [{hosts: [a.com]}]}"},
	}
	rapid.Check(t, func(r *rapid.T) {
		c := newCluster(t)
		present := map[objects.Key]bool{web: true, ingress: true, key("GatewayClass /plateau"): true}
		for _, v := range rapid.SliceOfN(rapid.SampledFrom(versions), 10, 40).Draw(r, "changes") {
			if present[key(v[0])] = rapid.IntRange(0, 4).Draw(r, "stays") > 0; present[key(v[0])] {
				c.set(v[0], "%s", v[1])
			} else {
				c.store.Delete(key(v[0]))
			}
			if c.store.Changed() {
				c.translate()
			}
		}
		fresh := translate.NewStore()
		for key := range present {
			if present[key] {
				fresh.Set(c.store.Peek(key))
			}
		}
		got, want := c.translate(), translate.Translate(fresh, "plateau-system")
		if !reflect.DeepEqual(got, want) {
			r.Fatalf("these differ: %v, or else the configurations", want.Since(got))
		}
	})
}
