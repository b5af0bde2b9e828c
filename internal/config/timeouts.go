package config

import (
	"time"

	"example.com/plateau/gateway/spec"
)

// Timeouts bound a routed request. Zero means no limit.
type Timeouts struct {
	// Total spans everything from the request's head to the reply's last byte.
	Total time.Duration
	// Attempt spans one attempt, from choosing its server to the reply's last byte.
	Attempt time.Duration
	// FirstByte runs from the end of the request to the reply's head.
	FirstByte time.Duration
	// Idle is the longest that a body may stall, in either direction.
	Idle time.Duration
	// Tunnel is the longest that an upgraded connection may be silent both ways.
	Tunnel time.Duration
	// CallFirstByte and CallIdle take the place of FirstByte and Idle while a gRPC call
	// waits. They have no default: a stream may be quiet for good, and a call has its own deadline.
	CallFirstByte, CallIdle time.Duration
}

// timeouts replaces those of t that s sets.
func (b *builder) timeouts(s *spec.Timeouts, t Timeouts) Timeouts {
	t.Total = b.optionalTimeout(&s.Total, t.Total)
	t.Attempt = b.optionalTimeout(&s.Attempt, t.Attempt)
	if t.FirstByte = b.optionalTimeout(&s.FirstByte, t.FirstByte); s.FirstByte != 0 {
		t.CallFirstByte = t.FirstByte
	}
	if t.Idle = b.optionalTimeout(&s.Idle, t.Idle); s.Idle != 0 {
		t.CallIdle = t.Idle
	}
	t.Tunnel = b.optionalTimeout(&s.Tunnel, t.Tunnel)
	return t
}
