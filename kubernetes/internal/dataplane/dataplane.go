// Package dataplane runs the gateway in a pod, by the configuration that the controller sends.
package dataplane

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"example.com/plateau/gateway"
	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/feed"
	"example.com/plateau/kubernetes/internal/selfsigned"
	"example.com/plateau/memlimit"
)

const (
	// maxServerChanges is the most upstreams that are changed one by one. For more, one Apply is quicker.
	maxServerChanges = 16
	retryAfter       = 2 * time.Second
)

type dataPlane struct {
	address string
	log     *slog.Logger
	memory  *memlimit.Governor

	gateway *gateway.Gateway // nil until the first configuration
	applied *feed.Config
	// routes and drainDelay are those last applied.
	routes     []spec.Route
	drainDelay time.Duration
	// fallback serves the names that have no certificate.
	fallback spec.Certificate
}

// Run serves on one IP address until ctx is done, and then drains. It listens, for probes too, only once it
// has a whole configuration. follow is feed.Client.Follow.
func Run(ctx context.Context, address string, follow func(context.Context, func(*feed.Config)), log *slog.Logger) error {
	d := &dataPlane{address: address, log: log, fallback: spec.Certificate{Hosts: []string{"*"}}}
	var err error
	if d.fallback.CertPEM, d.fallback.KeyPEM, err = selfsigned.New("plateau.invalid"); err != nil {
		return err
	}
	d.memory = memlimit.Start(memlimit.Config{MaxGOGC: 100, Logger: log}) // GOGC is fitHeap's
	defer d.memory.Stop()
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	latest := make(chan *feed.Config, 1)
	go follow(running, func(config *feed.Config) {
		select {
		case <-latest: // overtaken
		default:
		}
		latest <- config
	})
	if d.applyEach(ctx, latest); d.gateway == nil {
		return nil
	}
	return d.drain(running, latest)
}

// drain follows changes for as long as the pod accepts connections. Its node may be taking backends away too.
func (d *dataPlane) drain(ctx context.Context, latest <-chan *feed.Config) error {
	accepting, cancel := context.WithTimeout(ctx, d.drainDelay)
	defer cancel()
	go d.applyEach(accepting, latest)
	return d.gateway.Shutdown(ctx)
}

// applyEach returns once ctx is done.
func (d *dataPlane) applyEach(ctx context.Context, latest <-chan *feed.Config) {
	var config *feed.Config
	var retry <-chan time.Time
	for {
		select {
		case config = <-latest:
		case <-retry:
		case <-ctx.Done():
			return
		}
		if err := d.change(config); err != nil {
			d.log.Error("cannot apply the configuration; the last one stays in force", "error", err)
			retry = time.After(retryAfter)
		} else {
			retry = nil
		}
	}
}

func (d *dataPlane) change(config *feed.Config) error {
	if d.applied == nil || !d.setServers(config.Since(d.applied)) {
		d.applied = nil // some servers may be set already
		if err := d.applyWhole(config); err != nil {
			return err
		}
	}
	d.applied = config
	return nil
}

func (d *dataPlane) applyWhole(config *feed.Config) error {
	allocated := readMetric(allocatedBytes)
	assembly := config.Assemble(d.routes)
	if len(assembly.OverLimit) > 0 {
		d.log.Error("routes are closed, because there are over 1,000 auths or rate limits", "objects", assembly.OverLimit)
	}
	s := assembly.Spec
	d.bind(s)
	err := d.apply(s)
	for d.closeRoutes(s, err) {
		err = d.apply(s)
	}
	fitHeap(len(s.Routes), readMetric(allocatedBytes)-allocated)
	return err
}

// setServers reports whether that was enough to make the update.
func (d *dataPlane) setServers(update *feed.Config) bool {
	if update.Base != nil || len(update.Parts) > 0 || len(update.Servers) > maxServerChanges {
		return false
	}
	for upstream, servers := range update.Servers {
		if d.gateway.SetServers(upstream, servers) != nil {
			return false
		}
	}
	return true
}

// bind fills in what only the pod knows.
func (d *dataPlane) bind(s *spec.Spec) {
	if len(s.Listeners) == 0 { // a gateway needs one, and no route names this
		s.Listeners = []spec.Listener{{Name: "unused", Address: ":0"}}
	}
	onPod := func(port string) string { return net.JoinHostPort(d.address, strings.TrimPrefix(port, ":")) }
	for i := range s.Listeners {
		l := &s.Listeners[i]
		if l.Address = onPod(l.Address); l.TLS != nil && d.needsFallback(l.TLS) {
			l.TLS.Certificates = append(l.TLS.Certificates, d.fallback)
		}
	}
	s.Admin = new(*s.Admin)
	s.Admin.Address = onPod(s.Admin.Address)
	// One that nobody knows keeps the metrics closed, without the warning that is meant for a config file.
	s.Admin.ReadToken = cmp.Or(s.Admin.ReadToken, rand.Text())
}

// needsFallback keeps one owner's certificate from being shown for another's name. A Gateway's
// listener has no need: there the hosts also say which requests are misdirected.
func (d *dataPlane) needsFallback(t *spec.ListenerTLS) bool {
	return !t.Misdirected && !slices.ContainsFunc(t.Certificates, func(c spec.Certificate) bool { return slices.Contains(c.Hosts, "*") })
}

func (d *dataPlane) apply(s *spec.Spec) (err error) {
	d.routes, d.drainDelay = s.Routes, s.DrainDelay
	if d.gateway != nil {
		return d.gateway.Apply(s)
	}
	d.gateway, err = gateway.Start(s, gateway.Options{Logger: d.log, Memory: d.memory, OnBadRoute: func(index int, mistakes spec.Errors) {
		d.log.Error("a route is rejected", "route", d.routes[index].Name, "error", mistakes)
	}})
	return err
}
