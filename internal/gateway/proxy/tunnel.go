package proxy

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/transport"
	"example.com/plateau/internal/wire"
)

// A tunnel relays bytes both ways after a 101. Most are idle most of the time, so it keeps
// only the request's account, and takes a goroutine and a buffer only while bytes move.
// The direction that ends last finishes the request.
type tunnel struct {
	account          account
	server           transport.Tunnel
	uplink, downlink direction
	activity         front.TunnelActivity

	// mu guards the rest, and the cause in the account. Nothing waits under it.
	mu sync.Mutex
	// silence is how long both sides may be silent.
	silence time.Duration
	// settled says that the cause is known, and clientLeft that nothing more can reach the client.
	settled, clientLeft bool
}

// A direction relays what one end sends.
type direction struct {
	tunnel *tunnel
	from   wire.Duplex
	copied int64
	// broken is the cause if that end fails.
	broken record.Cause
	ended  bool
}

var errTunnelSilent = errors.New("the tunnel was silent for too long")

// openTunnel moves the request out of x, which can then be recycled.
func (x *exchange) openTunnel() *tunnel {
	x.dropHead()
	t := &tunnel{account: x.account, server: x.up.Tunnel(), silence: x.route.Timeouts.Tunnel}
	client := x.client.(front.Tunneler).Tunnel() // mayTunnel has checked
	t.uplink = direction{tunnel: t, from: client, broken: record.ClientGone}
	t.downlink = direction{tunnel: t, from: t.server.Duplex, broken: record.UpstreamBroken}
	t.activity.LastByte.Store(int64(x.Now))
	for _, end := range [...]wire.Duplex{client, t.server.Duplex} {
		end.LimitPoll(t.expiry())
		end.LimitSend(x.route.Timeouts.Idle)
	}

	x.in.FollowTunnel(&t.activity)
	x.client.Watch(t)
	if err := x.aborted(); err != nil {
		t.fail(x.recordFailure(err), err)
	}
	return t
}

// dropHead forgets the request's head, but for copies of what finish reads.
func (x *exchange) dropHead() {
	for _, text := range [...]*[]byte{&x.Method, &x.Host, &x.Path, &x.RequestID, &x.LogFields} {
		*text = bytes.Clone(*text)
	}
	x.in.Request = httpmsg.Request{Head: httpmsg.Head{Fields: x.copyTracedFields()}}
}

// start returns when the server has nothing more to say for now.
func (t *tunnel) start() {
	go t.uplink.Ready()
	t.downlink.Ready()
}

// Ready implements socket.Handler.
func (d *direction) Ready() {
	if parked := d.relay(); !parked && d.end() {
		t := d.tunnel
		t.server.Close()
		t.account.client.(front.Tunneler).EndTunnel(t.finish)
	}
}

// relay copies until the direction has ended, or is parked. Its bytes, its deadline or
// a failure of the tunnel then resume it.
func (d *direction) relay() (parked bool) {
	t, other := d.tunnel, d.other()
	t.activity.Relaying.Add(1)
	defer func() {
		t.activity.Relaying.Add(-1)
		if p := recover(); p != nil {
			t.fail(record.Panic, panicError(p))
		}
	}()
	for {
		piece, err := d.from.Poll()
		if len(piece) > 0 {
			t.activity.LastByte.Store(int64(mono.Now()))
			if err := other.from.Send(piece); err != nil {
				if !errors.Is(err, wire.ErrUnwanted) {
					t.fail(other.broken, err)
				}
				return false
			}
			d.copied += int64(len(piece))
		}
		switch {
		case err == nil:
			if len(piece) == 0 && d.from.Park(d) {
				return true
			}
		case errors.Is(err, io.EOF):
			t.halfClose(other.from)
			return false
		case !errors.Is(err, os.ErrDeadlineExceeded):
			t.fail(d.broken, err)
			return false
		case !t.extend(d.from):
			t.fail(record.Deadline, errTunnelSilent)
			return false
		}
	}
}

func (d *direction) other() *direction {
	t := d.tunnel
	if d == &t.uplink {
		return &t.downlink
	}
	return &t.uplink
}

// end reports whether the direction was the last to end.
func (d *direction) end() (last bool) {
	t := d.tunnel
	t.mu.Lock()
	defer t.mu.Unlock()
	d.ended, last = true, d.other().ended
	t.settled = t.settled || last
	t.failIfDeserted()
	return last
}

func (t *tunnel) expiry() mono.Time { return mono.Time(t.activity.LastByte.Load()).After(t.silence) }

// extend moves a deadline that has passed, unless the tunnel has been silent all that time.
// Bytes do not move it, which saves each of them two locks.
func (t *tunnel) extend(end wire.Duplex) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	expiry := t.expiry()
	end.LimitPoll(expiry)
	return expiry == 0 || expiry > mono.Now()
}

// halfClose passes one side's end on. What the other still has to say is then
// like a body, and may not stall for longer than one.
func (t *tunnel) halfClose(to wire.Duplex) {
	_ = to.CloseWrite() // if that side has gone too, the other direction finds out
	if stall := t.account.route.Timeouts.Idle; stall > 0 {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.activity.LastByte.Store(int64(mono.Now()))
		t.silence = stall
		to.LimitPoll(t.expiry())
	}
}

// Abort implements front.Aborter.
func (t *tunnel) Abort(cause error) {
	if !errors.Is(cause, front.ErrClientGone) {
		t.fail(clientCause(cause), cause)
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.clientLeft = true
	t.failIfDeserted()
}

// failIfDeserted lets the last bytes of a client that has left reach the server first.
// The caller holds t.mu.
func (t *tunnel) failIfDeserted() {
	if t.clientLeft && t.uplink.ended {
		t.failLocked(record.ClientGone, front.ErrClientGone)
	}
}

// fail breaks both ends, which ends both directions. The first cause stands.
func (t *tunnel) fail(cause record.Cause, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failLocked(cause, err)
}

func (t *tunnel) failLocked(cause record.Cause, err error) {
	if !t.settled {
		t.settled, t.account.Cause, t.account.Err = true, cause, err
		t.uplink.from.Break()
		t.downlink.from.Break()
	}
}

// finish borrows an exchange, so that a tunnel ends as every request does.
func (t *tunnel) finish() {
	x := t.account.site.begin(t.account.in)
	x.account, x.replying, x.up.Response.Status = t.account, true, http.StatusSwitchingProtocols
	x.BytesIn, x.BytesOut = x.BytesIn+t.uplink.copied, t.downlink.copied
	x.finish()
	x.recycle()
}
