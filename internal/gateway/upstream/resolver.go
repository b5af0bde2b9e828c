package upstream

import (
	"context"
	"log/slog"
	"net/netip"

	"example.com/plateau/dnscache"
	"example.com/plateau/internal/sys/background"
	"example.com/plateau/internal/sys/mono"
)

// A resolver is a DNS cache that says in the log when its answers go stale, which
// no request would otherwise show.
type resolver struct {
	*dnscache.Cache
	servers  []netip.AddrPort
	watching background.Task
}

func startResolver(settings dnscache.Config, log *slog.Logger) *resolver {
	r := &resolver{Cache: dnscache.New(settings), servers: settings.Servers}
	r.watching.Start(func(ctx context.Context) { r.watch(ctx, log) })
	return r
}

func (r *resolver) watch(ctx context.Context, log *slog.Logger) {
	staleHits, wasStale := uint64(0), false
	// Every name is looked up at least once between two ticks.
	mono.Every(ctx, 3*refreshInterval, func() {
		hits := r.Stats().StaleHits
		stale := hits > staleHits
		if stale && !wasStale {
			log.Warn("the resolver is failing or slow; servers keep their last addresses")
		} else if wasStale && !stale {
			log.Info("the resolver answers again")
		}
		staleHits, wasStale = hits, stale
	})
}

func (r *resolver) Close() {
	r.watching.Stop()
	r.Cache.Close()
}
