package gateway_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"testing"

	"example.com/plateau/internal/gateway"
	"example.com/plateau/internal/testkit/kubetest"
	"example.com/plateau/internal/testkit/wait"
)

func inCluster(api *kubetest.Server, servers ...string) setup {
	return setup{Servers: servers, Top: fmt.Sprintf("kubernetes: {api_server: %q, token_file: %q, ca: %q}", api.URL, api.TokenFile, api.CAFile)}
}

// putPod gives an origin a slice of its own, since origins differ in their ports.
func putPod(api *kubetest.Server, name string, o *origin, conditions string) {
	host, port, _ := net.SplitHostPort(o.Addr)
	api.Put(kubetest.Slices, name, fmt.Sprintf(`"ports": [{"name": "http", "port": %s}], "endpoints": [{"addresses": [%q], "conditions": {%s}}]`, port, host, conditions))
}

func TestARollingUpdateLosesNoRequest(t *testing.T) {
	t.Parallel()
	for scheme, back := range map[string]protocol{"kubernetes": h1, "h2c+kubernetes": h2c} {
		api, finish := kubetest.Start(t), make(chan struct{})
		old, next := startOrigin(t, back, onPath("/slow", after(finish, says("old")))), startOrigin(t, back, says("next"))
		putPod(api, "old", old, "")
		gw := plain.start(t, inCluster(api, scheme+"://orders.shop:http"))
		slow := gw.Start(gw.Request("POST /slow", nil))
		old.Received()

		putPod(api, "old", old, `"ready": false, "serving": true, "terminating": true`)
		putPod(api, "next", next, `"ready": false`)
		want(t, "status", gw.Call("POST /").StatusCode, 200)
		putPod(api, "next", next, `"ready": true`)
		wait.Until(t, "the new pod serves", func() bool {
			r := gw.Call("POST /")
			want(t, "status", r.StatusCode, 200)
			return r.Text == "next"
		})
		gw.WantMetric(1, "plateau_upstream_servers")
		close(finish)
		want(t, "the response that was under way", slow.Reply().Text, "old")
	}
}

func TestPodsOutlastTheAPIServerThroughAReloadAndAnUpgrade(t *testing.T) {
	t.Parallel()
	api := kubetest.Start(t)
	putPod(api, "a", startOrigin(t, h1, says("a")), "")
	s := inCluster(api, "kubernetes://orders.shop")
	gw := plain.start(t, s)
	gw.WantMetric(1, "plateau_kubernetes_watch_up", `service="orders.shop"`)
	api.Refuse(kubetest.Slices, 503)
	gw.WantLog("cannot follow")
	gw.WantMetric(0, "plateau_kubernetes_watch_up")

	s.Upstream, s.Servers = "retries: 1", append(s.Servers, "kubernetes://added.shop")
	check(t, gw.Reload(gw.Config(s)))
	gw.WantOK(gw.Call("GET /"), "a")
	status, _ := gw.Admin("/readyz")
	want(t, "readiness with a Service that a reload added", status, 200)

	options := gateway.Options{Log: slog.New(slog.DiscardHandler)}
	state, err := json.Marshal(gw.HandoverState().Overrides)
	check(t, err)
	check(t, json.Unmarshal(state, &options.Inherited.Overrides))
	successor, err := gateway.Start(gw.Config(s), options)
	check(t, err)
	gw.stop()
	gw.Gateway = successor
	want(t, "the response after an upgrade", gw.Call("GET /").Text, "a")
}

func TestReadinessWaitsForTheFirstList(t *testing.T) {
	t.Parallel()
	api := kubetest.Start(t)
	putPod(api, "a", startOrigin(t, h1, says("a")), "")
	api.Refuse(kubetest.Slices, 403)
	gw := plain.start(t, inCluster(api, "kubernetes://orders.shop:http"))
	status, why := gw.Admin("/readyz")
	want(t, "readiness", fmt.Sprint(status, strings.Contains(why, "Kubernetes")), "503 true")
	gw.WantRefusal(gw.Call("GET /"), 503, "no_server")
	api.Refuse(kubetest.Slices, 0)
	wait.Until(t, "it is ready, and serves", func() bool {
		status, _ := gw.Admin("/readyz")
		return status == 200 && gw.Call("GET /").Text == "a"
	})
}
