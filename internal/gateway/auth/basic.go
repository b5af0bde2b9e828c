package auth

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"hash/maphash"
	"strings"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/credentials"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/rate"
	"example.com/plateau/internal/sys/mono"
)

const (
	// maxCredentials bounds user:password. The cost of SHA crypt grows with a password's length.
	maxCredentials = 512
	// The key of a checked password has the stored hash, so these only bound how long memory holds a trace of it.
	keepRightPassword = time.Hour
	keepWrongPassword = time.Minute
)

// passwordSalt keeps the digests of passwords from being computed outside this process.
var passwordSalt = rand.Text()

// basic is the method for HTTP Basic credentials.
type basic struct {
	users          *followed[userTable]
	decisions      *decisions
	hashing        *hashQueue
	counts         *checkCounts
	missing, wrong *Refusal
}

type userTable struct {
	byName map[string]*user
	all    []*user
}

type user struct {
	hash     credentials.Hash
	identity *attr.Identity
}

func (g *Generation) newBasic(a *config.Auth) *basic {
	index := func(file *credentials.Htpasswd) (*userTable, int) {
		t := &userTable{byName: make(map[string]*user, len(file.Users))}
		for _, entry := range file.Users {
			u := &user{entry.Hash, newIdentity(a, []byte(entry.Name), nil)}
			t.byName[entry.Name], t.all = u, append(t.all, u)
		}
		return t, len(t.all)
	}
	challenge := `Basic realm="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(a.Basic.Realm) + `"`
	return &basic{
		users:     startFollowing(g, a.Name, a.Basic.File, a.Basic.Loaded, credentials.ReadHtpasswd, index),
		decisions: g.decisionCache(), hashing: g.registry.hashing, counts: g.countsOf(a.Name),
		missing: refuse(missingPassword).withChallenge(challenge), wrong: refuse(wrongPassword).withChallenge(challenge),
	}
}

func (m *basic) check(r *Request) (*attr.Identity, *Refusal) {
	encoded, found, refusal := findAuthorization(r.Fields, "Basic")
	if refusal != nil {
		return nil, refusal
	} else if !found {
		return nil, m.missing
	}
	if encoded = bytes.TrimRight(encoded, "="); base64.RawStdEncoding.DecodedLen(len(encoded)) > maxCredentials {
		return nil, m.wrong
	}
	pair, err := base64.RawStdEncoding.AppendDecode(r.text[:0], encoded)
	name, password, ok := bytes.Cut(pair, []byte(":"))
	u, known := m.users.Load().find(name)
	if err != nil || !ok || u == nil {
		return nil, m.wrong
	}

	// A kept password is confirmed at once, which would let anyone test guesses at full speed.
	// So it is kept only for the address that has shown it.
	address := rate.Network(r.Client).Addr().As16()
	r.text = append(append(append(append(pair, 0), u.hash.Text...), address[:]...), passwordSalt...)
	if known {
		r.text = append(r.text, 1)
	}
	key := sha256.Sum256(r.text)
	d := m.decisions.get(key[:], r.Now)
	if d != nil {
		m.counts.cached.Add(1)
	} else {
		d = m.await(r, key, name, func() bool { return u.hash.Verify(password) && known })
	}
	switch {
	case d == nil:
		return nil, unanswered
	case d.refusal == refuse(passwordsBusy):
		return nil, d.refusal
	case d.refusal != nil || !known:
		return nil, m.wrong
	}
	return u.identity, nil
}

var decoySeed = maphash.MakeSeed()

// find returns some other user for a name that is unknown, and always the same one. Checking that
// hash takes as long as for a real name, even in a file of mixed costs. With no users, it returns nil.
func (t *userTable) find(name []byte) (u *user, known bool) {
	if len(t.all) == 0 {
		return nil, false
	}
	decoy := t.all[maphash.Bytes(decoySeed, name)%uint64(len(t.all))]
	if u, known = t.byName[string(name)]; known {
		return u, true
	}
	return decoy, false
}

// await returns nil if the caller stops waiting.
func (m *basic) await(r *Request, key [sha256.Size]byte, name []byte, verify func() bool) *decision {
	ctx, end := r.waitContext()
	defer end()
	return m.decisions.resolve(ctx, key[:], func() *decision {
		return m.decide(ctx, guesser{rate.AddressKey(r.Client), rate.BytesKey(name)}, verify)
	})
}

func (m *basic) decide(ctx context.Context, who guesser, verify func() bool) *decision {
	switch right, ran := m.hashing.run(ctx, who, verify); {
	case right:
		m.counts.allowed.Add(1)
		return &decision{expires: mono.Now().After(keepRightPassword)}
	case ran:
		m.counts.refused.Add(1)
		return &decision{refusal: refuse(wrongPassword), expires: mono.Now().After(keepWrongPassword)}
	case ctx.Err() != nil:
		return nil
	}
	m.counts.failed.Add(1)
	return &decision{refusal: refuse(passwordsBusy)}
}
