//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/plateau/kubernetes/internal/traffic"
)

func versioned(version int) string {
	return route("shop", fmt.Sprintf(`filters: [{type: ResponseHeaderModifier, responseHeaderModifier: {set: [{name: X-Version, value: "%d"}]}}]`, version))
}

// serve starts a Gateway and a route to shop, and returns the Gateway's URL.
func (n namespace) serve() string {
	n.Helper()
	n.apply(versioned(0))
	address := n.gateway("")
	n.kubectl("rollout", "status", "deployment/shop")
	n.want(address, "http://shop.example.com/", "^200 ")
	return address
}

func (n namespace) wantNoLoss(address string, change func()) {
	n.Helper()
	stop := traffic.Start(50, time.Minute, address, func() string { return "shop.example.com" })
	defer func() {
		if result := stop(); len(result.Lost) > 0 || result.Sent == 0 {
			n.Errorf("lost %v of %d requests", result.Lost, result.Sent)
		}
	}()
	change()
}

// replacePods updates all the namespace's Deployments at once, as when a node is drained. It returns once the old pods are gone.
func (n namespace) replacePods() {
	n.Helper()
	old := strings.Fields(n.kubectl("get", "pods", "-o=name"))
	n.kubectl("rollout", "restart", "deployments")
	n.kubectl(append([]string{"wait", "--for=delete", "--timeout=3m"}, old...)...)
}

func TestChangesAndRollingUpdatesLoseNothing(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	address := n.serve()
	n.wantNoLoss(address, func() {
		for version := 1; version <= 5; version++ {
			n.apply(versioned(version))
			n.want(address, "http://shop.example.com/", fmt.Sprint("X-Version: ", version))
		}
		n.replacePods()
	})
}

func TestARestoredGatewayTakesOverItsDataPlane(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	address := n.serve()
	n.kubectl("delete", "gateway/web", "--cascade=orphan")
	n.apply(versioned(1))
	if again := n.gateway(""); again != address {
		t.Errorf("the address changed from %s to %s", address, again)
	}
	n.want(address, "http://shop.example.com/", "X-Version: 1")
}

func TestAGatewayHoldsItsClassAndStopsWithoutOne(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	n.apply(
		`{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: second}, spec: {controllerName: example.com/plateau}}`,
		`{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: theirs}, spec: {controllerName: example.org/other}}`,
	)
	address := n.serve()
	moveTo := func(class string) {
		n.kubectl("patch", "gateway/web", "--type=merge", "-p", fmt.Sprintf(`{"spec": {"gatewayClassName": %q}}`, class))
	}
	moveTo("second")
	n.await("gatewayclass/second", ".metadata.finalizers", "gateway-exists-finalizer")
	n.kubectl("delete", "gatewayclass/second", "--wait=false")
	n.await("gatewayclass/second", ".metadata.deletionTimestamp", ".")

	moveTo("misspelt")
	n.kubectl("wait", "--for=delete", "--timeout=2m", "gatewayclass/second", "deployment/web-plateau")
	n.await("gateway/web", `.status.conditions[?(@.type=="Programmed")].message`, "misspelt does not exist")
	moveTo("plateau")
	if again := n.gatewayURL(); again != address {
		t.Errorf("the address changed from %s to %s", address, again)
	}
	moveTo("theirs")
	n.kubectl("wait", "--for=delete", "--timeout=2m", "deployment/web-plateau", "service/web-plateau", "serviceaccount/web-plateau")
}

// This test takes from all others what they need, so it is not parallel.
func TestTheControlPlaneComesAndGoes(t *testing.T) {
	n := newNamespace(t)
	system := namespace{t, "plateau-system"}
	address := n.serve()
	n.wantNoLoss(address, func() {
		leader := system.await("lease/plateau-controller", ".spec.holderIdentity", ".")
		system.kubectl("delete", "pod", strings.Split(leader, "_")[0])
		n.apply(versioned(1))
		n.want(address, "http://shop.example.com/", "X-Version: 1")
		n.await("httproute/shop", ".status.parents[0].conditions[0].observedGeneration", "^2$")

		n.check(cluster.RestartControlPlane())
		n.apply(versioned(2))
		n.want(address, "http://shop.example.com/", "X-Version: 2")
		n.await("httproute/shop", ".status.parents[0].conditions[0].observedGeneration", "^3$")
	})
	settled = time.Now()
}
