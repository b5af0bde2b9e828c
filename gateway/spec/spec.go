// Package spec describes a gateway as Go values. It has only types: package
// gateway checks and runs them.
//
// The types mirror the config file, which is decoded into them. Each field's tag
// names its key, and docs/config.md gives the key's meaning and default.
//
//   - A zero value means the default. Where zero or false must be told from the
//     default, the field is a pointer, or takes [None].
//   - Sizes are in bytes. Shares and rates are text, such as "20%" and "100/s".
//   - Text is taken as it is: ${NAME} is expanded only in a config file.
//   - File names are relative to the working directory.
//   - A list that is empty but not nil is an error, so that an empty Allow never
//     admits everyone. Routes, servers, headers and named sections may be empty.
//
// Later versions add fields, so write literals with field names.
package spec

import (
	"strings"
	"time"
)

// None turns off a timeout or a size limit that can be turned off.
const None = -1

// A Spec is a gateway's whole configuration. It needs at least one listener.
type Spec struct {
	Version        string         `key:"version"`
	MaxConnections int            `key:"max_connections"`
	DrainDelay     time.Duration  `key:"drain_delay"`
	DrainTimeout   *time.Duration `key:"drain_timeout"`
	// RequestID is the name of the header that carries a request's id.
	RequestID      string          `key:"request_id"`
	AccessLog      *AccessLog      `key:"access_log"`
	SelfProtection SelfProtection  `key:"self_protection"`
	Buffers        Buffers         `key:"buffers"`
	Cache          CacheStore      `key:"cache" example:"keys like {memory: 1GiB} here, and cache: true on a route or in defaults"`
	DNS            DNS             `key:"dns"`
	Kubernetes     Kubernetes      `key:"kubernetes"`
	Redis          *Redis          `key:"redis" form:"secrets"`
	TokenCache     int64           `key:"token_cache" off:"none off"`
	DecisionCache  int64           `key:"decision_cache"`
	Tracing        *Tracing        `key:"tracing" off:"none off"`
	FlightRecorder *FlightRecorder `key:"flight_recorder" off:"none off"`

	Listeners []Listener `key:"listeners" item:"listener"`
	Admin     *Admin     `key:"admin" form:"secrets"`
	Upstreams []Upstream `key:"upstreams" item:"upstream" form:"named"`
	Auth      []Auth     `key:"auth" item:"auth" form:"named secrets"`
	Limits    []Limit    `key:"limits" item:"limit" form:"named"`
	Variables []Variable `key:"variables" item:"variable" form:"named"`
	Routes    []Route    `key:"routes" item:"route"`
	// Defaults fills in what a route leaves unset. It has no Name, Path, Canary, Exact, When,
	// Unless, Order or Internal.
	Defaults Route `key:"defaults" without:"name path canary exact"`
}

// SelfProtection is how the gateway sheds load when it is itself overloaded.
type SelfProtection struct {
	// Mode is "enforce", "observe" or "off".
	Mode                    string `key:"mode" form:"short"`
	MaxInFlight             int    `key:"max_in_flight"`
	MaxHeap                 int64  `key:"max_heap"`
	MaxRate                 string `key:"max_rate"`
	MaxGoroutines           int    `key:"max_goroutines"`
	MaxConnectionsPerClient int    `key:"max_connections_per_client"`
	MaxRequestsPerClient    int    `key:"max_requests_per_client"`
}

// DNS names the resolvers to use in place of the system's.
type DNS struct {
	Servers []string `key:"servers"`
}

// Redis is the store for shared rate limits and token lists.
type Redis struct {
	URL      []string      `key:"url" form:"short"`
	Username string        `key:"username"`
	Password string        `key:"password"`
	Timeout  time.Duration `key:"timeout"`
	Sentinel *Sentinel     `key:"sentinel" form:"secrets"`
	TLS      *ClientTLS    `key:"tls"`
}

// Sentinel says that the Redis URLs are those of sentinels.
type Sentinel struct {
	Master   string `key:"master" form:"short"`
	Username string `key:"username"`
	Password string `key:"password"`
}

// Tracing exports traces over OTLP.
type Tracing struct {
	// Protocol is "http" or "grpc".
	Protocol string     `key:"protocol"`
	TLS      *ClientTLS `key:"tls"`
	Sample   string     `key:"sample"`
	// Parents is "any" or "trusted_proxies".
	Parents    string `key:"parents"`
	Service    string `key:"service"`
	Headers    []Pair `key:"headers" form:"pairs"`
	Attributes []Pair `key:"attributes" form:"pairs expanded"`
	Endpoint   string `key:"endpoint" form:"short"`
}

// A Pair is one entry of a mapping, such as a header and its value.
type Pair struct {
	Name, Value string
}

// FlightRecorder saves an execution trace when a route breaches its objective.
type FlightRecorder struct {
	Dir     string        `key:"dir" form:"short"`
	MaxSize int64         `key:"max_size"`
	Every   time.Duration `key:"every"`
}

// A FieldError is one mistake in a Spec.
type FieldError struct {
	// Field is the way to it from the Spec, such as "Routes[2].Timeouts.Total".
	// It is empty for the Spec as a whole.
	Field string
	// Message says what is wrong and what to do, in the config file's keys.
	Message string
}

func (e FieldError) Error() string {
	if e.Field == "" {
		return e.Message
	}
	return e.Field + ": " + e.Message
}

// Errors are the mistakes in a Spec, or in one of its routes.
type Errors []FieldError

// Error returns one mistake a line.
func (e Errors) Error() string {
	lines := make([]string, len(e))
	for i, each := range e {
		lines[i] = each.Error()
	}
	return strings.Join(lines, "\n")
}
