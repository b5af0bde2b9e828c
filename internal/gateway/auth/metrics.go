package auth

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/plateau/internal/metric"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("plateau_auth_"+name, help, labels, nil)
}

var (
	refusalsDesc      = describe("refusals_total", "Requests that were refused for their credentials, or for want of any.", "reason")
	verifiedDesc      = describe("verified_total", "Tokens that were accepted by their signature, not being in the cache.", "auth")
	cachedTokensDesc  = describe("cached_tokens", "Verified tokens in the cache.")
	cacheBytesDesc    = describe("cache_bytes", "The memory that cached tokens are charged for.")
	keysDesc          = describe("keys", "Signing keys, API keys or users in force.", "auth")
	keysFailingDesc   = describe("keys_failing", "1 if the last attempt to fetch or read the keys failed, or found none.", "auth")
	keysAgeDesc       = describe("keys_age_seconds", "Time since the keys were last fetched.", "auth")
	fetchesDesc       = describe("key_fetches_total", "Fetches of an issuer's keys.", "auth", "result")
	lookupsDesc       = describe("list_lookups_total", "Questions to Redis about a token.", "result")
	listsFailingDesc  = describe("lists_failing", "1 if Redis cannot be asked, or the list file cannot be used.", "auth")
	emptyDesc         = describe("allowlist_empty", "1 if the allow-list has no entry.", "auth")
	failedOpenDesc    = describe("failed_open_total", "Requests that passed the lists unchecked, since Redis could not be asked.", "auth")
	checksDesc        = describe("checks_total", "Questions to an auth service, and passwords that were hashed.", "auth", "result")
	hitsDesc          = describe("cache_hits_total", "Requests that were judged by a cached decision or password.", "auth")
	decisionsDesc     = describe("cached_decisions", "Decisions and checked passwords in the cache.")
	decisionBytesDesc = describe("decision_cache_bytes", "The memory that cached decisions are charged for.")
)

// Describe implements prometheus.Collector. It describes nothing, since which
// metrics there are depends on the config.
func (r *Registry) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (r *Registry) Collect(out chan<- prometheus.Metric) {
	g := r.current.Load()
	if len(g.issuers)+len(g.services)+len(g.local) == 0 {
		return
	}
	for why := range reasonCount {
		out <- metric.Counter(refusalsDesc, r.refusals[why].Load(), reasons[why].label)
	}
	g.collectOthers(out)
	if len(g.issuers) == 0 {
		return
	}
	out <- metric.Gauge(cacheBytesDesc, r.cache.tokens.WeightedSize())
	out <- metric.Gauge(cachedTokensDesc, r.cache.tokens.EstimatedSize())
	if g.redis != nil {
		out <- metric.Counter(lookupsDesc, r.lookups.answered.Load(), "ok")
		out <- metric.Counter(lookupsDesc, r.lookups.failed.Load(), "error")
	}
	for _, i := range g.issuers {
		i.collect(out)
	}
}

// collectOthers is for the auths that take no JWTs.
func (g *Generation) collectOthers(out chan<- prometheus.Metric) {
	if d := g.registry.decisions.Load(); d != nil {
		out <- metric.Gauge(decisionsDesc, d.kept.EstimatedSize())
		out <- metric.Gauge(decisionBytesDesc, d.kept.WeightedSize())
	}
	for name, c := range g.counts {
		out <- metric.Counter(checksDesc, c.allowed.Load(), name, "allowed")
		out <- metric.Counter(checksDesc, c.refused.Load(), name, "refused")
		out <- metric.Counter(checksDesc, c.failed.Load(), name, "error")
		out <- metric.Counter(hitsDesc, c.cached.Load(), name)
	}
	for name, file := range g.credentials {
		out <- metric.Gauge(keysDesc, file.entries.Load(), name)
		out <- metric.Flag(keysFailingDesc, file.failing.Load(), name)
	}
}

func (i *issuer) collect(out chan<- prometheus.Metric) {
	out <- metric.Counter(verifiedDesc, i.counts.verified.Load(), i.Name)
	i.collectKeys(out)
	if !i.HasLists() {
		return
	}
	empty, failing := i.listHealth()
	out <- metric.Flag(listsFailingDesc, failing, i.Name)
	if i.AllowList {
		out <- metric.Flag(emptyDesc, empty, i.Name)
	}
	if i.FailOpen {
		out <- metric.Counter(failedOpenDesc, i.counts.failedOpen.Load(), i.Name)
	}
}

// collectKeys adds up the auth's sources of keys, and gives the state of the worst.
func (i *issuer) collectKeys(out chan<- prometheus.Metric) {
	var inForce int
	var failing bool
	var successes, failures uint64
	var oldest time.Duration
	for _, ring := range i.keyrings {
		set := ring.current.Load()
		if set.usable(time.Now()) {
			inForce += len(set.keys)
		}
		failing = failing || ring.failing.Load() || (ring.fetcher == nil && len(set.keys) == 0)
		if f := ring.fetcher; f != nil {
			successes, failures = successes+f.successes.Load(), failures+f.failures.Load()
		}
		if !set.obtained.IsZero() {
			oldest = max(oldest, time.Since(set.obtained))
		}
	}
	out <- metric.Gauge(keysDesc, inForce, i.Name)
	out <- metric.Flag(keysFailingDesc, failing, i.Name)
	if i.Remote != nil {
		out <- metric.Counter(fetchesDesc, successes, i.Name, "ok")
		out <- metric.Counter(fetchesDesc, failures, i.Name, "error")
		if successes > 0 {
			out <- metric.Gauge(keysAgeDesc, oldest.Seconds(), i.Name)
		}
	}
}
