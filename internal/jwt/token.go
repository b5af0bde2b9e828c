// Package jwt reads signed JSON Web Tokens and the keys that verify them. It has
// no clock or socket, and leaves the cryptography to go-jose and the standard
// library. No error quotes a token or a secret.
package jwt

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// MaxSize is the length of the longest token that is read.
const MaxSize = 32 << 10

// A Token is a well-formed token. Nothing in it is to be believed before a key
// has verified it.
type Token struct {
	// Raw is the token as it was sent.
	Raw string
	// Algorithm and Type are in their normal spellings.
	Algorithm, KeyID, Type string
	Claims                 Claims
	// Expires, NotBefore and IssuedAt are zero if the token lacks them.
	Expires, NotBefore, IssuedAt time.Time
}

// Parse reads a token in compact form, with no cryptography. The result keeps no
// reference to raw.
func Parse(raw []byte) (t Token, ok bool) {
	if len(raw) > MaxSize || bytes.Count(raw, []byte(".")) != 2 {
		return t, false
	}
	parts := bytes.SplitN(raw, []byte("."), 3)
	header, ok := parsePart(parts[0])
	// No extension is understood, so none may be critical (RFC 7515, section 4.1.11).
	if !ok || header.Get("alg").Kind != String || header.Get("crit").Kind != Absent || header.Get("b64").Kind != Absent {
		return t, false
	}
	if _, ok := decode(parts[2]); !ok {
		return t, false
	}
	if t.Claims, ok = parsePart(parts[1]); !ok {
		return t, false
	}
	for name, date := range map[string]*time.Time{"exp": &t.Expires, "nbf": &t.NotBefore, "iat": &t.IssuedAt} {
		if *date, ok = t.Claims.Get(name).Time(); !ok {
			return t, false
		}
	}
	text := func(name string) string { return string(header.Get(name).Text()) }
	t.Raw, t.Algorithm, t.KeyID, t.Type = string(raw), NormalAlgorithm(text("alg")), text("kid"), NormalType(text("typ"))
	return t, true
}

// ID returns what lists know the token by: its jti or else, as Microsoft Entra
// calls it, its uti. It is nil if the token has neither.
func (t *Token) ID() []byte {
	for _, name := range []string{"jti", "uti"} {
		if id := t.Claims.Get(name).Text(); len(id) > 0 {
			return id
		}
	}
	return nil
}

// encoding is strict so that one signature has one spelling.
var encoding = base64.RawURLEncoding.Strict()

func decode(part []byte) ([]byte, bool) {
	decoded, err := encoding.AppendDecode(nil, part)
	return decoded, err == nil
}

func parsePart(part []byte) (Claims, bool) {
	text, ok := decode(part)
	if !ok {
		return Claims{}, false
	}
	return parseClaims(text)
}

// SignedBy reports whether key made the token's signature, with an algorithm
// that is the key's own.
func (t *Token) SignedBy(key *Key) bool {
	if !key.Fits(t.Algorithm) {
		return false
	}
	if public, ok := key.material.(ed25519.PublicKey); ok { // go-jose knows only one of its names
		dot := strings.LastIndexByte(t.Raw, '.')
		signature, _ := decode([]byte(t.Raw[dot+1:])) // Parse has checked it
		return ed25519.Verify(public, []byte(t.Raw[:dot]), signature)
	}
	signed, err := jose.ParseSignedCompact(t.Raw, []jose.SignatureAlgorithm{jose.SignatureAlgorithm(t.Algorithm)})
	if err == nil {
		_, err = signed.Verify(key.material)
	}
	return err == nil
}
