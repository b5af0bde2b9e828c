package auth

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"example.com/plateau/internal/gateway/observe/logs"
	"example.com/plateau/internal/redisconn"
	"example.com/plateau/internal/sys/background"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/tokenlist"
)

// Redis's word that a token is admitted is believed for trustFor, counted from
// when the question was sent. That bounds a revocation's delay without any
// message having to arrive. A token in use is asked about again after renewAfter,
// in the background, so that its requests never wait.
const (
	trustFor   = 900 * time.Millisecond
	renewAfter = 600 * time.Millisecond
	// Renewals gather for a while and share round trips, which cost far more than
	// their questions. One that finds no room is left to a request to wait for.
	gatherFor  = 50 * time.Millisecond
	maxBatch   = 500
	maxWaiting = 1 << 14
)

// redisLists ask Redis about the tokens in use, and keep each answer with its token.
type redisLists struct {
	conn *redisconn.Conn
	log  *slog.Logger
	// epoch is what a listStatus's times count from.
	epoch  time.Time
	due    chan *verifiedToken // for renewal
	counts *lookupCounts
	// failedAt is the time of the last lookup if that failed, and otherwise zero.
	failedAt atomic.Int64
	throttle logs.Throttle
	emptyListAlert
	background.Task
}

type lookupCounts struct{ answered, failed atomic.Uint64 }

// A listStatus is what Redis last said of one token.
type listStatus struct {
	// trustedUntil and renewAt are zero unless the token was admitted.
	trustedUntil, renewAt atomic.Int64

	mu     sync.Mutex
	asking *lookup // nil when no question is on its way
	// verdict is the last answer, to a question that was sent at answered.
	verdict  tokenlist.Verdict
	answered time.Duration
}

// A lookup is one question. Requests with the same token share it.
type lookup struct {
	sent time.Duration
	done chan struct{}
	// These are set when done is closed. After a failure, verdict is the last known.
	verdict tokenlist.Verdict
	failed  bool
}

func newRedisLists(conn *redisconn.Conn, counts *lookupCounts, log *slog.Logger) *redisLists {
	l := &redisLists{conn: conn, log: log, epoch: time.Now(), due: make(chan *verifiedToken, maxWaiting), counts: counts}
	l.Start(l.renew, l.watchForEmptyList)
	return l
}

// judge keeps no refusal for later: a token works as soon as it is allowed.
func (l *redisLists) judge(caller Caller, t *verifiedToken, now time.Time) *Refusal {
	at, s := now.Sub(l.epoch), &t.listStatus
	if int64(at) < s.trustedUntil.Load() {
		if due := s.renewAt.Load(); int64(at) >= due && s.renewAt.CompareAndSwap(due, math.MaxInt64) {
			select {
			case l.due <- t:
			default:
			}
		}
		return nil
	}
	switch q := t.redisQuestion(); {
	case q.AllowList && q.ID == nil:
		return refuse(unlisted)
	case q.ID == nil && q.Subject == nil:
		return nil // no entry can name it
	case l.conn.Err() != nil:
		l.counts.failed.Add(1)
		return t.judgeUnasked(s.lastVerdict())
	}

	lookup := l.ask(t, at)
	ctx, cancel := caller.WaitContext()
	defer cancel()
	select {
	case <-lookup.done:
	case <-ctx.Done():
		return refuse(listsUnavailable)
	}
	if lookup.failed {
		return t.judgeUnasked(lookup.verdict)
	}
	return refusalFor(lookup.verdict)
}

// redisQuestion leaves out an allow-list that is kept in a file.
func (t *verifiedToken) redisQuestion() tokenlist.Question {
	q := t.question
	q.AllowList = q.AllowList && t.issuer.file == nil
	return q
}

// judgeUnasked decides when Redis cannot be asked, given what it said last.
func (t *verifiedToken) judgeUnasked(last tokenlist.Verdict) *Refusal {
	if last != tokenlist.Revoked && !t.issuer.FailOpen {
		return refuse(listsUnavailable)
	}
	if last == tokenlist.Admitted {
		t.issuer.counts.failedOpen.Add(1)
	}
	return refusalFor(last)
}

func (s *listStatus) lastVerdict() tokenlist.Verdict {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.verdict
}

// ask returns a lookup that is recent enough for a request that came at the given time.
func (l *redisLists) ask(t *verifiedToken, at time.Duration) *lookup {
	s := &t.listStatus
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asking == nil || at-s.asking.sent >= trustFor {
		s.asking = &lookup{sent: at, done: make(chan struct{})}
		go l.answer(t, s.asking)
	}
	return s.asking
}

func (l *redisLists) answer(t *verifiedToken, lookup *lookup) {
	err := l.update([]*verifiedToken{t}, lookup.sent)

	s := &t.listStatus
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asking == lookup {
		s.asking = nil
	}
	lookup.verdict, lookup.failed = s.verdict, err != nil
	close(lookup.done)
}

// renew asks again about the tokens that are due. If that fails their trust runs out.
func (l *redisLists) renew(ctx context.Context) {
	for {
		var batch []*verifiedToken
		select {
		case t := <-l.due:
			batch = append(batch, t)
		case <-ctx.Done():
			return
		}
		if len(l.due) < maxBatch && !mono.Sleep(ctx, gatherFor) {
			return
		}
		for len(batch) < maxBatch && len(l.due) > 0 {
			batch = append(batch, <-l.due)
		}
		_ = l.update(batch, time.Since(l.epoch)) // counted and logged there
	}
}

// update asks Redis about tokens, and notes its answers as those of the given time.
func (l *redisLists) update(tokens []*verifiedToken, sent time.Duration) error {
	questions := make([]*tokenlist.Question, len(tokens))
	for i, t := range tokens {
		questions[i] = new(t.redisQuestion())
	}
	verdicts, err := redisconn.Call(l.conn, func(ctx context.Context, c rueidis.Client) ([]tokenlist.Verdict, error) {
		return tokenlist.AskRedis(ctx, c, questions)
	})
	l.count(len(tokens), err)
	for i, verdict := range verdicts {
		tokens[i].listStatus.note(verdict, sent)
	}
	return err
}

// note ignores an answer that a later question's has overtaken.
func (s *listStatus) note(verdict tokenlist.Verdict, sent time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sent < s.answered {
		return
	}
	s.verdict, s.answered = verdict, sent
	if verdict == tokenlist.Admitted {
		s.renewAt.Store(int64(sent + renewAfter))
		s.trustedUntil.Store(int64(sent + trustFor))
	} else {
		s.trustedUntil.Store(0)
	}
}

func (l *redisLists) count(tokens int, err error) {
	if err == nil {
		l.failedAt.Store(0)
		l.counts.answered.Add(uint64(tokens))
		return
	}
	l.failedAt.Store(int64(time.Since(l.epoch)))
	l.counts.failed.Add(uint64(tokens))
	if errors.Is(err, redisconn.ErrDown) {
		return // the connection has said so
	}
	if skipped, due := l.throttle.Allow(logs.Topic{}, mono.Now()); due {
		l.log.Warn("Redis cannot be asked about a token", "error", withoutKeys(err), "similar_since_last", skipped)
	}
}

// withoutKeys cuts an error of Redis's before any key that it quotes, which would
// hold a token's id or subject.
func withoutKeys(err error) string {
	text, _, _ := strings.Cut(err.Error(), "plateau:")
	return text
}

// failing forgets a failed lookup after a minute, since no other may come to clear it.
func (l *redisLists) failing() bool {
	at := time.Duration(l.failedAt.Load())
	return l.conn.Err() != nil || (at != 0 && time.Since(l.epoch)-at < time.Minute)
}

// watchForEmptyList looks once a second, and less often where looking is more work.
func (l *redisLists) watchForEmptyList(ctx context.Context) {
	var probe tokenlist.Probe
	for mono.Sleep(ctx, max(time.Second, time.Duration(probe.Scans)*300*time.Millisecond)) {
		if !l.watched.Load() {
			continue
		}
		client, err := l.conn.Await(ctx)
		if err != nil {
			return
		}
		probing, cancel := context.WithTimeout(ctx, 10*time.Second)
		if empty, err := probe.Empty(probing, client); err == nil {
			l.note(empty, l.log)
		}
		cancel()
	}
}
