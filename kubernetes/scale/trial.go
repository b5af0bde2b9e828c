//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"example.com/plateau/internal/format"
	"example.com/plateau/kubernetes/internal/testcluster"
	"example.com/plateau/kubernetes/internal/traffic"
)

const (
	requestsPerSecond = 200
	changesPerSecond  = 10
	mebibyte          = 1 << 20
)

// A trial installs one subject, measures it, and removes it.
type trial struct {
	subject
	cluster *testcluster.Cluster
	routes  *routes
	url     string
	results format.Table
}

func (t *trial) run() error {
	for _, step := range []func() error{t.start, t.timeChanges, t.changeUnderLoad, t.readMemory, t.stop} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) start() error {
	began := time.Now()
	if err := t.install(t.cluster); err != nil {
		return err
	}
	gateway := fmt.Sprintf(`{"apiVersion": "gateway.networking.k8s.io/v1", "kind": "Gateway", "metadata": {"name": %q},
		"spec": {"gatewayClassName": %[1]q, "listeners": [{"name": "web", "port": 80, "protocol": "HTTP"}]}}`, t.name)
	if _, err := t.cluster.Kubectl(gateway, "create", "-f", "-"); err != nil {
		return err
	}
	if t.slowStatus {
		if err := await(5*time.Second, func() (bool, error) { return t.routes.copyStatus(t.name) }); err != nil {
			return fmt.Errorf("copying the routes' status: %w", err)
		}
	}
	if err := await(time.Second, func() (bool, error) {
		address, err := t.cluster.Kubectl("", "get", "gateway", t.name, "-o=jsonpath={.status.addresses[0].value}")
		t.url = "http://" + address + "/api"
		return address != "" && t.versionServed(*routeCount-1) != "", err
	}); err != nil {
		return fmt.Errorf("waiting for the routes to serve: %w", err)
	}
	t.results.Add("from installation to serving", format.Duration(time.Since(began)))

	// Writing thousands of statuses keeps the API server busy, which would be measured along with the changes.
	if err := await(5*time.Second, func() (bool, error) {
		_, lacking, err := t.routes.statuses(t.name)
		return len(lacking) == 0, err
	}); err != nil {
		return fmt.Errorf("waiting for the routes' status: %w", err)
	}
	t.results.Add("and to the last route's status", format.Duration(time.Since(began)))
	return nil
}

func await(interval time.Duration, done func() (bool, error)) error {
	return wait.PollUntilContextTimeout(context.Background(), interval, *patience, true, func(context.Context) (bool, error) { return done() })
}

// versionServed is empty if the route does not serve.
func (t *trial) versionServed(route int) string {
	request, err := http.NewRequest(http.MethodGet, t.url, nil)
	if err != nil {
		return ""
	}
	request.Host = host(route)
	response, err := (&http.Client{Timeout: 5 * time.Second}).Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK {
		return ""
	}
	return response.Header.Get(versionHeader)
}

// timeChanges makes one change at a time, and times it from the API server's answer to the first response that shows it.
func (t *trial) timeChanges() error {
	var delays []time.Duration
	for began := time.Now(); len(delays) < *sampleCount && time.Since(began) < *patience/2; time.Sleep(200 * time.Millisecond) {
		route := rand.IntN(*routeCount)
		version, err := t.routes.change(route)
		if err != nil {
			return err
		}
		accepted := time.Now()
		if err := await(2*time.Millisecond, func() (bool, error) { return t.versionServed(route) == version, nil }); err != nil {
			return fmt.Errorf("waiting for a change to serve: %w", err)
		}
		delays = append(delays, time.Since(accepted))
	}
	slices.Sort(delays)
	n := len(delays)
	t.results.Add("a change serves after", fmt.Sprintf("median %s, p90 %s, longest %s, of %d",
		format.Duration(delays[n/2]), format.Duration(delays[n*9/10]), format.Duration(delays[n-1]), n))
	return nil
}

// changeUnderLoad changes the very routes that the requests use, and replaces every backend halfway through.
func (t *trial) changeUnderLoad() error {
	busy := min(*changeCount, *routeCount)
	stop := traffic.Start(requestsPerSecond, 10*time.Second, t.url, func() string { return host(rand.IntN(busy)) })
	err := t.changeRoutesAndBackends(busy)
	result := stop()
	lost := "none"
	if len(result.Lost) > 0 {
		lost = format.Tally(result.Lost)
	}
	t.results.Add(fmt.Sprintf("lost in %d changes and a rolling update", *changeCount), lost+", of "+format.Count(result.Sent))
	return err
}

func (t *trial) changeRoutesAndBackends(routes int) error {
	tick := time.Tick(time.Second / changesPerSecond)
	for i := range *changeCount {
		<-tick
		_, err := t.routes.change(i % routes)
		if err == nil && i == *changeCount/2 {
			_, err = t.cluster.Kubectl("", "rollout", "restart", "deployment/backend")
		}
		if err != nil {
			return err
		}
	}
	_, err := t.cluster.Kubectl("", "rollout", "status", "deployment/backend", "--timeout="+patience.String())
	return err
}

func (t *trial) readMemory() error {
	pods, err := t.cluster.Client.CoreV1().Pods("").List(context.Background(), metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if !strings.HasPrefix(path.Base(pod.Spec.Containers[0].Image), t.image.Name) {
			continue
		}
		process, err := procfs.NewProc(t.cluster.ProcessID(pod.Namespace, pod.Name))
		if err != nil {
			return err
		}
		status, err := process.NewStatus()
		if err != nil {
			return err
		}
		t.results.Add("memory of "+pod.Name, fmt.Sprintf("peak %.0f MiB; now %.0f, of which %.0f is the program's file",
			float64(status.VmHWM)/mebibyte, float64(status.VmRSS)/mebibyte, float64(status.RssFile+status.RssShmem)/mebibyte))
	}
	return nil
}

// stop ends the controller first, so that it spends no time on the status of routes that lose their Gateway.
func (t *trial) stop() error {
	_, controller := t.cluster.Kubectl("", "delete", "deployments", "--all", "--cascade=foreground", "--namespace", t.namespace)
	_, gateway := t.cluster.Kubectl("", "delete", "gateway", t.name, "--cascade=foreground")
	return errors.Join(controller, gateway)
}
