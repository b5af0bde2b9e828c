package spec

import "time"

// Cache has a route's responses stored and used again. It is laid over that of the
// defaults, field by field.
type Cache struct {
	// Off drops the cache of the defaults.
	Off bool
	// TTL is the lifetime of a success or a permanent redirect that states none. It takes None.
	TTL time.Duration `key:"ttl"`
	// TTLByStatus is the same for the statuses that it names, and comes before TTL.
	TTLByStatus []StatusTTL `key:"ttl_by_status" form:"pairs"`
	// StaleWhileRevalidate and StaleIfError are for responses without those directives. Each takes None.
	StaleWhileRevalidate time.Duration `key:"stale_while_revalidate"`
	StaleIfError         time.Duration `key:"stale_if_error"`
	// StaleStatuses are those that count as errors for StaleIfError, such as "5xx", or just "none".
	StaleStatuses []string `key:"stale_statuses"`
	// Key has variables whose values keep responses apart, such as "{header.X-Tenant}".
	Key string `key:"key"`
	// Bypass, Refresh and NoStore have variables such as "{cookie.session}", or just "none". Each
	// holds if a value is neither empty nor "0". Refresh uses no stored response, NoStore stores
	// none, and Bypass is both.
	Bypass  []string `key:"bypass"`
	Refresh []string `key:"refresh"`
	NoStore []string `key:"no_store"`
	// Ignore has any of "query", "cookie", "request_cache_control", "cache_control", "expires",
	// "x_accel_expires", "set_cookie" and "vary", or just "none".
	Ignore []string `key:"ignore"`
}

// A StatusTTL is the lifetime of the responses with a status.
type StatusTTL struct {
	// Status is one such as "404", a class such as "4xx", or "any".
	Status string
	// TTL is None for responses that are not to be stored.
	TTL time.Duration
}

// CacheStore bounds what the caches of all routes hold together.
type CacheStore struct {
	Memory int64 `key:"memory"`
	// Disk takes None.
	Disk      int64  `key:"disk" off:"none off"`
	Dir       string `key:"dir"`
	MaxObject int64  `key:"max_object"`
}
