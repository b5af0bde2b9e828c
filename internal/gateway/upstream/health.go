package upstream

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/transport"
)

// maxCheckBody is how much of a check's reply is read to keep its connection.
const maxCheckBody = 64 << 10

var checkFields = httpmsg.Fields{{Name: []byte("User-Agent"), Value: []byte("plateau-health-check")}}

// checkHealth checks every server until the target stops. Checks go straight to
// the servers, so they are never shed and never counted as requests. One that is under
// way outlasts a reload, or frequent reloads would keep any from timing out.
func (t *Target) checkHealth(check *config.HealthCheck) {
	ticker := time.NewTicker(check.Interval)
	defer ticker.Stop()
	for first := true; ; first = false {
		now := mono.Now()
		for _, m := range t.balancer.Load().members {
			last := mono.Time(m.checkedAt.Load())
			due := !first || last == 0 || now.Sub(last) >= check.Interval
			if due && m.checking.CompareAndSwap(false, true) {
				m.checkedAt.Store(int64(now))
				go t.checkServer(m.Server, check)
			}
		}
		select {
		case <-ticker.C:
		case <-t.ctx.Done():
			return
		}
	}
}

func (t *Target) checkServer(s *Server, check *config.HealthCheck) {
	defer s.checking.Store(false)
	// Spread out, so that replicas and servers are not checked in lockstep.
	if !mono.Sleep(s.ctx, rand.N(check.Interval/4)) {
		return
	}
	var x transport.Exchange
	defer context.AfterFunc(s.ctx, func() { x.Abort(context.Canceled) })()
	err := t.sendCheck(&x, s, check)
	if s.ctx.Err() == nil {
		t.recordCheck(s, check, err)
	}
}

// inheritHealth is for a new server that differs from an old one only in how it is
// dialled. It needs the Upstream's lock.
func (u *Upstream) inheritHealth(s *Server) {
	key := s.key
	key.dial = u.lastDial
	if old := u.servers[key]; old != nil {
		s.unhealthy.Store(old.unhealthy.Load())
		s.streak = old.streak
	}
}

func (t *Target) sendCheck(x *transport.Exchange, s *Server, check *config.HealthCheck) (err error) {
	req := &transport.Request{Deadline: mono.Now().After(check.Timeout), Request: httpmsg.Request{
		Method: []byte("GET"),
		Target: []byte(check.Path),
		Host:   []byte(cmp.Or(check.Host, string(s.Authority))),
		Head:   httpmsg.Head{Fields: checkFields, Length: httpmsg.NoLength},
	}}
	if scripts := t.Config.FastCGI; scripts != nil {
		if req.Params, err = checkParams(scripts, check, string(req.Host)); err != nil {
			return err
		}
	}
	conn := s.Pool.Take(req)
	if conn == nil {
		if conn, err = s.Pool.Open(s.ctx, req); err != nil {
			return err
		}
	}
	x.Send(conn, req)
	defer x.Close()
	for final := false; !final; final = !x.Response.Interim() {
		if err := x.Receive(); err != nil {
			return err
		}
	}
	status := x.Response.Status
	if !slices.Contains(check.Statuses, status) && (len(check.Statuses) > 0 || status >= 400) {
		return fmt.Errorf("status %d", status)
	}
	for read := 0; read < maxCheckBody; {
		piece, err := x.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped io.EOF is no clean end
			break
		} else if err != nil {
			return err
		}
		read += len(piece)
	}
	return nil
}

func (u *Upstream) recordCheck(s *Server, check *config.HealthCheck, failure error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !reflect.DeepEqual(check, u.check) {
		return // a reload has changed the check
	}
	failed := failure != nil
	if s.streak++; failed == s.unhealthy.Load() {
		s.streak = 0
	}
	switch {
	case failed && s.streak >= check.Fall:
		u.log.Warn("server is unhealthy", "server", s.Name, "error", failure)
	case !failed && s.streak >= check.Rise:
		s.backAt.Store(int64(mono.Now()))
		u.log.Info("server is healthy again", "server", s.Name)
	default:
		return
	}
	s.streak = 0
	s.unhealthy.Store(failed)
}
