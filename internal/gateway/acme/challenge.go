package acme

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/mholt/acmez/v3"
	protocol "github.com/mholt/acmez/v3/acme"
)

func challengeKey(name string) string { return "challenges/" + name + ".json" }

// A solver publishes a challenge in the storage, where every replica's listeners find it.
// The lock on the name keeps that to one at a time.
type solver struct{ storage storage }

func (s solver) Present(_ context.Context, c protocol.Challenge) error {
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return s.storage.save(challengeKey(c.Identifier.Value), text, orderTimeout)
}

func (s solver) CleanUp(_ context.Context, c protocol.Challenge) error {
	return s.storage.remove(challengeKey(c.Identifier.Value))
}

// pending finds an open challenge. Strangers can cause this, so the storage is asked
// only about the config's names, and about each once at a time.
func (m *Manager) pending(name, kind string) (protocol.Challenge, bool) {
	for _, c := range (*m.current.Load())[normalize(name)] {
		found, err, _ := c.lookups.Do("", func() (any, error) {
			var challenge protocol.Challenge
			text, err := c.issuer.Load().storage.load(challengeKey(c.name))
			if err == nil {
				err = json.Unmarshal(text, &challenge)
			}
			return challenge, err
		})
		if challenge := found.(protocol.Challenge); err == nil && challenge.Type == kind {
			return challenge, true
		}
	}
	return protocol.Challenge{}, false
}

// AnswerHTTP returns the body that meets an HTTP-01 challenge, or nil if none is open.
func (m *Manager) AnswerHTTP(host, token string) []byte {
	if c, ok := m.pending(host, protocol.ChallengeTypeHTTP01); ok && c.Token == token {
		return []byte(c.KeyAuthorization)
	}
	return nil
}

// IsTLSChallenge reports whether a handshake asks for TLS-ALPN-01 (RFC 8737).
func IsTLSChallenge(hello *tls.ClientHelloInfo) bool {
	return slices.Equal(hello.SupportedProtos, []string{acmez.ACMETLS1Protocol})
}

// AnswerTLS returns the config for such a handshake. That asks for no client certificate,
// so the connection must end with the handshake.
func (m *Manager) AnswerTLS(name string) (*tls.Config, error) {
	c, ok := m.pending(name, protocol.ChallengeTypeTLSALPN01)
	if !ok {
		return nil, fmt.Errorf("no ACME challenge is open for %q", name)
	}
	cert, err := acmez.TLSALPN01ChallengeCert(c)
	if err != nil {
		return nil, err
	}
	return &tls.Config{Certificates: []tls.Certificate{*cert}, NextProtos: []string{acmez.ACMETLS1Protocol}, SessionTicketsDisabled: true}, nil
}
