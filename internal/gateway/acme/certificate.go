package acme

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"example.com/plateau/internal/certs"
	"example.com/plateau/internal/gateway/observe/status"
)

// A certificate is the state of one name at one authority. It outlasts reloads.
type certificate struct {
	name, directory string
	log             *slog.Logger
	issuer          atomic.Pointer[issuer]
	held            atomic.Pointer[bundle] // nil until the first is had
	// standIn is from the authority that an earlier config named. It serves until there is one to hold.
	standIn *tls.Certificate
	lookups singleflight.Group // of the challenge
	drop    context.CancelFunc
	wake    chan struct{}

	warnOfDamage, warnOfNoCopy sync.Once

	mu sync.Mutex
	schedule
	orderErr, storageErr error
}

// A bundle is a chain and its key. They are stored as one value, so that nobody reads half.
type bundle struct {
	*tls.Certificate
	pem []byte
}

func parseBundle(name string, text []byte) (*bundle, error) {
	cert, err := certs.ParsePair(text, nil)
	if err == nil {
		err = cert.Leaf.VerifyHostname(name)
	}
	return &bundle{cert, text}, err
}

func newCertificate(name, directory string, earlier []*certificate, log *slog.Logger) *certificate {
	c := &certificate{name: name, directory: directory, log: log.With("name", name), wake: make(chan struct{}, 1)}
	for _, other := range earlier {
		c.standIn = cmp.Or(c.standIn, other.serving())
	}
	return c
}

func (c *certificate) serving() *tls.Certificate {
	if b := c.held.Load(); b != nil {
		return b.Certificate
	}
	return c.standIn
}

func (c *certificate) key() string { return "certificates/" + c.name + ".pem" }

// hold serves b from now on.
func (c *certificate) hold(b *bundle) {
	c.mu.Lock()
	defer c.mu.Unlock()
	replaces := c.held.Swap(b) != nil
	c.schedule, c.orderErr = newSchedule(b.Leaf.NotBefore, b.Leaf.NotAfter, replaces, time.Now()), nil
}

// loadFrom takes up the certificate in s, unless the one that is held is newer.
// It reports whether s then has the one that is held.
func (c *certificate) loadFrom(s storage) (same bool, err error) {
	text, err := s.load(c.key())
	held := c.held.Load()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case held != nil && bytes.Equal(text, held.pem):
		return true, nil
	}
	stored, err := parseBundle(c.name, text)
	if err != nil {
		c.warnOfDamage.Do(func() { c.log.Warn("the stored certificate is damaged, and will be replaced", "error", err) })
		return false, nil
	}
	if held != nil && held.Leaf.NotBefore.After(stored.Leaf.NotBefore) {
		return false, nil
	}
	c.hold(stored)
	c.log.Info("certificate loaded from storage", "expires", stored.Leaf.NotAfter)
	return true, nil
}

// syncWith leaves the newer of the two certificates both in s and in memory. That takes up
// a replica's renewal, and mends a storage that was emptied or could not be written.
func (c *certificate) syncWith(s storage) error {
	same, err := c.loadFrom(s)
	if held := c.held.Load(); err == nil && !same && held != nil {
		err = s.save(c.key(), held.pem, 0)
	}
	if err != nil {
		return fmt.Errorf("storage: %w", err)
	}
	return nil
}

func (c *certificate) status() status.Certificate {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := status.Certificate{Name: c.name, Renews: c.renewAt}
	if cert := c.serving(); cert != nil {
		s.Expires = cert.Leaf.NotAfter
	}
	if err := cmp.Or(c.storageErr, c.orderErr); err != nil {
		s.Error = err.Error()
	}
	if c.orderErr != nil {
		s.Retries = c.retryAt
	}
	return s
}
