package load

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/lab/scenario"
)

// A workload is Options, checked and ready to send.
type workload struct {
	// requests are the targets, or all of the program's actions.
	requests []request
	// program and endpoints, which have no figures yet, are nil without a scenario.
	program   *scenario.Program
	endpoints []Endpoint
	// paths is as in Setup.
	paths string
}

// A request is a target with the host that it goes to, and the statuses that are ok.
type request struct {
	*target.Request
	host   *host
	expect Statuses
	action *scenario.Action // nil without a scenario
	call   *call            // nil unless it names a gRPC method
}

func (r *request) isStream() bool {
	return r.Stream != target.Stream{} || r.call != nil && r.call.method.Streams()
}

func (r *request) opensSocket() bool { return r.Body.Empty() && r.Await.Empty() }

func (r *request) readsBody() bool {
	return r.Protocol == target.GRPCWeb || r.Protocol == target.GRPCWebText || r.action != nil && r.action.ReadsBody
}

func (o Options) compile() (w workload, err error) {
	switch {
	case len(o.Targets) == 0:
		return w, errors.New("there is nothing to send: give a URL")
	case o.Timeout < 0 || o.Timeout > maxTimeout:
		return w, errors.New("the timeout must be above zero and at most 1h")
	}
	for _, t := range o.Targets {
		compiled, err := t.Accepting(o.AcceptEncoding).Compile(o.Tokens != nil)
		if err != nil {
			return w, err
		}
		if compiled.Protocol == target.WebSocket && len(o.Targets) > 1 {
			return w, errors.New("a WebSocket cannot be one of several targets; write a scenario")
		}
		r := request{Request: compiled, expect: o.Expect}
		if err := r.prepareCall(o.Schema, t.Source); err != nil {
			return w, err
		}
		w.requests = append(w.requests, r)
	}
	if o.Scenario != nil {
		if w, err = o.compileScenario(); err != nil {
			return w, err
		}
	}
	origins := map[target.Origin]bool{}
	for _, r := range w.requests {
		origins[r.Origin], r.Close = true, r.Close || o.NoKeepAlive
	}
	if len(origins) > maxHosts {
		return w, fmt.Errorf("the targets may name at most %s hosts", format.Count(maxHosts))
	}
	if len(w.requests) > 1 {
		w.paths = digestOfPaths(w.requests)
	}
	return w, nil
}

// digestOfPaths is the same for the same endpoints, whatever their order, ids and queries.
func digestOfPaths(requests []request) string {
	names := map[string]bool{}
	for _, r := range requests {
		path, _, _ := bytes.Cut(r.Path.Sample(), []byte("?"))
		names[adaptive.ClassName(r.Method, string(path))] = true
	}
	return fmt.Sprintf("%.4x", sha256.Sum256(fmt.Appendf(nil, "%q", slices.Sorted(maps.Keys(names)))))
}

func (o Options) compileScenario() (w workload, err error) {
	if w.program, err = o.Scenario.Compile(o.Targets[0], o.AcceptEncoding, o.Tokens != nil); err != nil {
		return w, err
	}
	for _, action := range w.program.Actions {
		r := request{Request: action.Request, expect: o.Expect, action: action}
		if err := r.prepareCall(cmp.Or(o.Schema, o.Scenario.Schema), action.Target.Source); err != nil {
			return w, err
		}
		if status := action.Status; status.Text != "" {
			if r.expect, err = ParseStatuses(status.Text); err != nil {
				return w, fmt.Errorf("%s: %w", status.Source, err)
			}
		}
		w.requests = append(w.requests, r)
	}
	for _, e := range w.program.Endpoints {
		endpoint := Endpoint{Name: e.Name}
		if err := endpoint.Objective.UnmarshalText([]byte(e.SLO.Text)); err != nil {
			return w, fmt.Errorf("%s: %w", e.SLO.Source, err)
		}
		w.endpoints = append(w.endpoints, endpoint)
	}
	return w, nil
}

// Setup describes what g sends, as far as it is safe to share.
func (g *Generator) Setup() Setup {
	url, headers := g.options.Targets[0].Redacted()
	s := Setup{
		Method: g.requests[0].Method, URL: url, Headers: headers, Targets: len(g.requests), Paths: g.paths,
		AcceptEncoding: g.options.AcceptEncoding, Expect: g.options.Expect.String(), Timeout: g.timeout,
		HTTP2: g.hosts[0].offersHTTP2(), NoKeepAlive: g.options.NoKeepAlive,
		Insecure: g.options.TLS != nil && g.options.TLS.InsecureSkipVerify,
	}
	if g.program == nil {
		s.Stream = g.requests[0].Stream
		return s
	}
	first := g.program.Flows[0].Actions[0]
	s.URL, _ = first.Target.Redacted()
	s.Method, s.Targets, s.Scenario = first.Method, len(g.endpoints), filepath.Base(g.options.Scenario.Path)
	for _, flow := range g.program.Flows {
		described := FlowSetup{Name: flow.Name, Share: flow.Share}
		for _, action := range slices.Compact(slices.Clone(flow.Actions)) { // a repeated step is named once
			described.Steps = append(described.Steps, action.Name)
		}
		s.Flows = append(s.Flows, described)
	}
	return s
}
