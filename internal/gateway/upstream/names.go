package upstream

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/kube"
)

// An entry is one item of an upstream's servers, and what it stands for now.
type entry struct {
	config.Server
	addresses []config.Address
	// pods is nil unless the server is a Kubernetes Service.
	pods *kube.Subscription

	// The rest is for a server that is given by name.
	host, port string
	// found is the last answer of DNS, of which addresses was made.
	found []netip.Addr
	// waiting says that the last refresh found a look-up under way.
	waiting, failing bool
}

// setEntries starts each name with its addresses under the config in force, which
// are the best guess if the resolver is down during a reload.
func (t *Target) setEntries(servers []config.Server) {
	type name struct {
		scheme    config.Scheme
		authority string
	}
	last := map[name][]config.Address{}
	if t.current != nil {
		for _, m := range t.current.balancer.Load().members {
			if key := (name{m.key.scheme, m.key.authority}); m.key.address.Network == "tcp" {
				last[key] = append(last[key], m.key.address)
			}
		}
	}
	defer unsubscribe(t.entries) // last, so that a Service which stays keeps its list
	t.entries, t.named = make([]entry, len(servers)), nil
	for i, server := range servers {
		t.entries[i] = entry{Server: server, addresses: []config.Address{server.Address}}
		if server.Service.Name != "" {
			t.entries[i].pods = t.cluster.Subscribe(server.Service, t.followPods)
		}
		host, port, _ := net.SplitHostPort(server.Address.Address)
		if _, notIP := netip.ParseAddr(host); server.Address.Network == "tcp" && notIP != nil {
			e := &t.entries[i]
			e.host, e.port, e.addresses = host, port, last[name{server.Scheme, server.Authority}]
			t.named = append(t.named, e)
		}
	}
}

// resolveTimeout is how long a new config waits for its names and Services. Any that are
// slower get their servers once the answer comes.
const resolveTimeout = 3 * time.Second

// resolveAll waits for every name, and then brings the servers in line with the entries.
// It needs t.updating.
func (t *Target) resolveAll() {
	ctx, cancel := context.WithTimeout(context.Background(), resolveTimeout)
	defer cancel()
	var resolving sync.WaitGroup
	for _, e := range t.named {
		resolving.Go(func() {
			found, err := t.dns.Lookup(ctx, e.host)
			t.update(e, found, err)
		})
	}
	for i := range t.entries {
		if pods := t.entries[i].pods; pods != nil {
			pods.Wait(ctx)
		}
	}
	resolving.Wait()
	t.readPods()
	awaitProbes(t.rebalance())
}

// followNames takes up what the DNS cache has learned. It never waits for the resolver.
func (t *Target) followNames() {
	t.updating.Lock()
	defer t.updating.Unlock()
	cached, cancel := context.WithTimeout(t.ctx, 0)
	defer cancel()
	changed := false
	for _, e := range t.named {
		found, err := t.dns.Lookup(cached, e.host)
		if t.ctx.Err() != nil {
			return
		}
		// A look-up has until the next refresh before it counts as failed.
		waited := e.waiting
		if e.waiting = errors.Is(err, context.DeadlineExceeded); waited || !e.waiting {
			changed = t.update(e, found, err) || changed
		}
	}
	if changed {
		t.rebalance()
	}
}

// update takes the answer for a name, and reports whether its addresses changed.
func (t *Target) update(e *entry, found []netip.Addr, err error) bool {
	if err != nil && !e.failing {
		t.log.Warn("cannot resolve a server's name", "server", e.URL, "error", err)
	}
	known := e.failing || e.addresses != nil
	e.failing = err != nil
	// A name that is gone has no servers, and its addresses may soon be
	// someone else's. A resolver that is down says nothing about them.
	if err != nil {
		if dnsErr, _ := errors.AsType[*net.DNSError](err); dnsErr == nil || !dnsErr.IsNotFound {
			return false
		}
	} else if slices.Equal(found, e.found) {
		return false
	}
	addresses := []config.Address{}
	for _, addr := range found {
		addresses = append(addresses, config.Address{Network: "tcp", Address: net.JoinHostPort(addr.String(), e.port)})
	}
	changed := !slices.Equal(addresses, e.addresses)
	if known && changed {
		t.log.Info("a server's addresses changed", "server", e.URL, "addresses", found)
	}
	e.found, e.addresses = found, addresses
	return changed
}
