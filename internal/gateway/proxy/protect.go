package proxy

import (
	"errors"
	"time"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/selfprotect"
	"example.com/plateau/internal/sys/mono"
)

// A protection is what a request holds of the gateway's own limits.
type protection struct {
	// guarded says that it counts as in flight, and counted that it counts towards
	// max_requests_per_client.
	guarded, counted bool
	// clientLeft says that the response came after its client had left.
	clientLeft bool
}

// protect sheds what the gateway itself has no room for.
func (x *exchange) protect() record.Cause {
	g := x.site.proxy.Guard
	x.class = adaptive.ClassOf(x.route.id, x.Method, x.Path)
	if x.in.Kind = x.class.Path; x.viaProxy {
		x.in.SetClient(x.Client)
	}
	if x.in.Excess() {
		return x.refuse(record.ClientLimit, selfprotect.ClientConnections)
	}
	if g.CountsRequests() {
		var allowed bool
		if x.counted, allowed = g.AddRequest(x.Client); !allowed {
			return x.refuse(record.ClientLimit, selfprotect.ClientRequests)
		}
	}
	if x.in.Waiting() {
		if cause := x.awaitConnectionSlot(); cause != record.OK {
			return cause
		}
	}
	if x.in.Evicted() != nil {
		return record.Evicted
	}
	if reason := g.Enter(x.in, x.Now, x.route.Priority, x); reason != selfprotect.None {
		return x.refuse(record.GatewayOverloaded, reason)
	}
	x.guarded = true
	return record.OK
}

func (x *exchange) refuse(cause record.Cause, why error) record.Cause {
	x.Err, x.retryAfter = why, time.Second
	return cause
}

// awaitConnectionSlot holds a request whose connection is beyond max_connections.
func (x *exchange) awaitConnectionSlot() record.Cause {
	x.Enter(record.Queue)
	ctx, cancel := x.WaitContext()
	defer cancel()
	switch err := x.in.AwaitRoom(ctx); {
	case err == nil:
		x.Enter(record.Route)
		return record.OK
	case !errors.Is(err, front.ErrNoRoom) && x.aborted() != nil:
		return x.interrupted()
	}
	return x.refuse(record.GatewayOverloaded, selfprotect.Connections)
}

// Pause implements selfprotect.Waiter.
func (x *exchange) Pause(length time.Duration) bool {
	x.Enter(record.Queue)
	defer x.Enter(record.Route)
	ctx, cancel := x.WaitContext()
	defer cancel()
	return mono.Sleep(ctx, length)
}

// noteClientLeft looks for a client that left while its request waited. When the
// gateway is behind, that event waits in the same queue, and comes after the response.
func (x *exchange) noteClientLeft() {
	x.clientLeft = x.site.proxy.Guard.Behind() && x.client.HungUp()
}

// noteEviction names the true cause of an evicted request. To the stage
// that it was in, that may have looked like a timeout or a broken connection.
func (x *exchange) noteEviction() {
	if x.Cause == record.OK || x.Cause == record.Panic {
		return
	}
	if e := x.in.Evicted(); e != nil {
		x.Cause = x.refuse(record.Evicted, e)
	}
}

func (x *exchange) leaveSelfProtection() {
	g := x.site.proxy.Guard
	if x.guarded {
		g.Leave(x.in, x.clientLeft || x.Cause == record.ClientGone)
	}
	if x.counted {
		g.RemoveRequest(x.Client)
	}
}
