package translate_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"example.com/plateau/gateway"
	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/api"
	"example.com/plateau/kubernetes/internal/objects"
	"example.com/plateau/kubernetes/internal/selfsigned"
	"example.com/plateau/kubernetes/internal/translate"
)

// A cluster has the classes and the Gateway default/web, and no API server.
type cluster struct {
	testing.TB
	store   *objects.Store
	version int
}

var (
	web     = objects.Key{Kind: "Gateway", Namespace: "default", Name: "web"}
	ingress = objects.Key{Kind: "IngressClass", Name: "plateau"}
)

func newCluster(t testing.TB) *cluster {
	c := &cluster{TB: t, store: translate.NewStore()}
	c.set("GatewayClass /plateau", "spec: {controllerName: example.com/plateau}")
	c.set("IngressClass /plateau", "spec: {controller: example.com/plateau}")
	c.set("Gateway web", "spec: {gatewayClassName: plateau, listeners: [{name: http, protocol: HTTP, port: 80}]}")
	return c
}

// key reads "Kind name", "Kind namespace/name", or "Kind /name" for a kind with no namespace.
func key(text string) objects.Key {
	kind, name, _ := strings.Cut(text, " ")
	if namespace, name, found := strings.Cut(name, "/"); found {
		return objects.Key{Kind: kind, Namespace: namespace, Name: name}
	}
	return objects.Key{Kind: kind, Namespace: "default", Name: name}
}

// set adds or replaces an object. One that is set later is younger.
func (c *cluster) set(name, format string, args ...any) objects.Object {
	c.Helper()
	k := key(name)
	o := map[string]objects.Object{
		"GatewayClass": &gwv1.GatewayClass{}, "Gateway": &gwv1.Gateway{}, "ListenerSet": &gwv1.ListenerSet{},
		"HTTPRoute": &gwv1.HTTPRoute{}, "GRPCRoute": &gwv1.GRPCRoute{}, "ReferenceGrant": &gwv1.ReferenceGrant{},
		"BackendTLSPolicy": &gwv1.BackendTLSPolicy{}, "RoutePolicy": &api.RoutePolicy{}, "GatewaySettings": &api.GatewaySettings{},
		"IngressClass": &networkingv1.IngressClass{}, "Ingress": &networkingv1.Ingress{}, "EndpointSlice": &discoveryv1.EndpointSlice{},
		"Service": &corev1.Service{}, "Secret": &corev1.Secret{}, "ConfigMap": &corev1.ConfigMap{}, "Deployment": &appsv1.Deployment{}, "Namespace": &corev1.Namespace{},
	}[k.Kind]
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), o); err != nil {
		c.Fatal(name, err)
	}
	if secret, ok := o.(*corev1.Secret); ok {
		secret.Data = map[string][]byte{}
		for name, value := range secret.StringData {
			secret.Data[name] = []byte(value)
		}
	}
	c.version++
	o.SetNamespace(k.Namespace)
	o.SetName(k.Name)
	o.SetUID(types.UID(name))
	o.SetGeneration(int64(c.version))
	o.SetResourceVersion(strconv.Itoa(c.version))
	o.SetCreationTimestamp(metav1.Unix(int64(c.version), 0))
	c.store.Set(o)
	return o
}

// route sets an HTTPRoute on the Gateway web.
func (c *cluster) route(name, rules string) objects.Object {
	c.Helper()
	return c.set("HTTPRoute "+name, "spec: {parentRefs: [{name: web, namespace: default}], rules: [%s]}", rules)
}

func (c *cluster) certificate(secret, host string) {
	cert, key, err := selfsigned.New(host)
	if err != nil {
		c.Fatal(err)
	}
	c.set("Secret "+secret, "stringData: {tls.crt: %q, tls.key: %q}", cert, key)
}

// service starts a server behind port 80 of a Service. It answers with its name, the target and any X-Echo.
func (c *cluster) service(name string) {
	c.serviceWith(name, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, strings.TrimSpace(name+" "+r.RequestURI+" "+r.Header.Get("X-Echo")))
	})
}

func (c *cluster) serviceWith(name string, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	c.Cleanup(server.Close)
	c.set("Service "+name, "spec: {ports: [{name: http, port: 80}]}")
	c.set("EndpointSlice "+name, "{metadata: {labels: {kubernetes.io/service-name: %s}}, addressType: IPv4, ports: [{name: http, port: %d}], endpoints: [{addresses: [127.0.0.1]}]}",
		key("Service "+name).Name, server.Listener.Addr().(*net.TCPAddr).Port)
	return server.URL
}

func (c *cluster) translate() *translate.Result {
	return translate.Translate(c.store, "plateau-system")
}

// wantStatus checks that an object's status, written like "Accepted=False/Reason message", has each text.
func (c *cluster) wantStatus(name string, texts ...string) {
	c.Helper()
	result := c.translate()
	var conditions []metav1.Condition
	switch status := result.Statuses[key(name)].(type) {
	case *gwv1.RouteStatus:
		conditions = status.Parents[0].Conditions
	case *gwv1.PolicyStatus:
		conditions = status.Ancestors[0].Conditions
	case *gwv1.GatewayStatus:
		conditions = status.Conditions
		for _, l := range status.Listeners {
			for _, condition := range l.Conditions {
				condition.Type = string(l.Name) + "." + condition.Type
				conditions = append(slices.Clip(conditions), condition)
			}
		}
	}
	var got string
	for _, condition := range conditions {
		got += fmt.Sprintf("%s=%s/%s %s\n", condition.Type, condition.Status, condition.Reason, condition.Message)
	}
	for _, warning := range result.Warnings(key(name)) {
		got += warning.Reason + " " + warning.Message + "\n"
	}
	for _, text := range texts {
		if !strings.Contains(got, text) {
			c.Errorf("the status of %s lacks %q:\n%s", name, text, got)
		}
	}
}

// A plane is a real gateway with a data plane's configuration.
type plane struct {
	testing.TB
	*gateway.Gateway
}

func (c *cluster) serve(owner objects.Key) plane {
	c.Helper()
	s := c.translate().Planes[owner].Config.Assemble(nil).Spec
	s.Admin, s.DrainDelay = nil, 0
	for i, l := range s.Listeners {
		if s.Listeners[i].Address = "127.0.0.1:0"; l.TLS != nil && l.TLS.Certificates == nil {
			cert, key, _ := selfsigned.New("default.invalid")
			l.TLS.Certificates = []spec.Certificate{{CertPEM: cert, KeyPEM: key}}
		}
	}
	g, err := gateway.Start(s, gateway.Options{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		c.Fatal(err)
	}
	c.Cleanup(func() { _ = g.Shutdown(context.Background()) })
	return plane{c.TB, g}
}

// get sends "[METHOD ]URL" with headers like "Name: value". A URL with only a path is for http://example.com.
func (p plane) get(request string, headers ...string) (*http.Response, string) {
	p.Helper()
	method, url, hasMethod := strings.Cut(request, " ")
	if !hasMethod {
		method, url = http.MethodGet, request
	}
	if url[0] == '/' {
		url = "http://example.com" + url
	}
	r, err := http.NewRequestWithContext(p.Context(), method, url, nil)
	if err != nil {
		p.Fatal(err)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	transport := &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			_, port, _ := net.SplitHostPort(address)
			return net.DialTimeout("tcp", p.Addr(port).String(), time.Minute)
		},
	}
	response, err := transport.RoundTrip(r)
	if err != nil {
		p.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response, string(body)
}

// want compares the body of a 200, or else the status and any Location.
func (p plane) want(request, want string, headers ...string) {
	p.Helper()
	response, got := p.get(request, headers...)
	if response.StatusCode != http.StatusOK {
		got = strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", response.Header.Get("Location")))
	}
	if got != want {
		p.Errorf("%s %v got %q, want %q", request, headers, got, want)
	}
}
