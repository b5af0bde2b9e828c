// Package status is what a running gateway says of itself: a report, the meter
// behind its figures, and the page that shows it.
package status

import (
	"time"

	"example.com/plateau/internal/gateway/canary"
	"example.com/plateau/internal/gateway/selfprotect"
)

// Version is that of a Report's JSON.
const Version = 1

// A Report is the reply to GET /status. Shares are of one, and rates are a second.
type Report struct {
	Version  int       `json:"version"`
	Time     time.Time `json:"time"`
	Build    string    `json:"build"`
	PID      int       `json:"pid"`
	Started  time.Time `json:"started"`
	Draining bool      `json:"draining"`
	Config   Config    `json:"config"`

	// WindowSeconds is how far back every Traffic looks.
	WindowSeconds   float64 `json:"window_seconds"`
	Traffic         Traffic `json:"traffic"`
	InFlight        int     `json:"in_flight"`
	ConnectionLimit int     `json:"connection_limit"`
	// ObserveSeconds is how much longer the gateway's own protection only observes.
	ObserveSeconds float64 `json:"observe_seconds"`
	// Shortages are what that protection has done in the last few seconds.
	Shortages []selfprotect.Shortage `json:"shortages"`

	Listeners []Listener `json:"listeners"`
	Routes    []Route    `json:"routes"`
	// RoutesLeftOut counts the quieter routes beyond those that were asked for.
	RoutesLeftOut int             `json:"routes_left_out"`
	Upstreams     []Upstream      `json:"upstreams"`
	Canaries      []canary.Status `json:"canaries"`
	// Certificates are those from ACME.
	Certificates []Certificate `json:"certificates,omitempty"`
}

// Config describes the config in force.
type Config struct {
	Hash   string    `json:"hash"`
	Loaded time.Time `json:"loaded"`
	// ReloadError is why the last reload failed, if it did.
	ReloadError string `json:"reload_error,omitempty"`
}

// Traffic describes the requests that ended lately.
type Traffic struct {
	// Rate is the sum of the four that follow.
	Rate float64 `json:"rate"`
	// OK is a whole reply with a status under 500.
	OK float64 `json:"ok"`
	// Refused is the client's fault: no route, no token, over a rate limit.
	Refused float64 `json:"refused"`
	// Shed is turned away by overload protection or a breaker.
	Shed float64 `json:"shed"`
	// Failed is the rest, clients that gave up included.
	Failed float64 `json:"failed"`
	// Causes has the rate of each way of not being ok.
	Causes map[string]float64 `json:"causes,omitempty"`
	// Latency and Stages are of ok requests, without time in a tunnel.
	Latency *Latency `json:"latency_ms,omitempty"`
	Stages  []Stage  `json:"stages,omitempty"`
	// Reuse is the share of forwarded requests that found a connection open.
	Reuse *float64 `json:"reuse,omitempty"`
}

// Latency is in milliseconds, to within 2%.
type Latency struct {
	P50 float64 `json:"p50"`
	P99 float64 `json:"p99"`
}

// A Stage is a part of the mean latency.
type Stage struct {
	Name string  `json:"name"`
	Mean float64 `json:"mean_ms"`
}

// A Listener is an address that clients connect to.
type Listener struct {
	Name        string `json:"name"`
	Address     string `json:"address"`
	TLS         bool   `json:"tls"`
	Connections int    `json:"connections"`
}

// A Certificate is a name that a listener orders from an authority.
type Certificate struct {
	Listener string `json:"listener"`
	Name     string `json:"name"`
	// Expires and Renews are zero until there is one.
	Expires time.Time `json:"expires,omitzero"`
	Renews  time.Time `json:"renews,omitzero"`
	// Error is that of the storage or of the last order, and Retries when the next is placed.
	Error   string    `json:"error,omitempty"`
	Retries time.Time `json:"retries,omitzero"`
}

// A Route with no name stands for the requests that matched none.
type Route struct {
	Name     string  `json:"name"`
	Upstream string  `json:"upstream,omitempty"`
	Traffic  Traffic `json:"traffic"`
}

// An Upstream is a service behind the gateway.
type Upstream struct {
	Name     string   `json:"name"`
	Traffic  Traffic  `json:"traffic"`
	Overload Overload `json:"overload"`
	// Breaker is its state, if there is one.
	Breaker string   `json:"breaker,omitempty"`
	Servers []Server `json:"servers"`
}

// Overload is what protects an upstream.
type Overload struct {
	// State is off, watching, suspected, holding or shedding.
	State string `json:"state"`
	// Reason names why requests are held or refused, and Why says it in words.
	Reason string `json:"reason,omitempty"`
	Why    string `json:"why,omitempty"`
	// Requests are the kinds that have had to wait, such as "GET /orders/{id}".
	Requests []string `json:"requests,omitempty"`
	// Limit is on requests in flight. Zero means none.
	Limit    int `json:"limit"`
	InFlight int `json:"in_flight"`
	Queued   int `json:"queued"`
	// Headroom is the unused share of the capacity, which only an overload reveals.
	Headroom *float64 `json:"headroom,omitempty"`
	// ObserveSeconds is how much longer an operator has it only observe.
	ObserveSeconds float64 `json:"observe_seconds"`
}

// A Server is one address of an upstream.
type Server struct {
	Address string `json:"address"`
	// Host is what the config calls it.
	Host string `json:"host"`
	// State is up, partly_ejected, failing, unhealthy, ejected or taken_out.
	State           string `json:"state"`
	InFlight        int    `json:"in_flight"`
	IdleConnections int    `json:"idle_connections"`
}

// A Rotation is the body of POST /take-out and POST /put-back.
type Rotation struct {
	Upstream string `json:"upstream"`
	Server   string `json:"server"`
}

// MaxObserve bounds an Observe, lest it be forgotten.
const MaxObserve = 24 * time.Hour

// An Observe is the body of POST /observe.
type Observe struct {
	// Upstream is empty for all, and for the gateway's own protection with them.
	Upstream string `json:"upstream"`
	// Seconds is how long nothing is shed. Zero ends that.
	Seconds float64 `json:"seconds"`
}
