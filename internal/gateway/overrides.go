package gateway

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/kube"
	"example.com/plateau/internal/gateway/observe/status"
	"example.com/plateau/internal/gateway/selfprotect"
	"example.com/plateau/internal/gateway/upstream"
)

// Overrides are what an operator has changed by hand. Their JSON passes from one
// version to the next at an upgrade.
type Overrides struct {
	// TakenOut and Observe are by the name of an upstream.
	TakenOut    map[string][]string      `json:"taken_out"`
	Observe     map[string]time.Duration `json:"observe_ns"`
	ObserveSelf time.Duration            `json:"observe_self_ns"`
	// Pods go along, so that an upgrade does not need the Kubernetes API server.
	Pods kube.Lists `json:"pods,omitempty"`
}

func (g *Gateway) overrides() Overrides {
	o := Overrides{map[string][]string{}, map[string]time.Duration{}, g.selfProtection.observingFor(), g.cluster.Lists()}
	for _, u := range g.upstreams.All() {
		o.TakenOut[u.Name], o.Observe[u.Name] = u.TakenOut(), u.Limiter.ObservingFor()
	}
	return o
}

func (g *Gateway) restore(o Overrides, targets map[*config.Upstream]*upstream.Target) {
	for _, target := range targets {
		for _, name := range o.TakenOut[target.Name] {
			target.KeepOut(name)
		}
		if left := o.Observe[target.Name]; left > 0 {
			target.Limiter.ObserveFor(left)
		}
	}
	if o.ObserveSelf > 0 {
		g.selfProtection.observeFor(o.ObserveSelf)
	}
}

func (g *Gateway) upstreamNamed(name string) (*upstream.Upstream, error) {
	var names []string
	for _, u := range g.upstreams.All() {
		if u.Name == name {
			return u, nil
		}
		names = append(names, u.Name)
	}
	slices.Sort(names)
	return nil, fmt.Errorf("there is no upstream %q; there are: %s", name, strings.Join(names, ", "))
}

func (g *Gateway) rotate(change func(u *upstream.Upstream, server string) error) func(status.Rotation) error {
	return func(order status.Rotation) error {
		u, err := g.upstreamNamed(order.Upstream)
		if err != nil {
			return err
		}
		server := order.Server
		if _, host, isURL := strings.Cut(server, "://"); isURL { // as the config has it
			server = strings.TrimSuffix(host, "/")
		}
		return change(u, server)
	}
}

func (g *Gateway) observe(order status.Observe) error {
	if order.Seconds < 0 || order.Seconds > status.MaxObserve.Seconds() {
		return fmt.Errorf("shedding can only observe for up to %g hours; for good, say so in the config", status.MaxObserve.Hours())
	}
	length := time.Duration(order.Seconds * float64(time.Second))
	if order.Upstream != "" {
		u, err := g.upstreamNamed(order.Upstream)
		if err == nil {
			u.Limiter.ObserveFor(length)
		}
		return err
	}
	for _, u := range g.upstreams.All() {
		u.Limiter.ObserveFor(length)
	}
	g.selfProtection.observeFor(length)
	g.log.Warn("an operator has set how long all shedding only observes", "for", length)
	return nil
}

// selfProtection configures the guard, from the config and from an operator's order.
type selfProtection struct {
	guard *selfprotect.Guard

	mu           sync.Mutex
	settings     config.SelfProtection
	observeUntil time.Time
	expiry       *time.Timer
}

func (p *selfProtection) configure(settings config.SelfProtection) {
	p.change(func() { p.settings = settings })
}

func (p *selfProtection) observeFor(length time.Duration) {
	p.change(func() {
		if p.expiry != nil {
			p.expiry.Stop()
		}
		p.observeUntil = time.Now().Add(length)
		p.expiry = time.AfterFunc(length, func() { p.change(func() {}) })
	})
}

func (p *selfProtection) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	settings := p.settings
	if settings.Mode == adaptive.Enforce && time.Now().Before(p.observeUntil) {
		settings.Mode = adaptive.Observe
	}
	p.guard.Configure(settings)
}

func (p *selfProtection) observingFor() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(time.Until(p.observeUntil), 0)
}
