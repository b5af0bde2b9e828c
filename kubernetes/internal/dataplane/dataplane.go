// Package dataplane runs the gateway in a pod, by the configuration that the controller sends.
package dataplane

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"example.com/plateau/gateway"
	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/feed"
	"example.com/plateau/kubernetes/internal/selfsigned"
)

const (
	// maxServerChanges is the most upstreams that are changed one by one. For more, one Apply is quicker.
	maxServerChanges = 16
	retryAfter       = 2 * time.Second
)

type dataPlane struct {
	address string
	log     *slog.Logger

	gateway *gateway.Gateway // nil until the first configuration
	applied *feed.Config
	routes  []spec.Route // those last applied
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
	latest := make(chan *feed.Config, 1)
	go follow(ctx, func(config *feed.Config) {
		select {
		case <-latest: // overtaken
		default:
		}
		latest <- config
	})
	var config *feed.Config
	var retry <-chan time.Time
	for {
		select {
		case config = <-latest:
		case <-retry:
		case <-ctx.Done():
			if d.gateway == nil {
				return nil
			}
			return d.gateway.Shutdown(context.WithoutCancel(ctx))
		}
		if err := d.change(config); err != nil {
			log.Error("cannot apply the configuration; the last one stays in force", "error", err)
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
	for d.dropRoutes(s, err) {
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
	d.routes = s.Routes
	if d.gateway != nil {
		return d.gateway.Apply(s)
	}
	d.gateway, err = gateway.Start(s, gateway.Options{Logger: d.log, OnBadRoute: func(index int, mistakes spec.Errors) {
		d.log.Error("a route is rejected", "route", d.routes[index].Name, "error", mistakes)
	}})
	return err
}

// dropRoutes takes out the routes that fail a whole spec, and reports whether there were any. The controller has checked each
// object's routes, so these are past a limit that objects share. They must not stop everyone else's changes.
func (d *dataPlane) dropRoutes(s *spec.Spec, err error) bool {
	mistakes, _ := errors.AsType[spec.Errors](err)
	bad := map[string]bool{}
	for _, mistake := range mistakes {
		var i int
		if _, err := fmt.Sscanf(mistake.Field, "Routes[%d]", &i); err == nil {
			d.log.Error("a route is left out", "route", s.Routes[i].Name, "error", mistake.Message)
			bad[s.Routes[i].Name] = true
		}
	}
	if len(bad) == 0 {
		return false
	}
	s.Routes = slices.DeleteFunc(s.Routes, func(r spec.Route) bool { return bad[r.Name] })
	return true
}
