//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/testkit/manual"
)

func TestTheManualLeadsToAServedRoute(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	var examples []string
	for _, block := range manual.Read(t, "docs/kubernetes.md").Blocks() {
		if block.Language == "yml" {
			examples = append(examples, block.Text)
		}
	}
	n.apply(examples[0])
	n.want(n.gatewayURL(), "http://shop.example.com/", `^200 .*"X-Forwarded-For": \[\s*"`+clientIP+`"`)

	for _, example := range examples[1:] {
		_, err := cluster.Kubectl(example, "apply", "--namespace", n.name, "--dry-run=server", "--warnings-as-errors", "-f", "-")
		n.check(err)
	}
}

func TestTheGatewayRunsFromAConfigFile(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	secret := strings.Repeat("0123456789abcdef", 4)
	n.kubectl("create", "secret", "generic", "plateau", "--from-literal=admin-token=a"+secret, "--from-literal=read-token=b"+secret, "--from-literal=redis-password=c"+secret)
	n.kubectl("expose", "deployment", "shop", "--name=app", "--port=8080", "--target-port=3000")
	n.kubectl("apply", "--warnings-as-errors", "-k", cluster.RepositoryPath("deploy", "kubernetes"))
	n.kubectl("wait", "--for=condition=Available", "--timeout=2m", "deployment/plateau", "deployment/plateau-redis")

	n.want(n.await("service/plateau", ".spec.clusterIP", "."), "http://app/", "^200 ")
	n.want(n.await("pods", ".items[0].status.podIP", "."), "http://admin:9901/readyz", "^200 ")
	for _, selector := range [][2]string{
		{"poddisruptionbudget/plateau", ".spec.selector"},
		{"networkpolicy/plateau-redis", ".spec.podSelector"},
		{"networkpolicy/plateau-redis", ".spec.ingress[0].from[0].podSelector"},
	} {
		name := n.await(selector[0], selector[1]+`.matchLabels.app\.kubernetes\.io/name`, ".")
		if n.kubectl("get", "pods", "-o=name", "-l", "app.kubernetes.io/name="+name) == "" {
			t.Errorf("%s of %s selects no pod", selector[1], selector[0])
		}
	}
	for _, service := range []string{"plateau-admin", "plateau-redis"} {
		n.await("endpointslices", fmt.Sprintf(`.items[?(@.metadata.ownerReferences[0].name==%q)].ports[0].port`, service), `\d`)
	}
}

func TestTheLoadJobRuns(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	n.want(n.await("service/shop", ".spec.clusterIP", "."), "http://shop/", "^200 ")
	n.kubectl("create", "configmap", "plateau-load", "--from-literal=URL=http://shop/", "--from-literal=RATE=30", "--from-literal=DURATION=1s",
		fmt.Sprint("--from-literal=START_AT=", time.Now().Add(20*time.Second).Unix()))
	n.kubectl("apply", "--warnings-as-errors", "-f", cluster.RepositoryPath("deploy", "kubernetes", "load-job.yaml"))
	if done := n.await("job/plateau-load", ".status.conditions[*].type", "Complete|Failed"); strings.Contains(done, "Failed") {
		t.Fatal(cluster.Logs(n.name))
	}
	if sent := strings.Count(cluster.Logs(n.name), "Echoing back request made to / "); sent < 30 {
		t.Errorf("the pods of the Job sent %d requests, want 30", sent)
	}
}
