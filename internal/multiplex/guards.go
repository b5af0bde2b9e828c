package multiplex

import (
	"runtime"
	"time"

	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

// Some frames cost their sender less than their receiver, and carry no message. Each kind
// draws on a budget, which real work and time fill again.
type budgets struct {
	overhead, resets int
	filledAt         mono.Time
	// slowed counts the resets since the budget for them ran out.
	slowed int
	// late is what the peer may still send for streams that ended before their bodies.
	late int
	// opened counts the streams since the server last had a chance to pause.
	opened int
}

const (
	// maxOverhead is in frames. One counts once more for every usefulData bytes.
	maxOverhead = 10_000
	// usefulData is the least that a window update must let through to pay for itself.
	usefulData = 256
	// overheadPerFrame is what a frame with a message earns: enough for the two window
	// updates and the ping that gRPC may send in return.
	overheadPerFrame = 4

	// maxLate is more than TCP has in flight, however wide the windows were.
	maxLate = 64 << 20

	// maxResets lets a client cancel all that it has under way, as a browser does when it leaves a page.
	maxResets = MaxStreams
	// rapidReset is the age below which cancelling an unanswered request counts as a reset.
	rapidReset = 100 * time.Millisecond
	// maxSlowed is how many resets over the budget are only slowed down.
	maxSlowed = 100

	// refillEvery is how often time adds one to each budget.
	refillEvery = 10 * time.Millisecond

	// maxAnswers bounds the acknowledgements, window updates and resets that wait for the peer to read.
	maxAnswers = 64 << 10
	// maxFromTables is how much of a request may be copied from the HPACK tables. It is
	// several times what they hold.
	maxFromTables = 16 << 10
	// streamsPerPause is how many requests are read before the server may pause for memory.
	streamsPerPause = 8
	longBurst       = 3 * streamsPerPause
)

var (
	errOverhead = &http2.Error{Code: http2.EnhanceYourCalm, Reason: "too many frames carry no request or response"}
	errResets   = &http2.Error{Code: http2.EnhanceYourCalm, Reason: "too many streams are reset"}
)

func (b *budgets) fillBudgets(now mono.Time) {
	b.overhead, b.resets, b.filledAt = maxOverhead, maxResets, now
}

func (b *budgets) chargeOverhead(size int) { b.overhead -= 1 + size/usefulData }

func (b *budgets) earnOverhead(size int) {
	b.overhead = min(b.overhead+overheadPerFrame+size/(2*usefulData), maxOverhead)
}

// expectLateData is for a stream that ends with size left in its window. The peer may have
// sent that already, in frames of any size.
func (b *budgets) expectLateData(size int) { b.late = min(b.late+max(size, 0), maxLate) }

// chargeLateData is for a DATA frame whose stream has ended.
func (b *budgets) chargeLateData(size int) {
	if size > 0 && size <= b.late {
		b.late -= size
	} else {
		b.chargeOverhead(size)
	}
}

func (b *budgets) chargeReset() { b.resets-- }

// earnReset is for a request that was answered.
func (b *budgets) earnReset() {
	if b.resets < maxResets {
		b.resets++
	} else {
		b.slowed = 0
	}
}

// refill is needed only once a budget has run out.
func (b *budgets) refill(now mono.Time) {
	earned := int(min(now.Sub(b.filledAt)/refillEvery, maxOverhead))
	if earned == 0 {
		return
	}
	b.overhead, b.resets, b.filledAt = min(b.overhead+earned, maxOverhead), min(b.resets+earned, maxResets), now
	if b.resets == maxResets {
		b.slowed = 0
	}
}

// checkBudgets follows each frame.
func (c *Conn) checkBudgets() error {
	if c.overhead >= 0 && c.resets >= 0 {
		return nil
	}
	c.refill(c.now)
	switch {
	case c.overhead < 0:
		return errOverhead
	case c.resets >= 0:
	case c.slowed >= maxSlowed && c.phase < draining:
		// An honest client gets here when its deadlines are short and the service hangs. It
		// keeps the streams that it has, and opens the next on a new connection.
		c.report(errResets)
		c.drainFor(errResets.Code, errResets.Reason)
		c.resets = 0
	default:
		c.startStreams()
		c.flushSoon()
		c.unlocked(func() { time.Sleep(refillEvery) })
		c.slowed, c.now = c.slowed+1, mono.Now()
		c.refill(c.now)
	}
	return nil
}

// requestLimits keeps a few bytes that name a long field many times from costing a whole
// head's memory. Huffman coding saves less than half.
func (c *Conn) requestLimits(block []byte) httpmsg.Limits {
	limits := c.server.Limits()
	limits.HeadSize = min(limits.HeadSize, 2*len(block)+maxFromTables)
	return limits
}

// holdBack waits until there is room for what a frame may cause.
func (c *Conn) holdBack(f *http2.Frame) {
	if c.answers > maxAnswers {
		c.pauseWhile(func() bool { return c.answers > maxAnswers })
	}
	if f.Type != http2.Headers || c.server == nil || f.Stream <= c.lastID {
		return
	}
	// A stream that the client has reset keeps its place until its work has ended, and no
	// request is read while responses are backed up.
	if c.inUse >= MaxStreams || len(c.out) >= maxBacklog {
		c.pauseWhile(func() bool { return (c.inUse >= MaxStreams && len(c.streams) < MaxStreams) || len(c.out) >= maxBacklog })
	}
	c.opened++
	if c.opened == streamsPerPause {
		// Requests take their memory once they run, so a long burst starts in parts.
		c.opened = 0
		if c.first != nil && c.lastID-c.first.id >= 2*longBurst {
			c.startStreams()
			c.unlocked(runtime.Gosched)
		}
		c.unlocked(func() { c.server.AwaitMemory(streamsPerPause) })
	}
}
