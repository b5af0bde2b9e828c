package upstream

import (
	"crypto/hmac"
	"crypto/sha256"
	"math"

	"github.com/cespare/xxhash/v2"
)

// The hashes here must keep their results from one version to the next, or an upgrade
// would move every key and every user.

// An Affinity is the server that a request prefers. The zero value prefers no server.
type Affinity struct {
	// Server is the one that the request's cookie names. It wins over the key.
	Server *Server
	key    uint64
	hasKey bool
}

// SetKey has the request go by consistent hashing.
func (a *Affinity) SetKey(key []byte) { a.key, a.hasKey = xxhash.Sum64(key), true }

// suits reports whether a request would go to s, were s not ejected. A trial takes no other.
func (b *balancer) suits(affinity Affinity, s *Server) bool {
	switch {
	case affinity.Server != nil:
		return affinity.Server == s
	case affinity.hasKey:
		own := b.firstChoice(affinity.key, func(m *member) bool { return m.Server == s || m.usable() && !m.ejected.Load() && !m.backup })
		return own != nil && own.Server == s
	}
	return true
}

// leastOverflow is how many requests a server must have in flight before any of its keys
// go elsewhere. Below that, uneven load is chance or one client's burst.
const leastOverflow = 16

// byKey returns the key's own server, or its next choice while that one has too much load.
func (b *balancer) byKey(key uint64, eligible func(*Server) bool) *Server {
	own := b.firstChoice(key, func(m *member) bool { return eligible(m.Server) })
	if own == nil {
		return nil
	}
	if b.maxLoad == 0 || own.InFlight() < leastOverflow {
		return own.Server
	}
	inFlight, weights := 1, 0
	for _, m := range b.members {
		if eligible(m.Server) {
			inFlight, weights = inFlight+m.InFlight(), weights+m.weight
		}
	}
	bound := b.maxLoad * float64(inFlight) / float64(weights)
	hasRoom := func(m *member) bool {
		return float64(m.InFlight()) < max(leastOverflow, bound*float64(m.weight)) && eligible(m.Server)
	}
	if next := b.firstChoice(key, hasRoom); next != nil {
		return next.Server
	}
	return own.Server
}

// firstChoice is weighted rendezvous hashing: each server draws an exponential number
// from its address and the key, and the lowest wins. No server's draw depends on the
// others, so a key moves only to a server that comes or from one that goes.
func (b *balancer) firstChoice(key uint64, eligible func(*member) bool) (best *member) {
	lowest := math.Inf(1)
	for i := range b.members {
		m := &b.members[i]
		uniform := float64(mix(key^m.addressHash)>>11) / (1 << 53)
		// The draw is at least uniform/weight, which spares most servers the logarithm.
		if uniform >= lowest*float64(m.weight) {
			continue
		}
		if draw := -math.Log1p(-uniform) / float64(m.weight); draw < lowest && eligible(m) {
			best, lowest = m, draw
		}
	}
	return best
}

// mix is the finalizer of SplitMix64.
func mix(h uint64) uint64 {
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return h ^ h>>31
}

// A Token stands for a server in a cookie.
type Token [8]byte

// tokens are those of a balancer's servers.
type tokens struct {
	servers map[Token]*Server
	of      map[*Server]Token
}

// newTokens takes over from last, which has the same secret, what it can.
func newTokens(upstream, secret string, members []member, last tokens) tokens {
	t := tokens{make(map[Token]*Server, len(members)), make(map[*Server]Token, len(members))}
	for _, m := range members {
		token, known := last.of[m.Server]
		if !known {
			mac := hmac.New(sha256.New, []byte(secret))
			mac.Write([]byte(upstream + " " + m.Name))
			token = Token(mac.Sum(nil))
		}
		t.servers[token], t.of[m.Server] = m.Server, token
	}
	return t
}

// ServerOf returns the server that a token stands for, or nil.
func (t *Target) ServerOf(token Token) *Server { return t.balancer.Load().tokens.servers[token] }

// TokenOf reports false for a server that has left the upstream.
func (t *Target) TokenOf(s *Server) (Token, bool) {
	token, ok := t.balancer.Load().tokens.of[s]
	return token, ok
}
