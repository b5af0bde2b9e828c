// Package kube finds the pods behind Kubernetes Services, by listing and watching their
// EndpointSlices over plain net/http.
package kube

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/metric"
)

// A Cluster follows the Services that somebody subscribes to. It outlives reloads, and
// with it each Service's last good list. It sends nothing until there is a subscriber.
type Cluster struct {
	log      *slog.Logger
	timing   timing
	client   atomic.Pointer[client]
	watchers sync.WaitGroup

	mu        sync.Mutex
	services  map[config.Service]*service
	inherited Lists
	started   bool
}

// Lists are the addresses of Services, by the name in their URLs.
type Lists map[string][]netip.AddrPort

// NewCluster returns a cluster that starts from the lists of an earlier process, if any.
// Logging must not block.
func NewCluster(log *slog.Logger, inherited Lists) *Cluster {
	return &Cluster{log: log, timing: usualTiming, services: map[config.Service]*service{}, inherited: inherited}
}

// Configure comes before the Subscribes of each config. With other settings, every Service is
// listed again, and keeps its addresses until then.
func (c *Cluster) Configure(settings config.Kubernetes) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old, settings := c.client.Load(), withDefaults(settings)
	if old == nil || old.settings != settings {
		if c.client.Store(newClient(settings)); old != nil {
			old.close()
		}
	}
}

// Started follows the Subscribes of the first config.
func (c *Cluster) Started() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.started = true
}

// Subscribe has changed called, on another goroutine, after each change of a Service's
// addresses. One call may still come after Close.
func (c *Cluster) Subscribe(name config.Service, changed func()) *Subscription {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.services[name]
	if s == nil {
		s = c.startService(name)
		c.services[name] = s
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	subscription := &Subscription{s, changed}
	s.subscribers[subscription] = struct{}{}
	return subscription
}

func (c *Cluster) startService(name config.Service) *service {
	s := &service{
		cluster: c, name: name, log: c.log.With("service", name.String()), answered: make(chan struct{}),
		subscribers: map[*Subscription]struct{}{}, failures: map[kind]string{}, fromStart: !c.started,
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.markAnswered = sync.OnceFunc(func() { close(s.answered) })
	s.addresses, s.known = c.inherited[name.String()]
	delete(c.inherited, name.String())
	s.watch(endpointSlices, func(objects []object) { s.slices = objects })
	return s
}

// each calls visit with the service's lock held.
func (c *Cluster) each(visit func(*service)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.services {
		s.mu.Lock()
		visit(s)
		s.mu.Unlock()
	}
}

// Lists returns those that are known, for the process that replaces this one.
func (c *Cluster) Lists() Lists {
	lists := Lists{}
	c.each(func(s *service) {
		if s.known {
			lists[s.name.String()] = s.addresses
		}
	})
	return lists
}

// Unlisted reports whether a Service of the first config has yet to have its first list.
// One that is added later does not count, or it would take every replica out of service.
func (c *Cluster) Unlisted() (some bool) {
	c.each(func(s *service) { some = some || (s.fromStart && !s.known) })
	return some
}

// Close waits for the watches to end. Every Subscription must be closed.
func (c *Cluster) Close() {
	c.watchers.Wait()
	if client := c.client.Load(); client != nil {
		client.close()
	}
}

var watchUpDesc = prometheus.NewDesc("plateau_kubernetes_watch_up",
	"1 while a Service's pods are being followed, and 0 while its last list serves.", []string{"service"}, nil)

// Describe implements prometheus.Collector.
func (*Cluster) Describe(out chan<- *prometheus.Desc) { out <- watchUpDesc }

// Collect implements prometheus.Collector.
func (c *Cluster) Collect(out chan<- prometheus.Metric) {
	var all []prometheus.Metric
	c.each(func(s *service) {
		all = append(all, metric.Flag(watchUpDesc, s.known && len(s.failures) == 0, s.name.String()))
	})
	for _, m := range all {
		out <- m
	}
}
