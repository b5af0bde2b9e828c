package proxy

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"strconv"
	"syscall"

	"example.com/plateau/internal/gateway/auth"
	"example.com/plateau/internal/gateway/cors"
	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/ratelimits"
	"example.com/plateau/internal/gateway/selfprotect"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/rate"
	"example.com/plateau/internal/transport"
)

// A problem is how a cause is reported to the client. Its texts are constants, so no
// address or name from behind the gateway can leak, and none needs escaping.
type problem struct {
	status int
	// proxyError is the error type of Proxy-Status (RFC 9209, section 2.3).
	proxyError string
	grpcStatus int
	detail     string
}

// gRPC's status codes.
const (
	grpcCancelled         = 1
	grpcDeadlineExceeded  = 4
	grpcPermissionDenied  = 7
	grpcResourceExhausted = 8
	grpcUnimplemented     = 12
	grpcInternal          = 13
	grpcUnavailable       = 14
	grpcUnauthenticated   = 16
)

var problems = [record.CauseCount]problem{
	record.ClientGone:          {400, "http_request_error", grpcCancelled, "the request ended before it was complete"},
	record.ClientTimeout:       {408, "http_request_error", grpcDeadlineExceeded, "the request arrived too slowly"},
	record.ClientDeadline:      {408, "http_response_timeout", grpcDeadlineExceeded, "the call's deadline has passed"},
	record.BadRequest:          {400, "http_request_error", grpcInternal, "the request is malformed"},
	record.HeadTooLarge:        {431, "http_request_error", grpcResourceExhausted, "the head is too large"},
	record.BodyTooLarge:        {413, "http_request_error", grpcResourceExhausted, "the body is larger than this route allows"},
	record.Misdirected:         {421, "http_request_denied", grpcUnavailable, "this connection was opened for another host"},
	record.NoRoute:             {404, "destination_not_found", grpcUnimplemented, "no route matches this host and path"},
	record.NoFile:              {404, "destination_not_found", grpcUnimplemented, "there is no file at this path"},
	record.NoIndex:             {403, "http_request_denied", grpcPermissionDenied, "this folder has no index"},
	record.UnreadableFile:      {403, "http_request_denied", grpcPermissionDenied, "the gateway may not read this path"},
	record.MethodNotAllowed:    {405, "http_request_error", grpcUnimplemented, "this path does not allow the method"},
	record.AmbiguousPath:       {400, "http_request_error", grpcInternal, "the path can be read in more than one way"},
	record.AddressDenied:       {403, "http_request_denied", grpcPermissionDenied, "this route is closed to your address"},
	record.CORSDenied:          {403, "http_request_denied", grpcPermissionDenied, "this route does not allow the request from another origin"},
	record.Unauthenticated:     {401, "http_request_denied", grpcUnauthenticated, "this route needs a valid token"},
	record.Forbidden:           {403, "http_request_denied", grpcPermissionDenied, "the token does not admit to this route"},
	record.AuthUnavailable:     {503, "proxy_internal_error", grpcUnavailable, "the token cannot be checked"},
	record.RateLimited:         {429, "http_request_denied", grpcResourceExhausted, "a rate limit has been reached"},
	record.ClientLimit:         {429, "http_request_denied", grpcResourceExhausted, "your address has too many connections or requests open"},
	record.GatewayOverloaded:   {503, "proxy_internal_response", grpcUnavailable, "the gateway is overloaded"},
	record.Evicted:             {503, "proxy_internal_response", grpcUnavailable, "the gateway ran short, and this request had stalled or its client held the most"},
	record.Shed:                {503, "connection_limit_reached", grpcUnavailable, "the service is overloaded"},
	record.BreakerOpen:         {503, "destination_unavailable", grpcUnavailable, "the service is failing, and is being given time to recover"},
	record.NoServer:            {503, "destination_unavailable", grpcUnavailable, "the service has no server to send the request to"},
	record.UpstreamUnreachable: {502, "destination_ip_unroutable", grpcUnavailable, "the service cannot be reached"},
	record.UpstreamTLS:         {502, "tls_protocol_error", grpcUnavailable, "no secure connection to the service could be made"},
	record.UpstreamTimeout:     {504, "http_response_timeout", grpcDeadlineExceeded, "the service did not answer in time"},
	record.UpstreamBroken:      {502, "connection_terminated", grpcUnavailable, "the service sent no valid reply"},
	record.Deadline:            {504, "http_response_timeout", grpcDeadlineExceeded, "the request took longer than this route allows"},
	record.RerouteLoop:         {500, "proxy_loop_detected", grpcInternal, "the request was routed again too many times"},
	record.FileError:           {500, "proxy_internal_error", grpcInternal, "a file cannot be read or written"},
	record.OutOfDescriptors:    {503, "connection_limit_reached", grpcUnavailable, "the gateway can open no more connections"},
	record.BufferFull:          {503, "proxy_internal_response", grpcUnavailable, "the gateway has no room to buffer the body"},
	record.Shutdown:            {503, "proxy_internal_response", grpcUnavailable, "the gateway is shutting down"},
	record.Panic:               {500, "proxy_internal_error", grpcInternal, "the gateway failed"},
}

var (
	proxyStatusName = []byte("Proxy-Status")
	retryAfterName  = []byte("Retry-After")
	allowName       = []byte("Allow")
	grpcStatusName  = []byte("grpc-status")
	grpcMessageName = []byte("grpc-message")
	problemJSON     = []byte("application/problem+json")
	grpcContentType = []byte("application/grpc")
)

func problemOf(cause record.Cause, err error) problem {
	p := problems[cause]
	switch err := err.(type) { //nolint:errorlint // these are never wrapped
	case nil, selfprotect.Reason, selfprotect.ClientLimit, *front.Eviction:
		return p
	case *auth.Refusal:
		p.status, p.detail = cmp.Or(err.ErrorStatus, err.Status), err.Error()
		return p
	case *ratelimits.Refusal:
		p.status = cmp.Or(err.Status, p.status)
		return p
	case cors.Refusal:
		p.detail = err.Error()
		return p
	}
	malformed, isMalformed := errors.AsType[*httpmsg.Error](err)
	switch fault := transport.AsError(err).Fault; {
	case fault == transport.Malformed:
		p.proxyError = "http_protocol_error"
	case fault == transport.ConnectTimeout:
		p.proxyError, p.grpcStatus = "connection_timeout", grpcUnavailable
	case cause == record.UpstreamUnreachable && errors.Is(err, syscall.ECONNREFUSED):
		p.proxyError = "connection_refused"
	case isMalformed:
		p.status, p.detail = malformed.Status, malformed.Reason
	}
	return p
}

// sendError lets the client know that its request failed, in whatever way is
// still open. Errors are ignored: the request has its cause already.
func (x *exchange) sendError() {
	p := problemOf(x.Cause, x.Err)
	if x.Cause == record.ClientGone {
		// One that cut its request short may have closed only its sending side.
		if !x.replying && errors.Is(x.Err, io.ErrUnexpectedEOF) {
			x.sendProblem(p)
			x.replying = false
		}
		if !x.replying {
			x.Status = record.StatusClientGone
		}
		if x.speaksGRPC() {
			x.GRPCStatus = record.GRPCCancelled
		}
		return
	}

	switch {
	case !x.replying:
		// A page that fails leaves it to its request to answer.
		if x.pageOwner() == nil && !x.sendPageFor(p) {
			x.sendProblem(p)
		}
	case x.speaksGRPC() && x.Status == http.StatusOK && x.Cause != record.ClientTimeout:
		var trailers httpmsg.Fields
		x.addGRPCStatus(&trailers, p)
		x.client.LimitWrites(0, x.site.listener.HeadTimeout)
		_ = x.client.End(trailers)
	case x.Cause != record.ClientTimeout:
		x.client.Break()
	}
}

// speaksGRPC reports whether the client expects a status in trailers. gRPC-Web
// carries its own inside the body.
func (x *exchange) speaksGRPC() bool {
	subtype, ok := bytes.CutPrefix(x.in.Fields.Get("Content-Type"), grpcContentType)
	return ok && (len(subtype) == 0 || subtype[0] != '-') && !x.isExtendedConnect() && x.in.Multiplexed()
}

func (x *exchange) addGRPCStatus(fields *httpmsg.Fields, p problem) {
	x.GRPCStatus = record.GRPCStatusOf(p.grpcStatus)
	fields.Add(grpcStatusName, x.keep(strconv.AppendInt(x.scratch, int64(p.grpcStatus), 10)))
	fields.Add(grpcMessageName, x.keep(append(x.scratch, p.detail...)))
}

func (x *exchange) sendProblem(p problem) {
	reason := x.Err
	x.send(x.fromGateway(x.problemResponse(p)))
	x.Err = reason      // a failed write must not replace it
	x.Status = p.status // gRPC was sent a 200, but metrics must count the refusal
}

func (x *exchange) problemResponse(p problem) (*httpmsg.Response, []byte) {
	refusal, refused := errors.AsType[*auth.Refusal](x.Err)
	if refused && refusal.Relayed && !x.speaksGRPC() {
		return x.relayRefusal(refusal)
	}
	head := x.newHead(p.status)
	status := append(append(x.scratch, "plateau; error="...), p.proxyError...)
	status = append(append(append(status, `; details="`...), x.Cause.String()...), '"')
	head.Fields.Add(proxyStatusName, x.keep(status))
	if x.Cause == record.MethodNotAllowed && x.match.Allow != "" {
		head.Fields.Add(allowName, x.keep(append(x.scratch, x.match.Allow...)))
	}
	if refused && !refusal.Relayed {
		head.Fields = append(head.Fields, refusal.Fields...)
	}
	if x.retryAfter > 0 {
		head.Fields.Add(retryAfterName, x.keep(strconv.AppendInt(x.scratch, rate.Seconds(x.retryAfter), 10)))
	}
	// After a request that was wrong in itself, the connection is not trusted.
	head.Close = x.Cause == record.BodyTooLarge || x.Cause == record.ClientTimeout || x.Cause == record.BadRequest

	if x.speaksGRPC() {
		head.Status, head.Length = http.StatusOK, httpmsg.NoLength
		head.Fields.Add(contentTypeName, grpcContentType)
		x.addGRPCStatus(&head.Fields, p)
		return head, nil
	}

	// A body would keep the request in memory for as long as the client grants no window.
	if x.in.Multiplexed() && p.status == http.StatusServiceUnavailable && x.site.proxy.Guard.Clients.MemoryTight() {
		return head, nil
	}

	b := append(x.scratch, `{"type":"about:blank","title":"`...)
	b = append(b, http.StatusText(p.status)...)
	b = strconv.AppendInt(append(b, `","status":`...), int64(p.status), 10)
	b = append(append(b, `,"detail":"`...), p.detail...)
	b = append(append(b, `","cause":"`...), x.Cause.String()...)
	head.Fields.Add(contentTypeName, problemJSON)
	return head, x.keep(append(b, "\"}\n"...))
}
