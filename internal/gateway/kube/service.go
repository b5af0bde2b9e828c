package kube

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"example.com/plateau/internal/config"
)

// maxAddresses is as many as an upstream can list.
const maxAddresses = 10_000

// A service follows the pods behind one port of a Service.
type service struct {
	cluster *Cluster
	name    config.Service
	log     *slog.Logger
	ctx     context.Context
	cancel  context.CancelFunc
	// fromStart says that the first config had it.
	fromStart bool
	// answered is closed at the first list or the first failure.
	answered     chan struct{}
	markAnswered func()

	mu          sync.Mutex
	subscribers map[*Subscription]struct{}
	addresses   []netip.AddrPort
	// known says that addresses came from a list, if only in the process before this one.
	known bool

	slices []object
	// ports are the Service's own. It is watched only once a port's number calls for it.
	ports                  []port
	watchesPorts, hasPorts bool

	// failures has the text of each watcher's last failure, until it recovers.
	failures map[kind]string
	// lack is why there are no addresses, as it was logged last.
	lack string
}

func (s *service) watch(k kind, take func([]object)) {
	w := &watcher{cluster: s.cluster, kind: k, service: s.name, report: func(err error) { s.report(k, err) }}
	w.changed = func(objects []object) {
		s.mu.Lock()
		take(objects)
		changed := s.resolve()
		subscribers := slices.Collect(maps.Keys(s.subscribers))
		s.mu.Unlock()
		for _, subscriber := range subscribers {
			if changed {
				subscriber.changed()
			}
		}
	}
	s.cluster.watchers.Go(func() { w.run(s.ctx) })
}

// resolve works out the addresses, and reports whether they changed. It needs s.mu.
func (s *service) resolve() bool {
	ports := portsOf(s.slices)
	portName, found := choosePort(s.name.Port, ports, s.ports)
	if _, isNumber := portNumber(s.name.Port); isNumber && !found {
		if !s.watchesPorts {
			s.watchesPorts = true
			s.watch(services, func(objects []object) { s.ports, s.hasPorts = portsOf(objects), true })
		}
		if ports = s.ports; !s.hasPorts {
			return false
		}
	}

	var addresses []netip.AddrPort
	var lack string
	if !found {
		lack = "the URL must name one of the Service's TCP ports: " + describePorts(ports)
	} else if addresses = addressesOf(s.slices, portName); len(s.slices) == 0 {
		lack = "it has no EndpointSlices; check its name and namespace"
	} else if len(addresses) == 0 {
		lack = "none of its pods is ready"
	}
	if lack != s.lack && lack != "" {
		s.log.Warn("a Kubernetes Service has no servers", "reason", lack)
	}
	if len(addresses) > maxAddresses && len(s.addresses) < maxAddresses {
		s.log.Warn("a Kubernetes Service has more pods than an upstream can have; the rest get no requests", "limit", maxAddresses)
	}
	addresses = addresses[:min(len(addresses), maxAddresses)]
	changed := !slices.Equal(addresses, s.addresses)
	s.addresses, s.known, s.lack = addresses, true, lack
	s.markAnswered()
	return changed
}

// report logs when a watcher begins to fail, is refused for a new reason, or recovers.
func (s *service) report(k kind, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last, failing := s.failures[k]
	if err == nil {
		if delete(s.failures, k); failing {
			s.log.Info("following a Kubernetes Service again")
		}
		return
	}
	if _, refused := errors.AsType[*status](err); !failing || refused && err.Error() != last {
		s.log.Warn("cannot follow a Kubernetes Service; it keeps the servers that it has", "servers", len(s.addresses), "error", err)
	}
	s.failures[k] = err.Error()
	s.markAnswered()
}

// A Subscription is one user's hold on a Service.
type Subscription struct {
	service *service
	changed func()
}

// Addresses returns the last good list, in order. The caller must not change it.
func (s *Subscription) Addresses() []netip.AddrPort {
	s.service.mu.Lock()
	defer s.service.mu.Unlock()
	return s.service.addresses
}

// Wait returns once the API server has been asked for the first time, or ctx ends.
func (s *Subscription) Wait(ctx context.Context) {
	select {
	case <-s.service.answered:
	case <-ctx.Done():
	}
}

// Close stops following the Service, if nobody else does.
func (s *Subscription) Close() {
	c := s.service.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	s.service.mu.Lock()
	defer s.service.mu.Unlock()
	if delete(s.service.subscribers, s); len(s.service.subscribers) == 0 {
		s.service.cancel()
		delete(c.services, s.service.name)
	}
}
