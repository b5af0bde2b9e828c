package scenario

import (
	"cmp"
	"errors"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"sort"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/lab/result"
)

// A Program is a checked scenario, aimed at one base URL.
type Program struct {
	Setup []*Action
	Users int
	Flows []Sequence
	// Endpoints are the names of the flows' steps, in the order of the file.
	Endpoints []Endpoint
	// Actions are those of Setup and Flows together.
	Actions []*Action

	tables []*table
	// initial has a slot for each name, with the environment's values filled in.
	initial [][]byte
}

// A Sequence is a checked Flow.
type Sequence struct {
	Name string
	// Share is its part of all flows, and UpTo that with the shares of those before it.
	Share, UpTo float64
	Actions     []*Action
}

// An Endpoint is the steps of one name.
type Endpoint struct {
	Name string
	SLO  Setting
}

// A Setting is text for the caller to parse, with the file and line to name if it is wrong.
type Setting struct{ Text, Source string }

// An Action is a checked Step.
type Action struct {
	*target.Request
	// Target is what Request was made from.
	Target target.Target
	Name   string
	// Index is its place in Program.Actions, and Endpoint in Program.Endpoints. Setup has no endpoints.
	Index, Endpoint int
	Status          Setting
	// ReadsBody means that Session.Check needs the reply's body.
	ReadsBody bool

	think    Think
	searches []search
	takes    []taker
}

// Pause draws the time to think after a.
func (a *Action) Pause() time.Duration {
	if a.think.Max <= a.think.Min {
		return a.think.Min
	}
	return a.think.Min + rand.N(a.think.Max-a.think.Min)
}

// flow picks the flow of a number. Multiples of the golden ratio spread evenly
// over any stretch of numbers, and over every Nth, so that the mix holds in a
// short run, in each shard and for each row of data.
func (p *Program) flow(number int64) *Sequence {
	const goldenRatio = 0x9e3779b97f4a7c15 // its fraction, in 64 bits
	point := float64(uint64(number)*goldenRatio) / (1 << 64)
	return &p.Flows[sort.Search(len(p.Flows)-1, func(i int) bool { return point < p.Flows[i].UpTo })]
}

type compiler struct {
	*File
	base     target.Target
	encoding string
	tokens   bool

	program *Program
	slots   map[string]int
	// taken is the names that earlier steps have taken.
	taken   []string
	inSetup bool
	// length counts the steps so far, with their repeats.
	length int
	// socket is the last step of this flow to open a WebSocket, or nil.
	socket *Action
}

// Compile checks f and prepares it. Paths go under the URL of base, whose headers
// replace the scenario's but not a step's own. encoding and tokens are as for
// target.Target's Accepting and Compile.
func (f *File) Compile(base target.Target, encoding string, tokens bool) (*Program, error) {
	c := &compiler{File: f, base: base, encoding: encoding, tokens: tokens, program: &Program{Users: max(f.Users, 1)}, slots: map[string]int{}}
	if err := c.compile(); err != nil {
		return nil, f.locate(err)
	}
	return c.program, nil
}

func (c *compiler) compile() (err error) {
	p := c.program
	switch {
	case strings.ContainsAny(c.base.URL, "?#"):
		return errors.New("with a scenario the URL is the base of its paths, and has no query")
	case len(c.Flows) == 0:
		return failAt(c.root, "there are no flows; %s", adviceOnFlows)
	case c.Users > MaxUsers || c.Users > 0 && len(c.Setup) == 0:
		return failAt(find(c.root, "users"), "users says how often setup is run, so it needs setup, and is at most %s", format.Count(MaxUsers))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Data)) {
		if err := checkName(find(c.root, "data", name), name); err != nil {
			return err
		}
	}
	c.inSetup = true
	if p.Setup, err = c.steps(c.Setup, find(c.root, "setup")); err != nil {
		return err
	}
	c.inSetup = false
	if err := c.flows(); err != nil {
		return err
	}
	for _, t := range p.tables {
		if err := c.fill(t); err != nil {
			return err
		}
	}
	return nil
}

func (c *compiler) flows() error {
	var total, upTo float64
	for _, flow := range c.Flows {
		total += cmp.Or(flow.Weight, 1)
	}
	fromSetup := slices.Clip(c.taken)
	for i, node := range itemsOf(find(c.root, "flows")) {
		flow := c.Flows[i]
		if len(flow.Steps) == 0 {
			return failAt(node, "this flow has no steps; write steps: [{get: /}]")
		}
		c.taken = fromSetup
		actions, err := c.steps(flow.Steps, find(node, "steps"))
		if err != nil {
			return err
		}
		share := cmp.Or(flow.Weight, 1) / total
		upTo += share
		c.program.Flows = append(c.program.Flows, Sequence{cmp.Or(flow.Name, actions[0].Name), share, upTo, actions})
	}
	return nil
}

func (c *compiler) steps(steps []Step, list *yaml.Node) (actions []*Action, err error) {
	c.socket = nil
	for i := range steps {
		step, node := &steps[i], resolve(itemsOf(list)[i])
		a := &Action{Index: len(c.program.Actions), think: step.Think}
		a.Status = Setting{strings.Join(step.Expect.Status, ","), c.source(find(node, "expect", "status"))}
		if err = c.request(a, step, node); err == nil {
			err = c.checks(a, step, node)
		}
		if err == nil {
			err = checkKind(a, step, node)
		}
		if err == nil {
			err = c.endpoint(a, step, node)
		}
		if err != nil {
			return nil, err
		}
		if c.length += max(step.Repeat, 1); c.length > maxSteps {
			return nil, failAt(node, "a scenario may have at most %s steps, counting each repeat", format.Count(maxSteps))
		}
		if a.Protocol == target.WebSocket && !step.talks() {
			c.socket = a
		}
		actions = append(actions, slices.Repeat([]*Action{a}, max(step.Repeat, 1))...)
		c.program.Actions = append(c.program.Actions, a)
	}
	return actions, nil
}

// request works out what a step sends.
func (c *compiler) request(a *Action, step *Step, node *yaml.Node) (err error) {
	if step.talks() {
		return c.message(a, step, node)
	}
	t := target.Target{Header: fieldsOf(step.Headers), Stream: step.Stream, Scope: c.scope(node), Source: c.source(node)}
	var path string
	kinds := step.methods()
	kinds["GRPC"], kinds["WEBSOCKET"] = &step.GRPC, &step.WebSocket
	for method, written := range kinds {
		if *written != "" && path != "" {
			return failAt(node, "this step has two methods; start another step with -")
		} else if *written != "" {
			t.Method, path = method, *written
		}
	}
	path, _, _ = strings.Cut(path, "#") // it is not sent, and would take the query with it
	switch base := strings.TrimRight(strings.TrimSpace(c.base.URL), "/"); {
	case path == "":
		return failAt(node, "this step sends nothing; give it a method and a path, as in get: /items")
	case step.GRPC != "":
		t.URL, t.Call = splitCall(base, path)
	case path[0] == '/':
		t.URL = base + path
	case strings.HasPrefix(path, "{{"):
		t.URL, t.Link = base+"/"+path, true
	case strings.Contains(path, "://"):
		t.URL = path
	default:
		return failAt(find(node, strings.ToLower(t.Method)), "a path starts with /, and a whole URL with http:// or https://")
	}
	name, _, _ := strings.Cut(path, "?")
	a.Name = cmp.Or(step.Name, t.Method+" "+result.RedactURL(name))
	if step.GRPC != "" {
		t.Method = ""
	} else if step.WebSocket != "" {
		t.Method, t.URL = "", socketURL(t.URL)
	}
	if len(step.Query) > 0 && strings.Contains(path, "?") {
		t.URL += "&" + encodeForm(step.Query)
	} else if len(step.Query) > 0 {
		t.URL += "?" + encodeForm(step.Query)
	}
	switch bodies := slices.DeleteFunc([]string{string(step.JSON), encodeForm(step.Form), step.Body}, func(b string) bool { return b == "" }); {
	case len(bodies) > 1:
		return failAt(node, "a step has one body; keep one of json, form and body")
	case step.JSON != "":
		t.Body, t.BodyType = []byte(step.JSON), "application/json"
	case step.Form != nil:
		t.Body, t.BodyType = []byte(encodeForm(step.Form)), target.FormType
	default:
		t.Body = []byte(step.Body)
	}
	shared := target.Target{Header: c.base.Header}.WithDefaults(target.Target{Header: fieldsOf(c.Headers)})
	if t.BodyType != "" {
		shared.Header = slices.DeleteFunc(slices.Clone(shared.Header), func(f target.Field) bool { return strings.EqualFold(f.Name, "Content-Type") })
	}
	if c.inSetup {
		// A header that carries what the login takes cannot go with the login.
		shared.Header = slices.DeleteFunc(slices.Clone(shared.Header), func(f target.Field) bool {
			_, err := t.Scope.Parse(f.Value)
			return err != nil
		})
	}
	a.Target = t.WithDefaults(shared).Accepting(c.encoding)
	a.Request, err = a.Target.Compile(c.tokens)
	return err
}

func fieldsOf(headers map[string]string) (fields []target.Field) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		fields = append(fields, target.Field{Name: name, Value: strings.TrimSpace(headers[name])})
	}
	return fields
}

func encodeForm(form map[string]string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(form)) {
		pairs = append(pairs, target.EscapeAround(name, url.QueryEscape)+"="+target.EscapeAround(form[name], url.QueryEscape))
	}
	return strings.Join(pairs, "&")
}

// endpoint files a step under its name.
func (c *compiler) endpoint(a *Action, step *Step, node *yaml.Node) error {
	p, sloNode := c.program, find(node, "slo")
	if c.inSetup {
		if step.SLO != "" {
			return failAt(sloNode, "setup is not measured; remove slo, or move the step to a flow")
		}
		return nil
	}
	if a.Endpoint = slices.IndexFunc(p.Endpoints, func(e Endpoint) bool { return e.Name == a.Name }); a.Endpoint < 0 {
		a.Endpoint, p.Endpoints = len(p.Endpoints), append(p.Endpoints, Endpoint{Name: a.Name})
	}
	switch slo := &p.Endpoints[a.Endpoint].SLO; {
	case len(p.Endpoints) > MaxEndpoints:
		return failAt(node, "there may be at most %s endpoints; give like steps one name", format.Count(MaxEndpoints))
	case step.SLO == "" || step.SLO == slo.Text:
	case slo.Text != "":
		return failAt(sloNode, "%q has another objective at %s; keep one, or rename a step", a.Name, slo.Source)
	default:
		*slo = Setting{step.SLO, c.source(sloNode)}
	}
	return nil
}
