package config

import (
	"errors"
	"net/url"
	"os"
	"strings"
	"time"

	"example.com/plateau/gateway/spec"
)

// Telemetry is the settings of tracing and the flight recorder.
type Telemetry struct {
	// Tracing is nil when no traces are made.
	Tracing *Tracing
	// FlightRecorder is nil when a breached objective saves nothing.
	FlightRecorder *FlightRecorder
}

// Tracing says which requests are traced, and where their spans go.
type Tracing struct {
	// Endpoint is the collector's URL. Over gRPC it has no path.
	Endpoint string
	GRPC     bool
	Headers  []Header
	TLS      UpstreamTLS

	// Sample is the share of new traces that are recorded.
	Sample float64
	// TrustedParentsOnly starts a new trace for every peer but a trusted proxy.
	TrustedParentsOnly bool

	Service string
	// Attributes describe this gateway in every trace.
	Attributes []Attribute
}

// An Attribute is a fact about the gateway, such as its region.
type Attribute struct {
	Key, Value string
}

// A FlightRecorder keeps evidence of breached objectives.
type FlightRecorder struct {
	Dir string
	// Every is the least time from one recording to the next.
	Every time.Duration
	// MaxSize bounds the bytes of all recordings together.
	MaxSize int64
}

// RouteTelemetry is a route's part of Telemetry.
type RouteTelemetry struct {
	// Untraced routes make no spans, and leave trace headers alone.
	Untraced bool
	// TraceSample stands in for Tracing.Sample, unless it is nil.
	TraceSample  *float64
	ServerTiming bool
	// Objective is nil when the route has none.
	Objective *Objective
}

// An Objective is what a route should achieve.
type Objective struct {
	Terms []Term
}

// A Term allows a share of requests to be slow, or to fail.
type Term struct {
	Name string // "p99" or "errors"
	// Limit is the duration beyond which a request is slow. Zero means that the
	// term is about failures.
	Limit time.Duration
	Share float64
}

const (
	maxTracingEntries = 64 // of headers, and of attributes
	minRecordingsSize = 16 << 20
)

func (b *builder) tracing(s *spec.Tracing) *Tracing {
	if s == nil {
		return nil
	}
	t := &Tracing{
		GRPC:               b.oneOf(&s.Protocol, "http", "http", "grpc") == "grpc",
		TLS:                b.clientTLS(s.TLS),
		Sample:             parse(b, &s.Sample, 1, parseSample),
		TrustedParentsOnly: b.oneOf(&s.Parents, "any", "any", "trusted_proxies") != "any",
		Service:            parse(b, &s.Service, "plateau", parseName),
	}
	for _, h := range b.tracingEntries(&s.Headers) {
		b.headerName(&h.Name)
		t.Headers = append(t.Headers, Header{h.Name, b.headerValue(h.Name, &h.Value, "")})
	}
	for _, a := range b.tracingEntries(&s.Attributes) {
		key, _ := parseItem(b, &a.Name, parseName)
		value, _ := parseItem(b, &a.Value, parseName)
		t.Attributes = append(t.Attributes, Attribute{key, value})
	}
	b.at(s).require(&s.Endpoint, "name the collector, such as endpoint: http://127.0.0.1:4318")
	if isNone(s.Endpoint) { // so that the environment can decide: ${COLLECTOR:-none}
		return nil
	}
	if b.at(&s.Endpoint).usable() {
		t.Endpoint = checkEndpoint(b.at(&s.Endpoint), s.Endpoint, t.GRPC)
	}
	if s.TLS != nil && strings.HasPrefix(t.Endpoint, "http://") {
		b.at(s.TLS).fail("tls is set, but traffic would not be encrypted; start the endpoint with https://, or remove tls (see CHANGELOG.md)")
	}
	return t
}

func (b *builder) tracingEntries(list *[]spec.Pair) []*spec.Pair {
	if len(*list) > maxTracingEntries {
		b.at(list).fail("there are %d %s; the limit is %d", len(*list), b.at(list).key(), maxTracingEntries)
		return nil
	}
	return pointers(*list)
}

// checkEndpoint keeps the URL, which may hold a secret, out of its messages.
func checkEndpoint(at field, text string, grpc bool) string {
	u, err := url.Parse(text)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		at.fail("endpoint is not a collector's URL; write it like http://127.0.0.1:4318")
		return ""
	}
	hasPath := strings.Trim(u.Path, "/") != ""
	switch {
	case u.User != nil || u.RawQuery != "":
		at.fail("endpoint has a login or a query; put credentials under headers")
	case grpc && hasPath:
		at.fail("endpoint has a path, which gRPC does not take; remove it")
	case grpc && u.Port() == "4318":
		at.warn("port 4318 is usually OTLP over HTTP; use 4317, or protocol: http")
	case !grpc && u.Port() == "4317":
		at.warn("port 4317 is usually OTLP over gRPC; use 4318, or protocol: grpc")
	}
	if grpc {
		u.Path = ""
	} else if !hasPath {
		u.Path = "/v1/traces"
	}
	u.Fragment = ""
	return u.String()
}

// parseSample is parseShare, with zero.
func parseSample(text string) (float64, error) {
	if text == "0%" {
		return 0, nil
	}
	share, err := parseShare(text)
	if err != nil {
		return 0, errors.New("is not a percentage from 0% to 100%; write it like 1%")
	}
	return share, nil
}

func (b *builder) flightRecorder(s *spec.FlightRecorder) *FlightRecorder {
	if s == nil {
		return nil
	}
	at, dir, size := b.at(s), b.at(&s.Dir), b.at(&s.MaxSize)
	r := &FlightRecorder{Dir: b.file(&s.Dir), Every: b.timeout(&s.Every, 10*time.Minute), MaxSize: b.size(&s.MaxSize, 256<<20)}
	at.require(&s.Dir, "name a folder for the recordings")
	if _, err := parseBool(at.origin().text); err == nil {
		at.fail("flight_recorder %s names no folder; name one for the recordings, or write none", quote(s.Dir))
	}
	if info, err := os.Stat(r.Dir); err == nil && !info.IsDir() {
		dir.fail("%v is a file; name a folder", dir)
	}
	if r.MaxSize < minRecordingsSize {
		size.fail("%v is too small for one recording; give at least %dMiB", size, minRecordingsSize>>20)
	}
	return r
}

// routeTelemetry replaces the parts of r that s sets.
func (b *builder) routeTelemetry(s *spec.Route, r RouteTelemetry) RouteTelemetry {
	if isNone(s.Tracing) {
		r.Untraced = true
	} else if sample, ok := tryParse(b, &s.Tracing, parseSample); ok {
		r.Untraced, r.TraceSample = false, &sample
	}
	r.ServerTiming = orDefault(s.ServerTiming, r.ServerTiming)
	if s.Objective != nil {
		r.Objective = b.objective(s.Objective)
	}
	return r
}

func (b *builder) objective(s *spec.Objective) *Objective {
	if s.Off {
		return nil
	}
	o := new(Objective)
	latency := func(name string, d *time.Duration, share float64) {
		if limit := b.timeout(d, 0); limit > 0 {
			o.Terms = append(o.Terms, Term{name, limit, share})
		}
	}
	latency("p50", &s.P50, 0.5)
	latency("p90", &s.P90, 0.1)
	latency("p95", &s.P95, 0.05)
	latency("p99", &s.P99, 0.01)
	latency("p999", &s.P999, 0.001)
	if share, ok := tryParse(b, &s.Errors, parseSample); ok {
		o.Terms = append(o.Terms, Term{Name: "errors", Share: share})
	}
	if b.at(s).lacks(&s.P50, &s.P90, &s.P95, &s.P99, &s.P999, &s.Errors) {
		b.at(s).fail("objective is empty; write it like {p99: 100ms, errors: 1%%}")
	}
	return o
}
