// Package config turns a spec.Spec into a checked Config. Build holds every default
// and every check. A config file is one way in: the yaml_ files decode it into a Spec,
// and note each field's line for messages. The package reads the files that a Spec
// names, and has no other effect.
//
// A Config is complete: defaults are filled in and references resolved. Nothing
// changes it afterwards, and it holds no running state.
package config

import (
	"net/netip"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

// A Config is a gateway's whole configuration.
type Config struct {
	Listeners []*Listener
	Upstreams []*Upstream // in the file's order
	Auths     []*Auth     // in the file's order
	Limits    []*Limit    // in the file's order
	Routes    []*Route    // in the file's order

	// ErrorPages are for the requests that find no route.
	ErrorPages ErrorPages
	// Variables are the lookup tables.
	Variables variable.Tables
	// Redis is nil when nothing is shared with other gateways.
	Redis *Redis
	// TokenCache bounds the memory of verified tokens, in bytes. Zero keeps none.
	TokenCache int64
	// DecisionCache bounds the memory of auth services' decisions and of checked passwords.
	DecisionCache int64
	// Admin is nil when there is no admin listener.
	Admin *Admin
	// AccessLog is nil when requests are not logged.
	AccessLog *AccessLog
	// RequestID names the header that carries a request's id. Empty means no ids.
	RequestID string
	// MaxConnections caps client connections over all listeners. Zero means a
	// cap derived from the descriptor limit.
	MaxConnections int
	// DrainDelay is how long listeners stay open at shutdown after readiness has failed.
	DrainDelay time.Duration
	// DrainTimeout is how long requests may then take to finish.
	DrainTimeout time.Duration
	// Buffers bound the bodies that routes hold.
	Buffers Buffers
	// CacheStore bounds the responses that routes store.
	CacheStore CacheStore
	// DNS configures how upstream names are resolved.
	DNS DNS
	// Kubernetes configures how the pods of Services are found.
	Kubernetes Kubernetes
	// SelfProtection sheds load when the gateway itself is overloaded.
	SelfProtection SelfProtection
	Telemetry

	// SecretFiles hold passwords, tokens and private keys. The config's own file is one.
	SecretFiles []string
	// Hash tells one file's text from another's. It is empty if there is no file.
	Hash string
	// Warnings name what is suspect but not fatal, each with its line or field.
	Warnings []string
	// Rejected holds the mistakes of the routes that failed alone, by their index in the
	// Spec. Such a route answers 500, so that its requests do not reach a less protected
	// one. It is left out if it has no valid match, or an earlier route has one of them.
	Rejected map[int]spec.Errors
}

// DNS overrides the system's resolver settings.
type DNS struct {
	// Servers are asked in place of those in resolv.conf.
	Servers []netip.AddrPort
}
