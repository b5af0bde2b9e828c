package load

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/plateau/internal/lab/load/rpc"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/lab/scenario"
)

// DefaultTimeout is how long a request may take unless Options says otherwise.
const DefaultTimeout = 5 * time.Second

const (
	maxTimeout = time.Hour
	maxHosts   = 1000
)

// Options says what a Generator sends, and how it connects.
type Options struct {
	// Targets are sent in turn.
	Targets []target.Target
	// Scenario, unless nil, is sent in their place. The one target is then the base of its paths.
	Scenario *scenario.File
	// Schema describes gRPC calls. Nil means the scenario's, or else server reflection.
	Schema *rpc.Schema
	// AcceptEncoding goes with requests that have none of their own. Empty means none.
	AcceptEncoding string
	// Tokens fills {{token}}, or else the Authorization header. Nil means none.
	Tokens *target.Tokens
	// Expect is the statuses that are ok. Zero means 2xx.
	Expect Statuses
	// Timeout is how long after it was due a reply may end. Zero means 5 s.
	Timeout time.Duration
	// HTTP2 offers HTTP/2 to https URLs, and assumes it for http ones.
	HTTP2 bool
	// NoKeepAlive gives every request a new connection.
	NoKeepAlive bool
	// TLS configures https. Nil means the system's roots.
	TLS *tls.Config
	// NoResumption makes every TLS handshake a full one.
	NoResumption bool
	// Sources are local addresses to connect from, in turn. With none the
	// system chooses.
	Sources []netip.Addr
	// Lookup resolves a host name. Nil means the system's resolver.
	Lookup func(ctx context.Context, host string) ([]netip.Addr, error)
	// Observer, unless nil, is told when each run begins and ends.
	Observer Observer
}

// An Observer measures something else over just the time that a run's requests
// take. Idle connections are open at both calls, and so are the others at End.
type Observer interface {
	Begin()
	End()
}

// Check reports the first thing that is wrong with o. It opens no socket.
func (o Options) Check() error {
	_, err := o.compile()
	return err
}

// A UsageError is a mistake in what was asked for that Check cannot see, such as
// a gRPC method that the server does not have.
type UsageError struct{ Err error }

func (e *UsageError) Error() string { return e.Err.Error() }
func (e *UsageError) Unwrap() error { return e.Err }

// Statuses is a set of status codes. The zero value is 2xx.
type Statuses struct{ ranges []statusRange }

type statusRange struct {
	text      string
	low, high int
}

// ParseStatuses reads codes, classes and ranges: 200,3xx,400-404.
func ParseStatuses(text string) (Statuses, error) {
	var s Statuses
	for term := range strings.SplitSeq(strings.ToLower(text), ",") {
		term = strings.TrimSpace(term)
		from, to, isRange := strings.Cut(term, "-")
		if class, isClass := strings.CutSuffix(term, "xx"); isClass {
			from, to = class+"00", class+"99"
		} else if !isRange {
			to = from
		}
		low, lowErr := strconv.Atoi(from)
		high, highErr := strconv.Atoi(to)
		if lowErr != nil || highErr != nil || low < 200 || low > high || high > 999 {
			return Statuses{}, fmt.Errorf("%q is not a final status; write 200, 3xx or 400-404", term)
		}
		s.ranges = append(s.ranges, statusRange{term, low, high})
	}
	return s, nil
}

// Has reports whether status is in the set.
func (s Statuses) Has(status int) bool {
	if s.ranges == nil {
		return status/100 == 2
	}
	return slices.ContainsFunc(s.ranges, func(r statusRange) bool { return r.low <= status && status <= r.high })
}

// String returns text that ParseStatuses reads.
func (s Statuses) String() string {
	if s.ranges == nil {
		return "2xx"
	}
	terms := make([]string, len(s.ranges))
	for i, r := range s.ranges {
		terms[i] = r.text
	}
	return strings.Join(terms, ",")
}
