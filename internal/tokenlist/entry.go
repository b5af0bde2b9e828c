// Package tokenlist defines how the allow-list and the deny-list of tokens are
// kept, in Redis and in a file. docs/jwt.md describes both formats.
package tokenlist

import "time"

// An Entry is one change to the lists.
type Entry struct {
	Kind Kind
	// Name is a jti, or a subject for DenySubject.
	Name string
	// Before is for DenySubject: tokens issued earlier are refused.
	Before time.Time
	// Until is when the entry lapses. Zero means never.
	Until time.Time
}

// A Kind is what an entry does. Allow and Deny each undo the other.
type Kind uint8

// The kinds of entries.
const (
	Allow Kind = iota
	Deny
	DenySubject
)

// A Question describes a token, and names the lists that it must satisfy.
type Question struct {
	// ID and Subject are the claims jti and sub. Nil means the token has none.
	ID, Subject []byte
	// IssuedAt is zero if the token does not say, which counts as long ago.
	IssuedAt time.Time

	AllowList, DenyList bool
}

// A Verdict is what the lists say of a token.
type Verdict uint8

// The verdicts.
const (
	Admitted Verdict = iota
	Unlisted         // not on the allow-list
	Revoked          // on the deny-list
)
