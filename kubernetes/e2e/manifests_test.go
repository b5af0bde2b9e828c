//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"regexp"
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
	var err error
	// On a busy machine the pods can miss their time, and rightly refuse to send.
	for _, lead := range []time.Duration{8 * time.Second, 15 * time.Second, 30 * time.Second, time.Minute} {
		if err = n.runLoadJob(lead); err == nil {
			return
		}
		t.Log(err)
	}
	t.Fatal(err)
}

// runLoadJob passes a run that is invalid only because the machine was too busy to send on time.
func (n namespace) runLoadJob(lead time.Duration) error {
	n.Helper()
	job := cluster.RepositoryPath("deploy", "kubernetes", "load-job.yaml")
	began, path := time.Now(), fmt.Sprint("/after-", lead)
	n.apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: plateau-load},
  data: {URL: "http://shop%s", RATE: "30", DURATION: 1s, START_AT: "%d"}}`, path, began.Add(lead).Unix()))
	n.kubectl("apply", "--warnings-as-errors", "-f", job)
	defer n.kubectl("delete", "-f", job)
	end := n.await("job/plateau-load", ".status.conditions[*].type", "Complete|Failed")

	logs := cluster.LogsSince(n.name, began)
	if sent := strings.Count(logs, "Echoing back request made to "+path+" "); sent != 30 {
		return fmt.Errorf("the pods of the Job sent %d requests, want 30", sent)
	}
	if strings.Contains(end, "Failed") && !regexp.MustCompile(`"limit": *"(lateness|cpu)"`).MatchString(logs) {
		return errors.New("the Job failed")
	}
	return nil
}
