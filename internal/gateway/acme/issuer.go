package acme

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"time"

	"github.com/mholt/acmez/v3"
	protocol "github.com/mholt/acmez/v3/acme"
	"golang.org/x/sync/semaphore"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/redisconn"
)

const (
	// maxOrders keeps a config with many new names within an authority's limit on requests.
	maxOrders    = 4
	orderTimeout = 5 * time.Minute
)

var (
	exampleName    = regexp.MustCompile(`(^|\.)example\.(com|net|org)$`)
	errExampleName = errors.New("the name is reserved for examples, so the authority was not asked; use a domain of your own")
	errUnusable    = errors.New("the authority sent an unusable certificate")
)

// An issuer is one account at one authority, with its storage.
type issuer struct {
	settings *config.ACME
	redis    *redisconn.Conn
	hasPlain bool // some listener can answer HTTP-01
	log      *slog.Logger
	storage  storage
	// local is the storage if that is on disk, or else a copy of its certificates. It may be nil.
	local  storage
	orders *semaphore.Weighted
}

func newIssuer(settings *config.ACME, redis *redisconn.Conn, hasPlain bool, log *slog.Logger) *issuer {
	i := &issuer{settings: settings, redis: redis, hasPlain: hasPlain, log: log, orders: semaphore.NewWeighted(maxOrders)}
	if settings.Dir != "" {
		i.local = newDisk(settings)
	}
	if i.storage = i.local; settings.InRedis {
		i.storage = newRedisStorage(redis, settings)
	}
	return i
}

func (i *issuer) canReuseFor(settings *config.ACME, redis *redisconn.Conn, hasPlain bool) bool {
	a, b := i.settings, settings
	return a.Directory == b.Directory && a.Email == b.Email && a.RootCAs.Equal(b.RootCAs) && a.Dir == b.Dir &&
		a.InRedis == b.InRedis && i.redis == redis && i.hasPlain == hasPlain
}

func (i *issuer) renewalInfo(ctx context.Context, leaf *x509.Certificate) (protocol.RenewalInfo, error) {
	if err := i.orders.Acquire(ctx, 1); err != nil {
		return protocol.RenewalInfo{}, err
	}
	defer i.orders.Release(1)
	ctx, cancel := context.WithTimeout(ctx, adviceTimeout)
	defer cancel()
	s := newSession(i.settings)
	defer s.close()
	return s.client.GetRenewalInfo(ctx, leaf)
}

// order returns a certificate with a new key. With an error may come the time before which
// the authority wants no other order.
func (i *issuer) order(ctx context.Context, name string, replaces *x509.Certificate) (_ *bundle, notBefore time.Time, _ error) {
	if i.settings.Directory == config.DefaultACMEDirectory && exampleName.MatchString(name) {
		return nil, notBefore, errExampleName
	}
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	s := newSession(i.settings)
	defer s.close()
	account, err := i.signIn(ctx, s.client)
	if err != nil {
		return nil, s.notBefore, fmt.Errorf("account: %w", err)
	}
	issued, err := i.obtain(ctx, s.client, account, name, replaces)
	if replaces != nil && refusesOrder(err) && s.notBefore.IsZero() {
		// The authority may have lost the old certificate, or know it as another account's.
		issued, err = i.obtain(ctx, s.client, account, name, nil)
	}
	return issued, s.notBefore, err
}

// refusesOrder reports whether err is the authority's answer to an order, and no failed validation.
func refusesOrder(err error) bool {
	problem, answered := errors.AsType[protocol.Problem](err)
	return answered && problem.Resource == nil
}

func (i *issuer) obtain(ctx context.Context, client *protocol.Client, account protocol.Account, name string, replaces *x509.Certificate) (*bundle, error) {
	key, keyPEM, err := newKey()
	if err != nil {
		return nil, err
	}
	request, err := acmez.NewCSR(key, []string{name})
	if err != nil {
		return nil, err
	}
	order, err := acmez.OrderParametersFromCSR(account, request)
	if err != nil {
		return nil, err
	}
	order.Replaces = replaces
	solvers := map[string]acmez.Solver{protocol.ChallengeTypeTLSALPN01: solver{i.storage}}
	if i.hasPlain {
		solvers[protocol.ChallengeTypeHTTP01] = solver{i.storage}
	}
	chains, err := (&acmez.Client{Client: client, ChallengeSolvers: solvers}).ObtainCertificate(ctx, order)
	if err != nil {
		return nil, err
	} else if len(chains) == 0 {
		return nil, errUnusable
	}
	issued, err := parseBundle(name, append(keyPEM, chains[0].ChainPEM...))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnusable, err)
	}
	return issued, nil
}

func newKey() (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}
