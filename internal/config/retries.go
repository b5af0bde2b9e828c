package config

import (
	"slices"
	"time"

	"example.com/plateau/gateway/spec"
)

// Retries say which requests are sent again.
type Retries struct {
	// Count is the most further attempts that one request may get.
	Count int
	// Statuses are those of the responses that count as a failed attempt.
	Statuses []int
	// Backoff is the least wait before a retry.
	Backoff time.Duration
	// OnTimeout also retries a request whose server did not answer in time.
	OnTimeout bool
	// AnyMethod treats every request as idempotent.
	AnyMethod bool
}

// DefaultRetries are those of an upstream that says nothing of them.
func DefaultRetries() Retries { return Retries{Count: 2} }

func (b *builder) retries(s *spec.Retries, inherited *Retries) *Retries {
	if s == nil {
		return inherited
	}
	r := &Retries{
		Count:     DefaultRetries().Count,
		Statuses:  slices.Clone(s.Statuses),
		Backoff:   b.optionalTimeout(&s.Backoff, 0),
		OnTimeout: s.OnTimeout,
		AnyMethod: s.AnyMethod,
	}
	if s.Count != nil {
		r.Count = b.integer(s.Count, 0, 0, 10)
	}
	for _, status := range items(b, &s.Statuses) {
		b.inRange(status, 400, 599)
	}
	return r
}
