// Package scenario describes what the users of an application do: weighted flows
// of steps. It reads and writes the file, and keeps a user's values and cookies
// from step to step. It opens no socket.
//
// Read gives a File, Compile makes a Program of it for one base URL, and a
// Session takes one user at a time through that program's flows.
package scenario

import (
	"fmt"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load/target"
)

// The limits of a scenario.
const (
	MaxEndpoints = 1000
	MaxUsers     = 100_000
	MaxFileSize  = 64 << 20
	MaxThink     = 10 * time.Minute
)

// A Scenario is a file as it is written. Text in a request, and in what a step
// expects of a body, may hold placeholders; target.Literal quotes text that must not.
type Scenario struct {
	Data map[string]Data `yaml:"data,omitempty"`
	// Protoset is a descriptor set for the gRPC calls, relative to the scenario. Empty means server reflection.
	Protoset string `yaml:"protoset,omitempty"`
	// Headers go with every step that has none of that name.
	Headers map[string]string `yaml:"headers,omitempty"`
	// Setup is run before the load, once for each of Users. Zero means one.
	Setup []Step `yaml:"setup,omitempty"`
	Users int    `yaml:"users,omitempty"`
	Flows []Flow `yaml:"flows"`
}

// Marshal returns the text that Read reads.
func (s *Scenario) Marshal() ([]byte, error) {
	return yaml.Dump(s, yaml.WithV4Defaults(), yaml.WithLineWidth(-1))
}

// Data is a table, of which each flow draws one row. One of its fields is set.
type Data struct {
	// File is a CSV file, relative to the scenario. A cell is {{NAME.COLUMN}}.
	File string
	// Rows are the same, written in the scenario.
	Rows []map[string]string
	// Values are a single column, which is {{NAME}}.
	Values []string
}

// MarshalYAML writes whichever field is set.
func (d Data) MarshalYAML() (any, error) {
	switch {
	case d.File != "":
		return d.File, nil
	case d.Rows != nil:
		return d.Rows, nil
	}
	return List(d.Values).node(), nil
}

// A Flow is what one user does, from the first step to the last or to one that fails.
type Flow struct {
	Name string `yaml:"name,omitempty"`
	// Weight is its share of the flows begun, beside the others'. Zero means 1.
	Weight float64 `yaml:"weight,omitempty"`
	Steps  []Step  `yaml:"steps"`
}

// A Step is one request.
type Step struct {
	// Name is the endpoint that it counts for. Empty means its method and path.
	Name string `yaml:"name,omitempty"`

	// One of these is a path under the base URL, or a whole URL. It says what kind of step this is.
	Get     string `yaml:"get,omitempty"`
	Head    string `yaml:"head,omitempty"`
	Post    string `yaml:"post,omitempty"`
	Put     string `yaml:"put,omitempty"`
	Patch   string `yaml:"patch,omitempty"`
	Delete  string `yaml:"delete,omitempty"`
	Options string `yaml:"options,omitempty"`
	// GRPC is a method, as in shop.Orders/Get, whose message is JSON or Body.
	GRPC string `yaml:"grpc,omitempty"`
	// WebSocket opens one, which lasts until the flow ends or opens another.
	WebSocket string `yaml:"websocket,omitempty"`

	// In place of those, Send is a message for the open WebSocket. Its reply is the
	// next message that holds Await. Either may be empty. Repeat does this so many times.
	Send   Message `yaml:"send,omitempty"`
	Await  string  `yaml:"await,omitempty"`
	Repeat int     `yaml:"repeat,omitempty"`

	Query   map[string]string `yaml:"query,omitempty"`
	Headers map[string]string `yaml:"headers,omitempty"`
	// At most one of these is the body.
	JSON JSON              `yaml:"json,omitempty"`
	Form map[string]string `yaml:"form,omitempty"`
	Body string            `yaml:"body,omitempty"`

	// Stream has the reply read as events.
	Stream target.Stream `yaml:"stream,omitempty"`
	Expect Expect        `yaml:"expect,omitempty"`
	// Take names values of the reply, for later steps.
	Take map[string]Take `yaml:"take,omitempty"`
	// Think is a pause after the reply.
	Think Think `yaml:"think,omitempty"`
	// SLO is the endpoint's objective, written as for --slo.
	SLO string `yaml:"slo,omitempty"`
}

// methods returns where a step keeps the path for each method.
func (s *Step) methods() map[string]*string {
	return map[string]*string{
		"GET": &s.Get, "HEAD": &s.Head, "POST": &s.Post, "PUT": &s.Put, "PATCH": &s.Patch, "DELETE": &s.Delete, "OPTIONS": &s.Options,
	}
}

// SetRequest gives a new step its method and path. It reports whether a step can have that method.
func (s *Step) SetRequest(method, path string) bool {
	field, ok := s.methods()[strings.ToUpper(method)]
	if ok {
		*field = path
	}
	return ok
}

// Expect is what a reply must be to count as ok.
type Expect struct {
	// Status has codes, classes and ranges. Empty means those of the run.
	Status List `yaml:"status,omitempty"`
	// The body holds all of Contains, and none of Lacks.
	Contains List `yaml:"contains,omitempty"`
	Lacks    List `yaml:"lacks,omitempty"`
}

// A Take finds a value in a reply, by one of JSON, Header and Cookie.
type Take struct {
	// JSON is a path into the body, as in items[0].id.
	JSON   string `yaml:"json,omitempty"`
	Header string `yaml:"header,omitempty"`
	Cookie string `yaml:"cookie,omitempty"`
	// Pattern narrows that, or else the body, to a regular expression's first group or whole match.
	Pattern string `yaml:"pattern,omitempty"`
}

// A List is texts. One alone needs no brackets.
type List []string

// MarshalYAML writes l on one line.
func (l List) MarshalYAML() (any, error) {
	if len(l) == 1 {
		return l[0], nil
	}
	return l.node(), nil
}

func (l List) node() *yaml.Node {
	node := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, text := range l {
		node.Content = append(node.Content, textNode(text))
	}
	return node
}

func textNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

// Think is a time drawn evenly from Min to Max, written 2s or 1s..3s.
type Think struct{ Min, Max time.Duration }

// MarshalYAML writes what parseThink reads.
func (t Think) MarshalYAML() (any, error) {
	if t.Max <= t.Min {
		return t.Min.String(), nil
	}
	return t.Min.String() + ".." + t.Max.String(), nil
}

func parseThink(text string) (Think, error) {
	from, to, isRange := strings.Cut(strings.ReplaceAll(text, " ", ""), "..")
	if !isRange {
		to = from
	}
	least, leastErr := format.ParseDuration(from)
	most, mostErr := format.ParseDuration(to)
	if leastErr != nil || mostErr != nil || least < 0 || least > most || most > MaxThink {
		return Think{}, fmt.Errorf("%.40q is not a think time; write 2s, or 1s..3s for a range, up to 10m", text)
	}
	return Think{least, most}, nil
}
