// Package config turns a spec.Spec into a checked Config. Build holds every default
// and every check. A config file is one way in: the yaml_ files decode it into a Spec,
// and note each field's line for messages. The package reads the files that a Spec
// names, and has no other effect.
//
// A Config is complete: defaults are filled in and references resolved. Nothing
// changes it afterwards, and it holds no running state.
package config

import (
	"crypto/tls"
	"crypto/x509"
	"net/netip"
	"slices"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/certs"
	"example.com/plateau/internal/variable"
)

// A Config is everything a gateway is told.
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
	// SelfProtection is how the gateway meets its own overload.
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

// An Address is a place to listen on or connect to, as package net spells it.
type Address struct {
	Network string // "tcp" or "unix"
	Address string // host:port, or the socket's file
}

// String returns the address as a config file spells it.
func (a Address) String() string {
	if a.Network == "unix" {
		return "unix:" + a.Address
	}
	return a.Address
}

// AccessLog is where a JSON line for each request goes.
type AccessLog struct {
	// File is appended to, and opened anew on reload and on SIGUSR1. Empty means standard output.
	File string
	// Fields are further keys of each line.
	Fields []LogField
}

// DNS overrides the system's resolver settings.
type DNS struct {
	// Servers are asked in place of those in resolv.conf.
	Servers []netip.AddrPort
}

// A Listener accepts clients.
type Listener struct {
	// Name defaults to the address as written, numbered if port 0 repeats it.
	Name    string
	Address Address
	// TLS is nil for plain connections.
	TLS *ListenerTLS

	HTTP2, HTTP3 bool
	// AltSvcPort is where clients are told to find HTTP/3. Zero means the bound port.
	AltSvcPort int
	KeepAlive  bool
	// RefuseMethods get 405 before any route is chosen.
	RefuseMethods []string
	// ProxyProtocol demands a PROXY header, of version 1 or 2, on every connection.
	ProxyProtocol bool
	// ReusePort lets other processes that ask the same listen on the address too.
	ReusePort bool
	// TrustedProxies are the peers whose forwarding headers are believed.
	TrustedProxies Ranges
	// AnyProxy takes whoever connects for a proxy, but nobody whom that one names.
	AnyProxy bool
	// TrustedHeaders are believed from those peers, beside X-Forwarded-For and
	// X-Forwarded-Proto, and are removed from all others.
	TrustedHeaders []string
	// ClientIPHeader ends in the client's address. If it is empty, X-Forwarded-For is followed through all trusted proxies.
	ClientIPHeader string

	// HeadTimeout bounds the arrival of a request's head, from its first byte
	// or, on a new connection, from the accept.
	HeadTimeout time.Duration
	// IdleTimeout bounds the wait between requests.
	IdleTimeout time.Duration
	MaxHeadSize int
	MaxFields   int
}

// ListenerTLS is the server's side of TLS.
type ListenerTLS struct {
	// Certificates are chosen by SNI. The first serves names that match none.
	Certificates []KeyPair
	// ACME is nil unless an authority issues further ones. Then Certificates may be empty.
	ACME *ACME
	// ClientCAs verify client certificates. Nil means none is asked for.
	ClientCAs *x509.CertPool
	// ClientCertOptional admits clients that show no certificate.
	ClientCertOptional bool
	// ClientCertUnverified also admits those whose certificate is invalid, as if they had none.
	ClientCertUnverified bool
	// RefuseMisdirected answers 421 where SNI and Host belong to different hosts of the Certificates.
	RefuseMisdirected bool
	// TicketKeysFile holds session ticket keys that replicas share. Empty means
	// keys of this process alone.
	TicketKeysFile         string
	MinVersion, MaxVersion uint16
	// CipherSuites and Curves are nil for the defaults of crypto/tls.
	CipherSuites []uint16
	Curves       []tls.CurveID

	HandshakeTimeout time.Duration
	// MaxHandshakes caps the handshakes that compute at once. Zero means half
	// of the processors, and at least one.
	MaxHandshakes int
}

// A KeyPair is a certificate chain and its key, as loaded when the config was read.
type KeyPair = certs.Pair

// An Upstream is a set of servers that do the same job.
type Upstream struct {
	Name    string
	Servers []Server
	// Discovered says that the name, and not the servers, tells which service this is.
	Discovered bool
	Balance    Balance
	Affinity
	TLS UpstreamTLS
	// FastCGI is nil unless the servers speak that.
	FastCGI *Scripts
	// HTTP2 offers HTTP/2 to https servers.
	HTTP2 bool
	// Retries hold for the routes that have none of their own.
	Retries Retries

	// ConnectTimeout bounds one connection attempt, with its TLS handshake.
	ConnectTimeout time.Duration
	// IdleTimeout is how long an unused connection stays in the pool.
	IdleTimeout time.Duration
	// KeepAlive is the silence after which a connection is probed, by TCP
	// keep-alive and by HTTP/2 pings. Zero means never.
	KeepAlive time.Duration
	// WarmConnections are opened to each address before any request needs them.
	WarmConnections int

	Resilience
}

// Balance is a way of choosing among servers.
type Balance uint8

// The ways of choosing. Both honour weights.
const (
	LeastLoaded Balance = iota // the less busy of two picked at random
	RoundRobin
)

// A Server is one entry of an upstream. A name stands for all its addresses.
type Server struct {
	// URL is the server as written, for messages.
	URL     string
	Scheme  Scheme
	Address Address // the port is always given
	// Authority is the Host header that names this server.
	Authority string
	Weight    int
	// Service is set for a kubernetes:// server, whose Address only tells it from others.
	Service Service
	// Backup gets requests only while no other server can take them.
	Backup bool
}

// A Scheme is the protocol that a server speaks.
type Scheme string

// The schemes.
const (
	HTTP  Scheme = "http"  // HTTP/1.1
	HTTPS Scheme = "https" // HTTP/2 or HTTP/1.1 over TLS, as negotiated
	H2C   Scheme = "h2c"   // HTTP/2 without TLS

	FastCGI Scheme = "fastcgi"
)

// UpstreamTLS is the client's side of TLS, for an upstream's https servers.
type UpstreamTLS struct {
	// RootCAs verify servers. Nil means the system's.
	RootCAs *x509.CertPool
	// ServerName is sent and verified in place of each server's own host.
	ServerName string
	// AltNames, if there are any, are verified in place of that name. One must match.
	AltNames []string
	// ClientCert is shown to servers that ask. Nil means none.
	ClientCert *KeyPair
	// Insecure skips verification.
	Insecure bool
}

// Config returns the settings without the client certificate, which each user renews
// in its own way.
func (t *UpstreamTLS) Config() *tls.Config {
	c := &tls.Config{RootCAs: t.RootCAs, ServerName: t.ServerName, InsecureSkipVerify: t.Insecure}
	if t.AltNames != nil {
		// crypto/tls cannot send one name and verify another. This runs for resumed sessions too.
		c.InsecureSkipVerify, c.VerifyConnection = true, func(state tls.ConnectionState) error {
			if err := certs.VerifyChain(state.PeerCertificates, t.RootCAs, x509.ExtKeyUsageServerAuth); err != nil {
				return err
			}
			return certs.VerifyAltNames(state.PeerCertificates[0], t.AltNames)
		}
	}
	return c
}

// Equal reports whether connections made with t will do for other. Either may be nil.
func (t *UpstreamTLS) Equal(other *UpstreamTLS) bool {
	if t == nil || other == nil {
		return t == other
	}
	return t.ServerName == other.ServerName && t.Insecure == other.Insecure && t.RootCAs.Equal(other.RootCAs) &&
		t.ClientCert.Equal(other.ClientCert) && slices.Equal(t.AltNames, other.AltNames)
}

// ServerHost as Route.UpstreamHost sends the chosen server's own authority.
const ServerHost = "{server}"

// Timeouts bound a routed request. Zero means no limit.
type Timeouts struct {
	// Total spans everything from the request's head to the reply's last byte.
	Total time.Duration
	// Attempt spans one attempt, from choosing its server to the reply's last byte.
	Attempt time.Duration
	// FirstByte runs from the end of the request to the reply's head.
	FirstByte time.Duration
	// Idle is the longest that a body may stall, in either direction.
	Idle time.Duration
	// Tunnel is the longest that an upgraded connection may be silent both ways.
	Tunnel time.Duration
	// CallFirstByte and CallIdle take the place of FirstByte and Idle while a gRPC call
	// waits. They have no default: a stream may be quiet for good, and a call has its own deadline.
	CallFirstByte, CallIdle time.Duration
}

// A Header is one field.
type Header struct {
	Name, Value string
}

// Ranges is a set of IP addresses, sorted so that equal sets compare equal.
type Ranges []netip.Prefix

// Contains reports whether addr, which must be unmapped, is in the set.
func (r Ranges) Contains(addr netip.Addr) bool {
	for _, prefix := range r {
		if prefix.Contains(addr) {
			return true
		}
	}
	return false
}
