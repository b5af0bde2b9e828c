package scenario

import (
	"cmp"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load/target"
)

// maxRepeat bounds how often one step is repeated, and maxSteps all steps with their repeats.
const maxRepeat, maxSteps = 10_000, 100_000

// A Message is text for a WebSocket. A file may have it as YAML, which is sent as JSON.
type Message string

// splitCall returns the server and the method of a step's grpc, which is a method or a whole URL.
func splitCall(base, written string) (server, method string) {
	if strings.Contains(written, "://") {
		base = written
	}
	scheme, rest, _ := strings.Cut(base, "://")
	authority, path, _ := strings.Cut(rest, "/")
	if base == written {
		written = "/" + path
	}
	return scheme + "://" + authority, written
}

var httpScheme = regexp.MustCompile(`(?i)^(?:h2c|http(s?))://`)

func socketURL(url string) string { return httpScheme.ReplaceAllString(url, "ws$1://") }

func (s *Step) talks() bool { return s.Send != "" || s.Await != "" }

// message works out a step that sends or awaits a message on the socket that an earlier one opened.
func (c *compiler) message(a *Action, step *Step, node *yaml.Node) (err error) {
	switch {
	case c.socket == nil:
		return failAt(node, "no WebSocket is open here; open one in an earlier step, as in websocket: /chat")
	case step.Repeat > maxRepeat:
		return failAt(find(node, "repeat"), "repeat is at most %s", format.Count(maxRepeat))
	}
	entries, _ := entriesOf(node) // decoding has reported any error
	for _, e := range entries {
		switch e.key.Value {
		case "name", "send", "await", "repeat", "expect", "take", "think", "slo":
		default:
			return failAt(e.key, "a message has no %s; start another step with -", e.key.Value)
		}
	}
	a.Target = c.socket.Target
	t := &a.Target
	t.Body, t.Await, t.Scope, t.Source = []byte(step.Send), step.Await, c.scope(node), c.source(node)
	a.Name = cmp.Or(step.Name, c.socket.Name+" message")
	a.Request, err = t.Compile(c.tokens)
	return err
}

// checkKind refuses what a step of its kind would ignore.
func checkKind(a *Action, step *Step, node *yaml.Node) error {
	socket := a.Protocol == target.WebSocket
	switch {
	case socket && step.Expect.Status != nil:
		return failAt(find(node, "expect", "status"), "a WebSocket has no status to expect")
	case socket && !step.talks() && (len(a.Target.Body) > 0 || a.ReadsBody):
		return failAt(node, "this step only opens a WebSocket; send and check messages in the next, as in send: hello")
	case step.Repeat > 0 && !step.talks():
		return failAt(find(node, "repeat"), "only a step with send or await can be repeated")
	case a.Call != "" && (step.Form != nil || step.Query != nil):
		return failAt(node, "a gRPC call has no form or query; write its message under json")
	}
	return nil
}
