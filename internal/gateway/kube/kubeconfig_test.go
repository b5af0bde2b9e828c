package kube

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/testkit/kubetest"
)

func writeFile(t *testing.T, path, text string) string {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAKubeconfigIsMergedAndKeepsItsContext(t *testing.T) {
	api := kubetest.Start(t)
	ca, _ := os.ReadFile(api.CAFile)
	first := writeFile(t, filepath.Join(t.TempDir(), "first"), "\ufeffcurrent-context: here\r\n")
	second := writeFile(t, filepath.Join(filepath.Dir(api.TokenFile), "second"), fmt.Sprintf(`
current-context: other
contexts: [{name: here, context: {cluster: c, user: u, namespace: shop}}]
clusters: [{name: c, cluster: {server: %q, certificate-authority-data: %s}}]
users: [{name: u, user: {tokenFile: token}}]`, api.URL, base64.StdEncoding.EncodeToString(ca)))
	t.Setenv("KUBECONFIG", strings.Join([]string{first + ".missing", first, second}, string(filepath.ListSeparator)))
	api.Put(kubetest.Slices, "a", slice(httpPort, "10.0.0.1"))
	f := followWith(t, config.Kubernetes{}, config.Service{Name: "orders"}, quickTiming)
	f.want("10.0.0.1:8080")

	writeFile(t, first, "current-context: other")
	api.RotateToken()
	api.SilenceWatches()
	api.Put(kubetest.Slices, "a", slice(httpPort, "10.0.0.2"))
	api.EndWatches()
	f.want("10.0.0.2:8080")
}

func TestMistakesInAKubeconfig(t *testing.T) {
	with := func(cluster, user string) string {
		return "{current-context: x, contexts: [{name: x, context: {cluster: c, user: u}}], clusters: [{name: c, cluster: {" + cluster + "}}], users: [{name: u, user: {" + user + "}}]}"
	}
	const server = `server: "https://127.0.0.1:1"`
	for text, message := range map[string]string{
		"":                                     "no current-context",
		"current-context: x":                   `no context "x"`,
		"users: hunter2":                       "not a kubeconfig",
		with(server, "exec: {command: login}"): "kubectl proxy",
		with(server, "client-key-data: '%'"):   "not base64",
		with(server, "tokenFile: gone"):        "gone",
		with("", ""):                           "not an API server's URL",
		with(`server: "http://api.test"`, "token: hunter2"): "clear text",
	} {
		settings := config.Kubernetes{Kubeconfig: writeFile(t, filepath.Join(t.TempDir(), "config"), text)}
		if err := Check(settings, config.Service{Name: "a"}); err == nil || !strings.Contains(err.Error(), message) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", text, err, message)
		}
	}
}
