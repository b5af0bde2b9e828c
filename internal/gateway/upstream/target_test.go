package upstream

import (
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"example.com/plateau/dnscache"
	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/testkit/dnstest"
)

func TestNamesFollowTheSearchListAndTheHostsFile(t *testing.T) {
	dns := dnstest.Start(t)
	dns.Set("orders.shop.svc.cluster.local.", time.Hour, "127.0.0.11", "::1")
	dns.Set("stock.depot.svc.cluster.local.", time.Hour, "127.0.0.12")
	dns.Set("stock.depot.", time.Hour, "127.0.0.99") // which ndots puts last
	dns.Set("pinned.shop.svc.cluster.local.", time.Hour, "127.0.0.99")
	file := func(text string) string {
		name := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return name
	}
	cfg, err := config.Parse("plateau.yaml", []byte(`{listeners: {address: ":80"}, routes: {path: /, upstream: all},
		upstreams: {all: {servers: ["http://orders:1", "http://stock.depot:2", "http://pinned:3"]}}}`))
	if err != nil {
		t.Fatal(err)
	}

	log := slog.New(slog.DiscardHandler)
	r := NewRegistry(log, nil)
	defer r.Close()
	r.dns.Close()
	r.dns = startResolver(dnscache.Config{
		Servers:    []netip.AddrPort{dns.Addr()},
		ResolvConf: file("search shop.svc.cluster.local svc.cluster.local\noptions ndots:5\n"),
		HostsFile:  file("127.0.0.13 pinned\n"),
	}, log)
	cfg.DNS.Servers = r.dns.servers
	_, commit := r.Prepare(cfg)
	commit()

	var got []string
	for _, s := range r.All()[0].Servers() {
		got = append(got, string(s.Authority)+" "+s.Name)
	}
	slices.Sort(got)
	if want := []string{"orders:1 127.0.0.11:1", "orders:1 [::1]:1", "pinned:3 127.0.0.13:3", "stock.depot:2 127.0.0.12:2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFollowingNamesStartsNoGoroutines(t *testing.T) {
	dns := dnstest.Start(t)
	dns.Set("app.test.", time.Hour, "127.0.0.1")
	r := NewRegistry(slog.New(slog.DiscardHandler), nil)
	defer r.Close()
	cfg, err := config.Build(&spec.Spec{
		Listeners: []spec.Listener{{Address: ":80"}}, DNS: spec.DNS{Servers: []string{dns.Addr().String()}},
		Upstreams: []spec.Upstream{upstreamOf("app", "app.test.", 1000)},
	}, config.Options{})
	if err != nil {
		t.Fatal(err)
	}
	targets, commit := r.Prepare(cfg)
	commit()
	target := targets[cfg.Upstreams[0]]

	const created = "/sched/goroutines-created:goroutines"
	before := counter(created)
	target.followNames()
	if started := counter(created) - before; started > 20 || len(target.Servers()) != 1000 {
		t.Errorf("a refresh of %d servers started %d goroutines", len(target.Servers()), started)
	}
}

func TestOnlyAChangedUpstreamIsMadeAnew(t *testing.T) {
	r := NewRegistry(slog.New(slog.DiscardHandler), nil)
	defer r.Close()
	same, changed := upstreamOf("same", "127.0.0.1", 2), upstreamOf("changed", "127.0.0.1", 2)
	before := prepare(t, r, same, changed)
	changed.Retries = &spec.Retries{Count: new(0)}
	after := prepare(t, r, same, changed)
	if after["same"] != before["same"] || after["changed"] == before["changed"] {
		t.Errorf("the targets went from %v to %v", before, after)
	}

	r.SetServers("same", nil)
	if servers := prepare(t, r, same)["same"].Servers(); len(servers) != 2 {
		t.Errorf("a config did not replace the servers that were set: there are %d", len(servers))
	}
}
