package config

import (
	"cmp"
	"errors"
	"net/netip"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"example.com/plateau/gateway/spec"
)

// Limits on a config. docs/config.md states them all.
const (
	maxFileSize  = 32 << 20
	maxListeners = 1000
	maxKeyPairs  = 10_000
	maxRoutes    = 100_000
	maxMatches   = 1_000_000 // listeners × hosts × methods, summed over the routes
	maxProblems  = 200       // reported at once
)

const defaultDrainTimeout = 30 * time.Second

// Options change how a Spec is built.
type Options struct {
	// IsolateRoutes lets a route with a mistake fail alone: see Config.Rejected.
	IsolateRoutes bool
	// Memo, if it is not nil, saves the work for what the last Spec had too.
	Memo *Memo
}

// Build checks a Spec, and fills in its defaults. An error is a spec.Errors with every
// mistake. The Config shares no memory with s.
func Build(s *spec.Spec, options Options) (*Config, error) {
	b := &builder{Options: options, spec: cmp.Or(s, new(spec.Spec))}
	if b.Memo != nil {
		b.Memo.begin(b.spec)
		defer b.Memo.end()
		b.defined = make(map[any]bool, len(b.spec.Upstreams))
	}
	return b.build()
}

// A builder is the state of building one Spec.
type builder struct {
	Options
	spec *spec.Spec
	// fileName and origins are set if the Spec was decoded from a file.
	fileName string
	origins  map[any]origin
	strict   bool // a certificate outside its dates is an error

	route            int // the index of the route being built, or -1
	upstreamAt       int // the same for an upstream
	errors, warnings problems
	rejected         map[int]spec.Errors
	keyPairs         int // loaded so far
	acmeFields       map[*ACME]field
	secretFiles      []string
	routing
	variables
	tracking
}

func (b *builder) fromFile() bool { return b.origins != nil }

func (b *builder) build() (*Config, error) {
	s := b.spec
	b.route, b.upstreamAt, b.rejected = -1, -1, map[int]spec.Errors{}
	b.acmeFields = map[*ACME]field{}
	b.secret(b.fileName)
	b.oneOf(&s.Version, "1", "1")
	c := &Config{
		MaxConnections: b.integer(&s.MaxConnections, 0, 1, 100_000_000),
		DrainDelay:     b.optionalTimeout(&s.DrainDelay, 0),
		DrainTimeout:   defaultDrainTimeout,
		RequestID:      parse(b, &s.RequestID, "", parseRequestID),
		Variables:      b.variableTables(s.Variables),
		AccessLog:      b.accessLog(s.AccessLog),
		SelfProtection: b.selfProtection(&s.SelfProtection),
		Buffers:        b.buffers(&s.Buffers),
		CacheStore:     b.cacheStore(&s.Cache),
		DNS:            DNS{parseEach(b, &s.DNS.Servers, parseDNSServer)},
		Kubernetes:     b.kubernetes(&s.Kubernetes),
		Redis:          b.redis(s.Redis),
		TokenCache:     b.tokenCache(&s.TokenCache),
		DecisionCache:  b.decisionCacheSize(&s.DecisionCache),
		Telemetry:      Telemetry{b.tracing(s.Tracing), b.flightRecorder(s.FlightRecorder)},
	}
	if s.DrainTimeout != nil {
		c.DrainTimeout = b.optionalTimeout(s.DrainTimeout, 0)
	}
	var sockets sockets
	c.Listeners = b.listeners(&s.Listeners, &sockets)
	c.Admin = b.admin(s.Admin, &sockets)
	c.Upstreams = b.upstreams(s.Upstreams)
	c.Auths = b.auths(s.Auth, c)
	c.Limits = b.limits(s.Limits, c.Redis)
	c.Routes = b.routes(c)
	b.completeACME(c)
	b.checkCacheDir(c)
	b.at(s).require(&s.Listeners, `add one, such as listeners: [{address: ":8080"}]`)
	if b.fromFile() { // a program may have none yet
		b.at(s).require(&s.Routes, "add one, such as routes: [{path: /, upstream: NAME}]")
	}

	if len(b.errors.list) > 0 {
		return nil, b.errors.report(b.fileName)
	}
	for _, warning := range b.warnings.report(b.fileName) {
		c.Warnings = append(c.Warnings, warning.Error())
	}
	c.Rejected, c.SecretFiles = b.rejected, b.secretFiles
	return c, nil
}

// parseFile resolves a file name against the config's folder.
func (b *builder) parseFile(name string) (string, error) {
	b.volatile++
	switch {
	case name == "":
		return "", errors.New("is empty; name a file")
	case strings.ContainsFunc(name, unicode.IsControl):
		return "", errors.New("has a line break or control character; name a file, and do not paste its content")
	case filepath.IsAbs(name):
		return name, nil
	}
	return filepath.Join(filepath.Dir(b.fileName), name), nil
}

// secret notes that no route may serve a file, and returns its name, which may be empty.
func (b *builder) secret(file string) string {
	if file != "" {
		b.secretFiles = append(b.secretFiles, file)
	}
	return file
}

func parseRequestID(text string) (string, error) {
	if on, err := parseBool(text); err != nil {
		return parseEditableHeader(text)
	} else if on {
		return "X-Request-Id", nil
	}
	return "", nil
}

func parseDNSServer(text string) (netip.AddrPort, error) {
	if addr, err := netip.ParseAddr(text); err == nil && isIP(text) {
		return netip.AddrPortFrom(addr, 53), nil
	}
	server, err := netip.ParseAddrPort(text)
	if err != nil || server.Port() == 0 {
		return server, errors.New("is not an IP address; write it like 10.0.0.2 or 10.0.0.2:53")
	}
	return server, nil
}
