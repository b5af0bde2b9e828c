package proxy

import (
	"fmt"
	"runtime/debug"

	"example.com/plateau/internal/gateway/observe/record"
)

// finish is where every request ends, exactly once. A panic in one step skips no other,
// or the request would count against its limits for ever.
func (x *exchange) finish() {
	x.client.Watch(nil)
	x.runSteps(finishSteps)
	x.releaseConfig()
	x.slots.Release()

	// Nothing is held from here on. A panic is reported as trouble with the connection.
	p := x.site.proxy
	p.Requests.Observe(x.shard, x.route.counts, &x.Record)
	p.Meter.Observe(uint32(x.shard), &x.Record)
	if x.site.logRequests {
		if x.site.logFields != nil && x.LogFields == nil {
			x.fillLogFields() // no response was sent
		}
		x.line = p.AccessLog.Log(&x.Record, x.line)
	}
	p.logFailure(&x.Record)
}

var finishSteps = []func(*exchange){
	(*exchange).reportToUpstream,
	(*exchange).endAttempt,
	(*exchange).reportSide,
	(*exchange).endClient,
	(*exchange).stopClock,
	(*exchange).leaveSelfProtection,
	(*exchange).traceEnd,
}

// runSteps runs every step, also those after one that panics.
func (x *exchange) runSteps(steps []func(*exchange)) {
	var current int
	defer func() {
		if p := recover(); p != nil {
			x.Cause, x.Err = record.Panic, panicError(p)
			x.runSteps(steps[current+1:])
		}
	}()
	for current = range steps {
		steps[current](x)
	}
}

// reportToUpstream gives the limit and the breaker the outcome, if they still wait for it.
func (x *exchange) reportToUpstream() {
	x.noteEviction()
	if x.ticket != nil {
		x.Enter(x.Stage)
		x.release(x.Cause)
	}
	x.reportToBreaker(x.Cause) // in case of a panic
	if x.call != nil {
		x.endCall()
	}
}

func (x *exchange) endClient() {
	x.freeBuffered()
	if x.body != nil {
		x.BytesIn = x.body.close()
	}
	if x.mirroring != nil {
		x.mirroring.end()
	}
	if x.Cause != record.OK {
		x.sendError()
	} else if x.replaced != nil {
		x.sendReplacement()
	}
}

func (x *exchange) stopClock() { x.Enter(x.Stage) }

func panicError(p any) error { return fmt.Errorf("%v\n%s", p, debug.Stack()) }
