//go:build linux

// Package e2e tests the shipped manifests and the controller on a real control plane, beyond what the conformance suite covers.
package e2e

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/plateau/kubernetes/internal/testcluster"
)

// cluster is nil if its programs are missing.
var cluster *testcluster.Cluster

// settled is a time well after the API server has read the controller's RBAC. Until it has, it forbids everything.
var settled time.Time

func TestMain(m *testing.M) {
	if testcluster.Missing() != nil && os.Getenv("CI") == "" {
		os.Exit(m.Run())
	}
	_ = flag.Set("test.parallel", "12") // the tests mostly wait, so the number of CPUs is too low a default
	images := []testcluster.Image{testcluster.Controller, testcluster.Gateway, testcluster.Echo, testcluster.Redis}
	testcluster.RunWithoutGatewayAPI(images, func(c *testcluster.Cluster) error {
		if err := install(c); err != nil {
			return err
		}
		cluster, settled = c, time.Now()
		if m.Run() != 0 {
			return errors.New(c.Logs("plateau-system"))
		}
		if refusal := regexp.MustCompile(`.*is forbidden: User.*`).FindString(c.LogsSince("plateau-system", settled)); refusal != "" {
			return fmt.Errorf("the shipped RBAC is not enough: %s", refusal)
		}
		return nil
	})
}

// install goes the way of a user of ingress-nginx: an Ingress is served first, and the Gateway API comes later.
func install(c *testcluster.Cluster) error {
	for _, args := range [][]string{
		{"apply", "--warnings-as-errors", "-k", c.RepositoryPath("kubernetes", "deploy")},
		{"create", "ingress", "first", "--class=plateau", "--rule=first.example.com/=absent:80"},
		{"wait", "--for=jsonpath={.status.loadBalancer.ingress[0].ip}", "--timeout=2m", "ingress/first"},
	} {
		if _, err := c.Kubectl("", args...); err != nil {
			return fmt.Errorf("%w\n%s", err, c.Logs("plateau-system"))
		}
	}
	return c.InstallGatewayAPI()
}

// A namespace belongs to one test. It has a Deployment and a Service of echo servers, both named shop.
type namespace struct {
	*testing.T
	name string
}

const shop = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: shop
          image: echo-basic
          readinessProbe: {httpGet: {path: /health, port: 3000}}
          lifecycle: {preStop: {sleep: {seconds: 10}}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec: {selector: {app: shop}, ports: [{port: 80, targetPort: 3000}]}
`

var withoutEchoes = regexp.MustCompile(`Echoing back request.*\n`)

// newNamespace has the strictest pod security standard, which all shipped pods must meet.
func newNamespace(t *testing.T) namespace {
	if cluster == nil {
		t.Skip(testcluster.Missing())
	}
	n := namespace{t, strings.ToLower(t.Name())}
	n.apply(fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}}`, n.name))
	n.apply(shop)
	t.Cleanup(func() {
		if t.Failed() {
			objects, _ := cluster.Kubectl("", "get", "-n", n.name, "-o=yaml", "gateways,httproutes,ingresses,routepolicies,endpointslices,events")
			t.Log(objects, withoutEchoes.ReplaceAllString(cluster.Logs(n.name), ""))
		}
	})
	return n
}

func (n namespace) kubectl(args ...string) string {
	n.Helper()
	out, err := cluster.Kubectl("", append([]string{"--namespace", n.name}, args...)...)
	n.check(err)
	return out
}

func (n namespace) apply(manifests ...string) {
	n.Helper()
	_, err := cluster.Kubectl("---\n"+strings.Join(manifests, "\n---\n"), "--namespace", n.name, "apply", "--warnings-as-errors", "-f", "-")
	n.check(err)
}

func (n namespace) check(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

// await returns a field of an object, given as a JSONPath, once it matches an expression.
func (n namespace) await(object, field, expression string) (value string) {
	n.Helper()
	n.check(testcluster.Eventually(func() (err error) {
		value, err = cluster.Kubectl("", "get", "--namespace", n.name, object, "-o=jsonpath={"+field+"}")
		if err == nil && !regexp.MustCompile(expression).MatchString(value) {
			err = fmt.Errorf("%s of %s is %q, want a match for %q", field, object, value, expression)
		}
		return err
	}))
	return value
}

// gateway creates the Gateway web on port 80, with more fields in its spec, and returns its URL.
func (n namespace) gateway(more string) string {
	n.Helper()
	n.apply(`{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: web},
  spec: {gatewayClassName: plateau, listeners: [{name: http, protocol: HTTP, port: 80}], ` + more + `}}`)
	return n.gatewayURL()
}

func (n namespace) gatewayURL() string {
	n.Helper()
	n.await("gateway/web", `.status.conditions[?(@.type=="Programmed")].status`, "True")
	return "http://" + n.await("gateway/web", ".status.addresses[0].value", ".")
}

// route returns an HTTPRoute from the Gateway web to shop, for the host NAME.example.com, with more fields in its rule.
func route(name, more string) string {
	return fmt.Sprintf(`{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: %s},
  spec: {parentRefs: [{name: web}], hostnames: [%[1]s.example.com], rules: [{backendRefs: [{name: shop, port: 80}], %s}]}}`, name, more)
}

// clientIP is an address outside the pods' range that the node can send from.
const clientIP = "10.128.200.7"

// get returns the status line, headers and body of a response. The URL's host is sent, but address is dialled. Each request has a new connection.
func get(address, url string) (string, error) {
	transport := &http.Transport{
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true},
		DialContext: func(ctx context.Context, network, named string) (net.Conn, error) {
			_, port, _ := net.SplitHostPort(named)
			dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(clientIP)}}
			return dialer.DialContext(ctx, network, net.JoinHostPort(strings.TrimPrefix(address, "http://"), port))
		},
	}
	client := http.Client{Transport: transport, Timeout: 30 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var text strings.Builder
	fmt.Fprintln(&text, response.Status)
	_ = response.Header.Write(&text) // a Builder does not fail
	_, err = io.Copy(&text, response.Body)
	return text.String(), err
}

// want waits until the response to a request matches an expression, in which a dot also matches a line break.
func (n namespace) want(address, url, expression string) {
	n.Helper()
	n.check(testcluster.Eventually(func() error {
		response, err := get(address, url)
		if err == nil && !regexp.MustCompile("(?s)"+expression).MatchString(response) {
			err = fmt.Errorf("GET %s: want a match for %q in\n%s", url, expression, response)
		}
		return err
	}))
}
