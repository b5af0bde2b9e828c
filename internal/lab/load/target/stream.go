package target

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"example.com/plateau/internal/lab/load/events"
)

const maxStreamDuration = time.Hour

// A Stream says to read a reply as events, and when to stop. The zero value reads it as one body.
type Stream struct {
	// Format is sse or lines. Empty means as the reply's Content-Type says.
	Format events.Format `yaml:"format,omitempty" json:"format,omitempty"`
	// The stream is left, as a success, after so many Events or after Duration. Zero turns either off.
	Events   int64         `yaml:"events,omitempty" json:"events,omitempty"`
	Duration time.Duration `yaml:"duration,omitempty" json:"duration_ns,omitempty"`
}

func (s Stream) check(protocol Protocol) error {
	switch {
	case s == Stream{}:
		return nil
	case protocol != PlainHTTP && protocol != GRPC:
		return errors.New("a WebSocket or a gRPC-Web reply cannot be read as a stream")
	case protocol == GRPC && s.Format != "":
		return errors.New("the events of a gRPC call are its messages; leave out the stream's format")
	case s.Format != "" && s.Format != events.SSE && s.Format != events.Lines:
		return fmt.Errorf("%.40q is not a stream's format; write sse or lines", s.Format)
	case s.Events < 0 || s.Duration < 0 || s.Duration > maxStreamDuration:
		return errors.New("a stream's events and duration must be above zero, and the duration at most 1h")
	}
	return nil
}

var startsJSON = regexp.MustCompile(`^\s*(\[|\{\s*")`)

// setProtocol settles what r speaks, and returns the media type by which values in its body are escaped.
func (t Target) setProtocol(r *Request, bodyType string) (string, error) {
	socket := r.Origin.WebSocket()
	switch {
	case t.Call != "" && (socket || len(t.Form) > 0 || r.Method != "" && r.Method != http.MethodPost):
		return "", errors.New("a gRPC call has a JSON body, an http or https URL, and no HTTP method of its own")
	case t.Call != "" && string(r.Path.Sample()) != "/":
		return "", errors.New("the URL of a gRPC call has no path or query, since the method is its path")
	case socket && (len(t.Form) > 0 || r.Method != "" && r.Method != http.MethodGet):
		return "", errors.New("a WebSocket takes no form and no method")
	case socket && len(t.Body) > events.MaxSize:
		return "", fmt.Errorf("a WebSocket message may be at most %d MiB", events.MaxSize>>20)
	case t.Await != "" && !socket:
		return "", errors.New("only a WebSocket can await a message; its URL starts with ws:// or wss://")
	case t.Call != "":
		r.Method, r.Protocol, r.Call, bodyType = http.MethodPost, GRPC, t.Call, "application/json"
		if r.Origin.Secure() {
			r.Origin.Scheme = "h2"
		} else {
			r.Origin.Scheme = "h2c"
		}
	case socket:
		if r.Method, r.Protocol = http.MethodGet, WebSocket; startsJSON.Match(t.Body) {
			bodyType = "application/json"
		}
	}
	r.Stream = t.Stream
	return bodyType, t.Stream.check(r.Protocol)
}
