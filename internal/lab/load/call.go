package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"google.golang.org/genproto/googleapis/rpc/code"

	"example.com/plateau/internal/lab/load/events"
	"example.com/plateau/internal/lab/load/rpc"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/sys/mono"
)

// A call is a gRPC request that names its method, and has JSON for a body.
type call struct {
	name   rpc.Name
	source string
	// mu guards the rest until the first run, since users are set up in parallel.
	mu     sync.Mutex
	method *rpc.Method // nil until the server has described it
	// encoded is nil if the body varies.
	encoded []byte
}

// prepareCall readies r if it is a call. Without a schema, worker.reflect does the rest.
func (r *request) prepareCall(schema *rpc.Schema, source string) (err error) {
	if r.Call == "" {
		return nil
	}
	c := &call{source: source}
	if c.name, err = rpc.ParseName(r.Call); err == nil && schema != nil {
		err = c.bind(schema, r.Body)
	}
	r.call, r.Path = c, target.Fixed([]byte(c.name.Path()))
	return c.locate(err)
}

func (c *call) locate(err error) error {
	if err != nil && c.source != "" {
		return fmt.Errorf("%s: %w", c.source, err)
	}
	return err
}

func (c *call) bind(schema *rpc.Schema, body target.Template) error {
	method, err := schema.Method(c.name)
	if err == nil {
		err = method.CheckFields(body.Sample())
	}
	if err == nil && !body.Varies() {
		c.encoded, err = method.Encode(nil, body.Sample())
	}
	if err == nil {
		c.method = method
	}
	return err
}

// encode replaces the JSON in m with the message that it stands for.
func (m *message) encode(c *call) (err error) {
	body := c.encoded
	if body == nil {
		m.encoded, err = c.method.Encode(m.encoded[:0], m.Body)
		body = m.encoded
	}
	m.setBody(body)
	return err
}

// reflectAll has the servers describe the calls that setup did not make. It asks as the first user.
func (g *Generator) reflectAll(ctx context.Context) error {
	var w *worker
	for i := range g.requests {
		if g.requests[i].call == nil {
			continue
		}
		if w == nil {
			r := g.newRun(ctx, Plan{Connections: 1})
			r.tallies = []*tally{nil}
			w = r.newWorker(0)
			defer w.retire()
			g.begin(&w.session, 0)
		}
		if err := w.reflect(&g.requests[i]); err != nil {
			return err
		}
	}
	return nil
}

// reflect asks the server to describe a call, if it is one and that is still needed.
func (w *worker) reflect(r *request) error {
	c := r.call
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.method != nil {
		return nil
	}
	schema, err := rpc.Reflect(func(path string, question []byte) ([]byte, error) { return w.ask(r, path, question) }, c.name.Service)
	if err != nil && !errors.Is(err, rpc.ErrNoService) {
		return c.locate(err)
	}
	if err == nil {
		err = c.bind(schema, r.Body)
	}
	if err != nil {
		return &UsageError{c.locate(err)}
	}
	return nil
}

// ask makes a call that is not measured, with the headers of r, which may be what lets it in.
func (w *worker) ask(r *request, path string, question []byte) ([]byte, error) {
	m, x := &w.message, &w.exchange
	m.compose(r, &w.session)
	m.Target, m.Deadline = []byte(path), mono.Now().After(w.run.timeout)
	m.setBody(rpc.Frame(nil, question))
	failed := func(cause Cause, err error) error {
		return fmt.Errorf("gRPC reflection at %v failed, as its calls %v; without it, give a descriptor set with --protoset", r.Origin, Failure{cause, 1, w.exampleOf(err)})
	}
	conn, err := w.line.reserve(w.run.ctx, r.host, m.Deadline)
	if err != nil {
		return nil, failed(causeOf(err), err)
	}
	x.Send(conn.Conn, &m.Request)
	defer func() { w.line.release(conn.connection, x.Close()) }()
	var body keptBody
	if err = receiveHead(x); err == nil {
		_, err = readBody(x, &body)
	}
	if err != nil {
		return nil, failed(causeOf(err), err)
	}
	// A proxy that has no route for reflection answers 404.
	switch cause, err := judgeCall(target.GRPC, x, nil); {
	case cause == grpcCause(code.Code_UNIMPLEMENTED) || x.Response.Status == 404:
		return nil, rpc.ErrUnimplemented
	case errors.Is(err, errNoGRPCStatus) && x.Response.Status != 200:
		return nil, failed(statusCause(x.Response.Status), nil)
	case cause != "":
		return nil, failed(cause, err)
	}
	var messages events.Reader
	messages.Reset(bytes.NewReader(body.sent), events.GRPC)
	answer, err := messages.Next()
	if err != nil {
		return nil, failed(CauseBadReply, err)
	}
	return answer, nil
}
