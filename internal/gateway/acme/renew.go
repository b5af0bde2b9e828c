package acme

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	protocol "github.com/mholt/acmez/v3/acme"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/sys/background"
)

const (
	// The storage is read this often for what a replica has obtained: seldom while
	// all is well, and often while a certificate is wanted.
	checkSeldom, checkOften = time.Minute, time.Second

	adviceTimeout = 30 * time.Second
	// The authority's advice is asked for at its own pace within these bounds, or else every adviceEvery.
	adviceSoonest, adviceEvery, adviceLatest = time.Minute, 6 * time.Hour, 24 * time.Hour
)

// maintain keeps c in date and in storage until ctx ends.
func (c *certificate) maintain(ctx context.Context) {
	for {
		i := c.issuer.Load()
		err := c.syncWith(i.storage)
		c.copyToDisk(i, c.held.Load())
		c.askWhenToRenew(ctx, i)
		if err == nil && c.untilOrder() <= 0 {
			err = c.renew(ctx, i)
		}
		if ctx.Err() != nil {
			return
		}
		select {
		case <-time.After(c.endRound(err)):
		case <-c.wake:
		case <-ctx.Done():
			return
		}
	}
}

func (c *certificate) untilOrder() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Until(c.orderAt())
}

// endRound notes how the storage did, and returns the pause until the next round.
func (c *certificate) endRound(storageErr error) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if storageErr != nil && c.storageErr == nil {
		c.log.Error("cannot use the storage of certificates; none is ordered until it works", "error", storageErr)
	} else if storageErr == nil && c.storageErr != nil {
		c.log.Info("the storage of certificates works again")
	}
	if c.storageErr = storageErr; storageErr != nil {
		return checkOften
	}
	return min(max(time.Until(c.renewAt), checkOften), checkSeldom)
}

// retrySooner is for a reload, which may follow the mending of what made an order fail.
func (c *certificate) retrySooner() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retryAt = c.soonest
	background.Wake(c.wake)
}

// copyToDisk lets a gateway start while Redis is down. b may be nil.
func (c *certificate) copyToDisk(i *issuer, b *bundle) {
	if b == nil || !i.settings.InRedis || i.local == nil {
		return
	}
	if copied, _ := i.local.load(c.key()); bytes.Equal(copied, b.pem) {
		return
	}
	if err := i.local.save(c.key(), b.pem, 0); err != nil {
		c.warnOfNoCopy.Do(func() {
			c.log.Warn("cannot keep a copy of the certificate on disk, so the next start needs Redis", "error", err)
		})
	}
}

// askWhenToRenew learns early of a certificate that is to be revoked.
func (c *certificate) askWhenToRenew(ctx context.Context, i *issuer) {
	c.mu.Lock()
	now, held := time.Now(), c.held.Load()
	due := held != nil && now.After(c.askAt) && now.Before(c.renewAt)
	c.mu.Unlock()
	if !due {
		return
	}
	advice, err := i.renewalInfo(ctx, held.Leaf)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.askAt = now.Add(adviceEvery)
	switch {
	case err == nil:
		c.advise(advice.SuggestedWindow.Start, advice.SuggestedWindow.End, advice.SelectedTime)
		if advice.RetryAfter != nil {
			c.askAt = now.Add(min(max(advice.RetryAfter.Sub(now), adviceSoonest), adviceLatest))
		}
	case !errors.Is(err, protocol.ErrUnsupported) && ctx.Err() == nil:
		c.askAt = now.Add(time.Hour)
		c.log.Warn("cannot ask the authority when to renew; the certificate keeps serving", "renews", c.renewAt, "error", err)
	}
}

// renew orders a certificate, unless a replica is doing so. An error is the storage's.
func (c *certificate) renew(ctx context.Context, i *issuer) error {
	if i.orders.Acquire(ctx, 1) != nil {
		return nil
	}
	defer i.orders.Release(1)
	unlock, err := i.storage.lock(c.name)
	if errors.Is(err, errLocked) {
		return nil
	} else if err != nil {
		return fmt.Errorf("storage: %w", err)
	}
	defer unlock()
	if err := c.syncWith(i.storage); err != nil || c.untilOrder() > 0 {
		return err // the last holder of the lock has renewed it
	}

	var replaces *x509.Certificate
	c.mu.Lock()
	if held := c.held.Load(); held != nil && !c.window[0].IsZero() {
		replaces = held.Leaf
	}
	c.mu.Unlock()
	c.log.Info("ordering a certificate", "directory", c.directory)
	issued, notBefore, err := i.order(ctx, c.name, replaces)
	if err != nil {
		if ctx.Err() == nil {
			c.noteFailure(err, notBefore)
		}
		return nil
	}
	// It is stored before it serves, so that a restart finds what a client has seen.
	c.copyToDisk(i, issued)
	err = i.storage.save(c.key(), issued.pem, 0)
	c.hold(issued)
	c.log.Info("certificate obtained", "expires", issued.Leaf.NotAfter)
	if err != nil {
		return fmt.Errorf("storage: %w", err)
	}
	return nil
}

func (c *certificate) noteFailure(err error, notBefore time.Time) {
	problem, answered := errors.AsType[protocol.Problem](err)
	refused := answered && problem.Status < 500 || errors.Is(err, errExampleName) || errors.Is(err, errUnusable)
	message := err.Error()
	if answered && problem.Detail != "" {
		message = "the authority says: " + problem.Detail // without the URLs around it
	}
	err = fmt.Errorf("%.1000s", format.Printable(message)) // it may quote a whole page
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fail(refused, notBefore, time.Now())
	c.orderErr = err
	c.log.Error("cannot get a certificate", "error", err, "retry_in", time.Until(c.retryAt).Round(time.Second))
}
