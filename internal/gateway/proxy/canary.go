package proxy

import (
	"crypto/subtle"
	"net/http"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/canary"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/upstream"
)

// A canarySplit is a route's choice between its upstream and a canary.
type canarySplit struct {
	rollout *canary.Rollout
	target  *upstream.Target
	// user finds the value of the sticky key. It is nil if there is none.
	user          attr.Selector
	internalValue []byte
}

// newCanarySplit returns nil for a route without a canary.
func newCanarySplit(r *config.Route, parts *Parts) *canarySplit {
	if r.Canary == nil {
		return nil
	}
	s := &canarySplit{rollout: parts.Canaries.Rollout(r.Name), target: parts.Targets[r.Canary.Upstream]}
	if r.Canary.Sticky != nil {
		s.user = stickySelector(*r.Canary.Sticky)
	}
	if r.Canary.Internal != nil {
		s.internalValue = []byte(r.Canary.Internal.Value)
	}
	return s
}

// stickySelector must keep its results, or an upgrade would move users between the sides.
func stickySelector(key config.Sticky) attr.Selector {
	switch {
	case key.Source == config.StickyCookie:
		return attr.ByCookie(key.Name, attr.First)
	case key.Source == config.StickyHeader && strings.EqualFold(key.Name, "Host"):
		return attr.Host
	case key.Source == config.StickyHeader:
		return attr.ByHeader(key.Name, attr.First)
	}
	return attr.ByClaim(key.Name)
}

// chooseSide returns the route's upstream or the canary's. Like sideAnswered, it is only for a route with a canary.
func (x *exchange) chooseSide() *upstream.Target {
	s := x.route.canary
	var request canary.Request
	if s.user != nil {
		request.User = s.user(x.attrs())
	}
	if internal := x.route.Canary.Internal; internal != nil {
		request.Internal = subtle.ConstantTimeCompare(x.in.Fields.Get(internal.Name), s.internalValue) == 1
	}
	if x.side = s.rollout.Choose(request); x.side.Canary() {
		return s.target
	}
	return x.route.target
}

// sideAnswered reports at the reply's head, so that a stream need not end to count.
// Connecting is left out of the time: the side with less traffic does more of it.
func (x *exchange) sideAnswered(cause record.Cause) {
	outcome := canary.Unjudged
	switch {
	case cause == record.OK && x.replyStatus() < 500:
		outcome = canary.Answered
	case cause == record.OK, x.serverFailed(cause), cause == record.NoServer, cause == record.Shed, cause == record.BreakerOpen:
		outcome = canary.Failed
	case cause == record.ClientGone, cause == record.ClientDeadline:
		outcome = canary.Abandoned
	}
	x.side.End(outcome, x.Stages[record.Queue]+x.Stages[record.Send]+x.Stages[record.Wait])
}

// reportSide counts a reply that broke off, or whose trailers held an error. A tunnel may end in any way.
func (x *exchange) reportSide() {
	if x.route.canary == nil {
		return
	}
	x.side.End(canary.Unjudged, 0) // in case of a panic
	endedInError := x.Cause == record.OK && x.Status >= 500
	if endedInError || (x.Status != http.StatusSwitchingProtocols && x.serverFailed(x.Cause)) {
		x.side.Fail()
	}
}
