package proxy

import (
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/httpmsg"
)

// limitByRequest applies the limits that need no claim, before a token costs any work.
func (x *exchange) limitByRequest() record.Cause {
	if x.route.limits == nil {
		return record.OK
	}
	if cause := x.takeSlots(false); cause != record.OK {
		return cause
	}
	if !x.limits.Before(x.route.limits, x.attrs(), x.Now) {
		x.Err = x.limits.Err()
		return record.RateLimited
	}
	return record.OK
}

// takeSlots applies the limits on requests in flight. They come before those on rates, which give nothing back.
func (x *exchange) takeSlots(byClaim bool) record.Cause {
	if !x.route.limits.CountsInFlight() {
		return record.OK
	}
	if err := x.root().slots.Take(x.route.limits, byClaim, x.attrs(), x.Now); err != nil {
		return x.refuse(record.RateLimited, err)
	}
	return record.OK
}

// limitByClaim applies the rest of the limits.
func (x *exchange) limitByClaim() record.Cause {
	if x.route.limits == nil {
		return record.OK
	}
	if cause := x.takeSlots(true); cause != record.OK {
		return cause
	}
	if !x.limits.After(x.identity, x.Now) {
		x.Err = x.limits.Err()
		return record.RateLimited
	}
	x.Enter(record.Route) // a wait for Redis must not count as the upstream's
	return record.OK
}

func (x *exchange) addRateLimit(fields *httpmsg.Fields) {
	x.scratch = x.limits.AddFields(fields, x.scratch)
}
