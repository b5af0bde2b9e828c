//go:build linux

package testcluster

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// followReadiness reports the pod's readiness and each change of it, until ctx is done.
// A pod that is not ready is probed often, whatever its period, so that tests do not wait.
func (p *pod) followReadiness(ctx context.Context, report func(ready bool)) {
	probe := p.container.ReadinessProbe
	report(probe == nil)
	if probe == nil {
		<-ctx.Done()
		return
	}
	for ready, failures := false, int32(0); ; {
		period := 50 * time.Millisecond
		if ready {
			period = time.Duration(probe.PeriodSeconds) * time.Second
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(period):
		}
		passed := p.passes(ctx, probe)
		if failures++; passed {
			failures = 0
		}
		if passed && !ready || ready && failures >= probe.FailureThreshold {
			ready = passed
			report(ready)
		}
	}
}

var probeTransport = &http.Transport{DisableKeepAlives: true}

func (p *pod) passes(ctx context.Context, probe *corev1.Probe) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(probe.TimeoutSeconds)*time.Second)
	defer cancel()
	switch {
	case probe.TCPSocket != nil:
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.address(probe.TCPSocket.Port))
		return err == nil && conn.Close() == nil
	case probe.HTTPGet != nil:
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.address(probe.HTTPGet.Port)+probe.HTTPGet.Path, nil)
		if err != nil {
			return false
		}
		response, err := probeTransport.RoundTrip(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode < http.StatusBadRequest
	}
	return false
}

func (p *pod) address(port intstr.IntOrString) string {
	number := port.IntVal
	for _, named := range p.container.Ports {
		if port.Type == intstr.String && named.Name == port.StrVal {
			number = named.ContainerPort
		}
	}
	return net.JoinHostPort(p.ip.String(), strconv.Itoa(int(number)))
}
