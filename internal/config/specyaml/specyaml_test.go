package specyaml_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/config/specyaml"
)

func TestTheFileMeansWhatTheSpecDoes(t *testing.T) {
	awkward := &spec.HeaderEdits{Set: []spec.Pair{
		{Name: "A", Value: ""}, {Name: "B", Value: "null"}, {Name: "C", Value: "${HOME} # x: y"}, {Name: "D", Value: "*a, 'b' \"c\""}, {Name: "E", Value: "{client.ip}"},
	}}
	s := &spec.Spec{
		Listeners: []spec.Listener{{Address: ":8080", Timeouts: spec.ListenerTimeouts{Idle: 90 * time.Second}}},
		Upstreams: []spec.Upstream{{Name: "app", Servers: []spec.Server{{URL: "http://a"}, {URL: "http://b", Weight: 2}}, Retries: &spec.Retries{Count: new(0)}}},
		Defaults:  spec.Route{MaxBody: 1 << 20, Buffer: &spec.Buffer{}},
		Routes: []spec.Route{
			{Path: []string{"/a/*", `~^/b{2}$`}, Upstream: "app", RequestHeaders: awkward, Buffer: &spec.Buffer{Off: true}},
			{Path: []string{"/c"}, Split: []spec.Share{{Upstream: "app", Weight: new(3)}}, RequestHeaders: awkward, MaxBody: spec.None},
			{Path: []string{"/d"}, Respond: &spec.Respond{Body: " two\nlines\n"}, When: []spec.Conditions{{{Variable: "query.a", Values: []string{"", "~x"}}}}},
		},
	}
	var all []any
	for i := range s.Routes {
		s.Routes[i].Host, s.Routes[i].Allow = []string{"*.example.com", "example.com"}, []string{"10.0.0.0/8"}
		all = append(all, &s.Routes[i])
	}
	text, err := specyaml.Marshal(s, specyaml.Layout{
		Comments: map[any][]string{s: {"top"}, all[2]: {"one\nroutes: []"}},
		Groups:   []specyaml.Group{{Name: "site", Sections: all}},
	})
	if err != nil {
		t.Fatal(err)
	}
	got, err := config.Parse("plateau.yaml", text)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	want, err := config.Build(s, config.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for i := range want.Routes {
		got.Routes[i].When, want.Routes[i].When = nil, nil // they hold compiled expressions
		if !reflect.DeepEqual(got.Routes[i], want.Routes[i]) {
			t.Errorf("route %d is %+v, and was %+v", i, got.Routes[i], want.Routes[i])
		}
	}
	for _, part := range []string{"# top\n", "idle: 90s", "max_body: 1MiB", "retries: 0", "<<: *site", "request_headers: *request-headers", `# one\nroutes`, "{query.a: ['', ~x]}"} {
		if !strings.Contains(string(text), part) {
			t.Errorf("there is no %q in\n%s", part, text)
		}
	}
}
