package proxy

import "sync/atomic"

// ConfigUsers counts the requests that may be using one config's keys, lists and Redis.
type ConfigUsers struct {
	shards [16]struct {
		atomic.Int64
		_ [56]byte // a cache line each
	}
}

// Any reports whether a request still uses the config.
func (u *ConfigUsers) Any() bool {
	for i := range u.shards {
		if u.shards[i].Load() > 0 {
			return true
		}
	}
	return false
}

// holdConfig keeps a reload from stopping what the request's route, or a later one, is about to use.
func (x *exchange) holdConfig() {
	if r := x.route; !x.holdsConfig && (r.auth != nil || r.limits != nil || r.mayReroute) {
		x.holdsConfig = true
		x.countUser(1)
	}
}

func (x *exchange) releaseConfig() {
	if x.holdsConfig {
		x.holdsConfig = false
		x.countUser(-1)
	}
}

// releaseAtResponse is the filter of a route that may reroute, once it is clear that it will not.
func (x *exchange) releaseAtResponse(from source) source {
	x.releaseConfig()
	return from
}

func (x *exchange) countUser(n int64) {
	shards := &x.site.users.shards
	shards[uint32(x.shard)%uint32(len(shards))].Add(n)
}
