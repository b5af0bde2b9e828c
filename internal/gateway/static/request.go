package static

import (
	"math"
	"strings"
	"sync/atomic"

	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/variable"
)

// A Request asks for a file.
type Request struct {
	// Attrs is the request, and gives variables their values.
	Attrs attr.Request
	// Path is the path to look up, in the encoding of a URL.
	Path   []byte
	Router Router
	// Guard may be nil. If it is not, Fixed counts the segments at the start of Path that
	// the route decides, and not the client.
	Guard Guard
	Fixed int
	// Now is a past reading of the clock. SentBefore is one before which the client had sent
	// the request, or zero.
	Now, SentBefore mono.Time
}

// precedes reports whether the request was sent before the time of a stat. That stat is then
// as good as one of its own, so the requests of a batch share their system calls.
func (r *Request) precedes(statAt *atomic.Int64) bool {
	return r.SentBefore != 0 && r.SentBefore < mono.Time(statAt.Load())
}

// A Router answers questions about a folder's URLs.
type Router interface {
	// LacksSlash reports whether the client is to be redirected, so that relative links work.
	LacksSlash() bool
	// TakesIndex reports whether another route takes the request's path with index added.
	TakesIndex(index string) bool
}

// A Guard keeps a request from files that other routes protect.
type Guard interface {
	// AdmitsFile is given the Place of the root or of one of its Links, the file's name there,
	// and the number of segments at the name's start that the config decides. The client or a
	// link chose the rest.
	AdmitsFile(folder string, name []byte, fixed int) bool
}

// allFixed stands for the number of segments in a name that the client had no say in.
const allFixed = math.MaxInt

// FixedSegments counts the segments at the start of a path that its template decides.
// inPath is that number for {request.path}.
func FixedSegments(template variable.Template, inPath int) int {
	var start string
	if template[0].Kind == variable.Literal {
		start, template = template[0].Text, template[1:]
	}
	start, _, hasQuery := strings.Cut(start, "?")
	switch {
	case len(template) == 0 || hasQuery:
		return strings.Count(strings.TrimSuffix(start, "/"), "/")
	case template[0].Kind == variable.RequestPath:
		return strings.Count(strings.TrimSuffix(start, "/"), "/") + inPath
	}
	return max(strings.Count(start, "/")-1, 0)
}
