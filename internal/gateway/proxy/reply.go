package proxy

import (
	"cmp"
	"io"
	"time"

	"example.com/plateau/internal/format/httpdate"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/route"
	"example.com/plateau/internal/httpmsg"
)

var (
	contentTypeName = []byte("Content-Type")
	dateName        = []byte("Date")
	locationName    = []byte("Location")
)

// redirect answers for a route that sends clients elsewhere.
func (x *exchange) redirect() record.Cause {
	rest := -1
	if x.route.IsPrefix() {
		rest = x.match.Prefix
	}
	to, request := x.route.Redirect, x.attrs()
	filled, ok := route.AppendLocation(x.scratch, to, &request, rest)
	if !ok {
		return x.refuseValue()
	}
	location := x.keep(filled)
	head := x.newHead(to.Status)
	head.Fields.Add(locationName, location)
	return x.answer(head, nil)
}

// respond answers for a route with a fixed response.
func (x *exchange) respond() record.Cause {
	if x.route.Respond.Close {
		x.Status, x.replying = x.route.Respond.Status, true
		x.client.Break()
		return record.OK
	}
	head := x.newHead(x.route.Respond.Status)
	if len(x.route.body) > 0 {
		head.Fields.Add(contentTypeName, x.route.contentType)
	}
	if respond := x.route.Respond; respond.Template != nil {
		return x.answer(head, x.fill(respond.Template, respond.Syntax))
	}
	return x.answer(head, x.route.body)
}

func (x *exchange) answer(head *httpmsg.Response, body []byte) record.Cause {
	x.Enter(record.Reply)
	return x.send(x.fromGateway(head, body))
}

// newHead begins a response that the gateway makes itself.
func (x *exchange) newHead(status int) *httpmsg.Response {
	head := &x.ownHead
	*head = httpmsg.Response{Status: status, Head: httpmsg.Head{Fields: head.Fields[:0]}}
	head.Fields.Add(dateName, x.keep(httpdate.Append(x.scratch, time.Now())))
	return head
}

// A memorySource is a response that is wholly in memory.
type memorySource struct {
	head *httpmsg.Response
	body []byte
}

// fromGateway prepares to send one of the gateway's own responses. The route's
// deadline does not apply, since the response may report that it has passed.
func (x *exchange) fromGateway(head *httpmsg.Response, body []byte) source {
	if !httpmsg.StatusHasBody(head.Status) {
		head.Length, body = httpmsg.NoLength, nil
	} else if len(body) > 0 {
		head.Length = int64(len(body))
	}
	if x.in.IsHEAD() {
		body = nil
	}
	if len(body) > 0 {
		head.Framing = httpmsg.Sized
	}
	x.client.LimitWrites(0, cmp.Or(x.route.Timeouts.Idle, x.site.listener.HeadTimeout))
	x.own = memorySource{head, body}
	return &x.own
}

func (s *memorySource) Head() *httpmsg.Response { return s.head }
func (s *memorySource) Poll() ([]byte, error)   { return s.body, io.EOF }
func (s *memorySource) Next() ([]byte, error)   { return s.Poll() }
func (s *memorySource) End() httpmsg.Fields     { return nil }
