package proxy

import (
	"sync"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/auth"
	"example.com/plateau/internal/gateway/canary"
	"example.com/plateau/internal/gateway/compress"
	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/observe/metrics"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/ratelimits"
	"example.com/plateau/internal/gateway/route"
	"example.com/plateau/internal/gateway/spool"
	"example.com/plateau/internal/gateway/upstream"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/transport"
)

// An exchange is one request on its way through the pipeline. Exchanges are
// reused, with the memory that they have grown.
type exchange struct {
	progress

	out transport.Request
	up  transport.Exchange
	// ownHead is the head of a response that the gateway makes itself.
	ownHead httpmsg.Response
	tried   []*upstream.Server
	// captures are those of routedPath, once a variable has needed one.
	captures    []attr.Capture
	caching     *caching // nil until a route with a cache needs it
	authRequest auth.Request
	// scratch holds the bytes of values that the gateway generates.
	scratch []byte
	line    []byte // of the access log, or the spans of a trace
	shard   metrics.Shard
	idText  [32]byte // of a request id that the gateway makes
}

// An account is the part of a request that lasts as long as its tunnel: what finish has
// yet to release and to report.
type account struct {
	record.Record
	protection
	// viaProxy says that the peer is a trusted proxy.
	viaProxy bool

	site   *site
	in     *front.Request
	client front.Client
	route  *liveRoute
	target *upstream.Target // nil unless the request is forwarded
	server *upstream.Server // nil between attempts
	side   canary.Ticket
	slots  ratelimits.Slots
	trace  trace
}

// progress is the part of an exchange that starts from zero for each request.
type progress struct {
	account
	admission
	rewriting
	rerouting
	cancellation cancellation

	match route.Match
	// routedPath is the path that found the route. It is nil until one is found.
	routedPath []byte
	deadline   mono.Time
	class      adaptive.ClassKey
	// preflight says that the request only asks whether a browser may call the route.
	preflight bool
	identity  *attr.Identity // nil unless the route needs one
	limits    ratelimits.Check
	body      *requestBody     // nil unless the body streams
	buffered  *spool.Body      // nil unless the body was read ahead
	report    upstream.Attempt // on the attempt under way
	call      *grpcCall        // nil unless the request is a gRPC call
	connAuth  *connAuth        // nil unless the attempt is on a private connection
	mirroring *mirroring       // nil unless the route has mirrors
	// answeredBy is the server whose response was fetched, or nil.
	answeredBy *upstream.Server
	// compression is nil unless the route compresses.
	compression *compress.Exchange
	// authenticatesConn says that the request has credentials that sign in a connection.
	authenticatesConn bool
	// admitted says that the request has passed the protections of its route.
	admitted bool
	// replaced is nil unless another response takes the place of the request's own.
	replaced *replacement
	// parent is nil unless this is the subrequest that fetches such a response.
	parent *exchange
	// holdsConfig says that the request counts among its config's users.
	holdsConfig bool
	// replying says that the final head has been handed to the client.
	replying bool
	// trailers are those of the upstream's response, once its body has ended.
	trailers httpmsg.Fields
	own      memorySource
}

// maxKeptScratch keeps one huge request from enlarging an exchange for good.
const maxKeptScratch = 16 << 10

var exchanges sync.Pool

func (s *site) begin(in *front.Request) *exchange {
	x, ok := exchanges.Get().(*exchange)
	if !ok {
		x = &exchange{shard: s.proxy.Requests.NextShard()}
	}
	x.site, x.in, x.client, x.route = s, in, in.Client, s.unrouted
	x.Listener, x.Protocol, x.Start, x.Now = s.listener.Name, in.Protocol, in.Start, in.Start
	return x
}

func (x *exchange) recycle() {
	if x.compression != nil {
		x.compression.Close()
	}
	if x.Cause == record.Panic || cap(x.scratch) > maxKeptScratch {
		return
	}
	x.progress = progress{}
	x.out.Body, x.out.Stream, x.out.FreshConn = nil, nil, false
	x.up.Reset()
	x.tried, x.scratch = x.tried[:0], x.scratch[:0]
	exchanges.Put(x)
}

// keep takes the result of appending to x.scratch, and returns what was appended.
// It stays valid for the request, even if the scratch moves later.
func (x *exchange) keep(extended []byte) []byte {
	value := extended[len(x.scratch):len(extended):len(extended)]
	x.scratch = extended
	return value
}
