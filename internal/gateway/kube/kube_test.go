package kube

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/testkit/kubetest"
	"example.com/plateau/internal/testkit/wait"
)

// A follower follows orders.shop, and collects its log.
type follower struct {
	*Cluster
	*Subscription
	t   *testing.T
	mu  sync.Mutex
	log strings.Builder
}

func (f *follower) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(p)
}

func settingsOf(api *kubetest.Server) config.Kubernetes {
	return config.Kubernetes{APIServer: api.URL, TokenFile: api.TokenFile, CA: api.CAFile}
}

var quickTiming = timing{list: time.Minute, watch: time.Hour, firstPause: 2 * time.Millisecond, lastPause: 20 * time.Millisecond}

func follow(t *testing.T, api *kubetest.Server, port string) *follower {
	return followWith(t, settingsOf(api), config.Service{Name: "orders", Namespace: "shop", Port: port}, quickTiming)
}

func followWith(t *testing.T, settings config.Kubernetes, name config.Service, pace timing) *follower {
	f := &follower{t: t}
	f.Cluster = NewCluster(slog.New(slog.NewTextHandler(f, nil)), nil)
	f.timing = pace
	f.Configure(settings)
	f.Subscription = f.Subscribe(name, func() {})
	t.Cleanup(func() {
		f.Subscription.Close()
		if f.Cluster.Close(); t.Failed() {
			t.Logf("addresses: %v, log:\n%s", f.Addresses(), &f.log)
		}
	})
	return f
}

func (f *follower) want(addresses string) {
	f.t.Helper()
	wait.Until(f.t, "the addresses are "+addresses, func() bool { return !f.Unlisted() && fmt.Sprint(f.Addresses()) == "["+addresses+"]" })
}

func (f *follower) logged(text string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Count(f.log.String(), text)
}

func (f *follower) wantLog(text string) {
	f.t.Helper()
	wait.Until(f.t, "the log has "+text, func() bool { return f.logged(text) > 0 })
}

const httpPort = `{"name": "http", "port": 8080}`

// slice takes endpoints like "10.0.0.1", or with conditions like `10.0.0.1 "ready": false`.
func slice(ports string, endpoints ...string) string {
	for i, e := range endpoints {
		address, conditions, _ := strings.Cut(e, " ")
		endpoints[i] = fmt.Sprintf(`{"addresses": [%q], "conditions": {%s}}`, address, conditions)
	}
	return fmt.Sprintf(`"ports": [%s], "endpoints": [%s]`, ports, strings.Join(endpoints, ", "))
}

const (
	starting    = ` "ready": false, "serving": false`
	terminating = ` "ready": false, "serving": true, "terminating": true`
	stopped     = ` "ready": false, "serving": false, "terminating": true`
)

func TestSlicesAreJoined(t *testing.T) {
	t.Parallel()
	api := kubetest.Start(t)
	api.Put(kubetest.Slices, "a", slice(`{"name": "admin", "port": 9901}, `+httpPort, "10.0.0.2", "10.0.0.1", "10.0.0.9"+starting))
	api.Put(kubetest.Slices, "b", slice(httpPort, "10.0.0.2"))
	api.Put(kubetest.Slices, "c", slice(`{"name": "http", "port": 81}`, "fd00::1"))
	api.Put(kubetest.Slices, "names", slice(httpPort, "orders.example.com"))
	api.Put(kubetest.Slices, "udp", slice(`{"name": "http", "port": 53, "protocol": "UDP"}`, "10.0.0.8"))
	api.Put(kubetest.Slices, "empty", `"ports": null, "endpoints": null`)
	f := follow(t, api, "http")
	f.want("10.0.0.1:8080 10.0.0.2:8080 [fd00::1]:81")
	api.Delete(kubetest.Slices, "a")
	f.want("10.0.0.2:8080 [fd00::1]:81")
}

func TestTerminatingPodsServeOnlyWhileNoneIsReady(t *testing.T) {
	t.Parallel()
	api := kubetest.Start(t)
	f := follow(t, api, "")
	for _, step := range []struct{ old, next, want string }{
		{"", starting, "10.0.0.1:8080"},
		{terminating, "", "10.0.0.2:8080"},
		{terminating, starting, "10.0.0.1:8080"},
		{stopped, starting, ""},
	} {
		api.Put(kubetest.Slices, "a", slice(httpPort, "10.0.0.1"+step.old, "10.0.0.2"+step.next))
		f.want(step.want)
	}
	f.wantLog("none of its pods is ready")
}

func TestANumberIsTheServicesPort(t *testing.T) {
	t.Parallel()
	api := kubetest.Start(t)
	api.Put(kubetest.Slices, "a", slice(httpPort+`, {"name": "admin", "port": 80}`, "10.0.0.1"))
	api.Put(kubetest.Services, "orders", `"spec": {"ports": [{"name": "http", "port": 80}, {"name": "admin", "port": 81}]}`)
	f := follow(t, api, "80")
	f.want("10.0.0.1:8080")
	api.Put(kubetest.Services, "orders", `"spec": {"ports": [{"name": "http", "port": 82}, {"name": "admin", "port": 81}]}`)
	f.want("")
	f.wantLog("TCP ports: http 82, admin 81")
	follow(t, api, "").wantLog("TCP ports: http 8080, admin 80")
}

func TestARefusalNamesTheRuleToAdd(t *testing.T) {
	t.Parallel()
	api := kubetest.Start(t)
	api.Put(kubetest.Slices, "a", slice(httpPort, "10.0.0.1"))
	api.Refuse(kubetest.Slices, 403)
	api.Refuse(kubetest.Services, 403)
	same, mapped := follow(t, api, "8080"), follow(t, api, "80")
	same.wantLog("Role in the namespace shop with the rule {apiGroups: ['discovery.k8s.io'], resources: [endpointslices], verbs: [list, watch]}")
	api.Refuse(kubetest.Slices, 0)
	same.want("10.0.0.1:8080")
	if mapped.wantLog("{apiGroups: [''], resources: [services]"); !mapped.Unlisted() || same.logged("[services]") > 0 {
		t.Error("the Service is needed for, and only for, a number that the pods do not have")
	}
}

func TestAWatchGoesOnFromItsBookmarkOrListsAgain(t *testing.T) {
	t.Parallel()
	api := kubetest.Start(t)
	api.Put(kubetest.Slices, "a", slice(httpPort, "10.0.0.1"))
	f := follow(t, api, "http")
	wantAsked := func(lists, from int) {
		t.Helper()
		wait.Until(t, fmt.Sprint(lists, " lists, and a watch from ", from), func() bool {
			l, v := api.Asked()
			return l == lists && v == from
		})
	}
	wantAsked(1, 2)
	bookmark := api.Bookmark()
	api.RotateToken()
	api.EndWatches()
	wantAsked(1, bookmark)

	api.SilenceWatches()
	api.Delete(kubetest.Slices, "a")
	api.Put(kubetest.Slices, "b", slice(httpPort, "10.0.0.2"))
	api.Compact()
	api.EndWatches()
	if f.want("10.0.0.2:8080"); f.logged("WARN") > 0 {
		t.Error("a routine end of a watch was logged")
	}
}

func TestASilentWatchIsReplaced(t *testing.T) {
	t.Parallel()
	api, pace := kubetest.Start(t), quickTiming
	pace.watch = 100 * time.Millisecond
	f := followWith(t, settingsOf(api), config.Service{Name: "orders", Namespace: "shop"}, pace)
	wait.Until(t, "a watch is open", func() bool { _, from := api.Asked(); return from > 0 })
	api.SilenceWatches()
	api.Put(kubetest.Slices, "a", slice(httpPort, "10.0.0.1"))
	f.want("10.0.0.1:8080")
	f.wantLog("gone silent")
}

func TestTheLastListOutlastsAnOutageAndAChangeOfSettings(t *testing.T) {
	t.Parallel()
	api, other := kubetest.Start(t), kubetest.Start(t)
	api.Put(kubetest.Slices, "a", slice(httpPort, "10.0.0.1"))
	other.Put(kubetest.Slices, "a", slice(httpPort, "10.0.0.2"))
	f := follow(t, api, "http")
	f.want("10.0.0.1:8080")
	for _, status := range []int{503, 200} { // a 200 whose JSON is no list
		api.Refuse(kubetest.Slices, status)
		f.wantLog("cannot follow")
	}
	other.Refuse(kubetest.Slices, 429)
	f.Configure(settingsOf(other))
	f.wantLog("says 429")
	f.want("10.0.0.1:8080")
	other.Refuse(kubetest.Slices, 0)
	f.want("10.0.0.2:8080")
	f.wantLog("again")
}

func TestAPodNeedsNoSettings(t *testing.T) {
	api, name := kubetest.Start(t), config.Service{Name: "orders"}
	t.Setenv("KUBECONFIG", "")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	if err := Check(config.Kubernetes{}, name); err == nil || !strings.Contains(err.Error(), "api_server") {
		t.Errorf("outside a pod: %v", err)
	}

	u, _ := url.Parse(api.URL)
	t.Setenv("KUBERNETES_SERVICE_HOST", u.Hostname())
	t.Setenv("KUBERNETES_SERVICE_PORT", u.Port())
	usual := podFiles
	podFiles = filepath.Dir(api.TokenFile) + string(filepath.Separator)
	t.Cleanup(func() { podFiles = usual })
	ca, _ := os.ReadFile(api.CAFile)
	for file, content := range map[string][]byte{"ca.crt": ca, "namespace": []byte("shop")} {
		if err := os.WriteFile(podFiles+file, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	api.Put(kubetest.Slices, "a", slice(httpPort, "10.0.0.1"))
	followWith(t, config.Kubernetes{}, name, quickTiming).want("10.0.0.1:8080")
	if elsewhere := withDefaults(config.Kubernetes{APIServer: api.URL}); elsewhere.TokenFile != "" {
		t.Error("the pod's token goes to another API server")
	}
}

func FuzzEvent(f *testing.F) {
	f.Add(`{"type": "ADDED", "object": {` + slice(httpPort, "10.0.0.1", "fd00::1"+terminating) + `}}`)
	f.Add(`{"type": "ERROR", "object": {"code": 410}}`)
	f.Fuzz(func(t *testing.T, text string) {
		w := watcher{objects: map[string]object{}, changed: func(all []object) {
			name, _ := choosePort("", portsOf(all), nil)
			for _, address := range addressesOf(all, name) {
				if !address.IsValid() || address.Port() == 0 {
					t.Errorf("%q has the server %v", text, address)
				}
			}
		}}
		if e := new(event); json.Unmarshal([]byte(text), e) == nil {
			_ = w.apply(*e) // most texts are no event
		}
	})
}
