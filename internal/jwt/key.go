package jwt

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

// Algorithms are those that tokens may be signed with.
var Algorithms = []string{
	"HS256", "HS384", "HS512", "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA",
}

// NormalAlgorithm spells a name as Algorithms does. Ed25519 is the newer name for
// EdDSA with the only curve that is supported (RFC 9864).
func NormalAlgorithm(name string) string {
	if name == "Ed25519" {
		return "EdDSA"
	}
	return name
}

// Limits on keys. docs/jwt.md states them.
const (
	MaxKeySetSize = 1 << 20 // bytes
	maxKeys       = 256     // in one set or file
	minSecret     = 32      // bytes (RFC 7518, section 3.2)
	minRSA        = 2048    // bits (RFC 7518, section 3.3)
	maxRSA        = 8192
)

// A Key verifies signatures. Its type, never a token, decides the algorithms.
type Key struct {
	// ID is the kid of the tokens that the key is for. Empty means any.
	ID string

	algorithms []string
	material   any // a public key, or a secret's bytes
}

// NewSecret returns the key for a shared secret. The error continues a sentence
// that names the secret.
func NewSecret(secret []byte) (*Key, error) {
	// Whoever has a public key could sign with it as a secret.
	switch {
	case bytes.Contains(secret, []byte("-----BEGIN")):
		return nil, errors.New("is a PEM key, not a shared secret; name its file with key_file")
	case bytes.Contains(secret, []byte(`"kty"`)):
		return nil, errors.New("is a JWK, not a shared secret; name its file with key_file")
	}
	return newKey(secret)
}

func newKey(material any) (*Key, error) {
	k := &Key{material: material}
	switch m := material.(type) {
	case []byte:
		if len(m) < minSecret {
			return nil, fmt.Errorf("is shorter than %d bytes, so it can be guessed; make one with: openssl rand -hex 32", minSecret)
		}
		// Each takes a secret as long as its hash: 32, 48 or 64 bytes.
		k.algorithms = []string{"HS256", "HS384", "HS512"}[:min(len(m)/16-1, 3)]
	case *rsa.PublicKey:
		if bits := m.N.BitLen(); bits < minRSA || bits > maxRSA {
			return nil, fmt.Errorf("is an RSA key of %d bits; use %d to %d", bits, minRSA, maxRSA)
		}
		k.algorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512"}
	case *ecdsa.PublicKey:
		k.algorithms = map[string][]string{"P-256": {"ES256"}, "P-384": {"ES384"}, "P-521": {"ES512"}}[m.Params().Name]
	case ed25519.PublicKey:
		k.algorithms = []string{"EdDSA"}
	}
	if k.algorithms == nil {
		return nil, errors.New("is of an unknown type; use RSA, P-256, P-384, P-521 or Ed25519")
	}
	return k, nil
}

// Fits reports whether the key is for an algorithm.
func (k *Key) Fits(algorithm string) bool { return slices.Contains(k.algorithms, algorithm) }

// IsSecret reports whether the key can sign as well as verify.
func (k *Key) IsSecret() bool {
	_, secret := k.material.([]byte)
	return secret
}

// Equal reports whether two keys verify the same tokens.
func (k *Key) Equal(other *Key) bool {
	if k.ID != other.ID || !slices.Equal(k.algorithms, other.algorithms) {
		return false
	}
	if public, ok := k.material.(interface{ Equal(crypto.PublicKey) bool }); ok {
		return public.Equal(other.material)
	}
	secret, _ := other.material.([]byte)
	return bytes.Equal(k.material.([]byte), secret)
}

// ParseKeySet reads a JWKS, or a single JWK. A key that cannot verify signatures
// does not spoil the others (RFC 7517, section 5): skipped says why for each.
func ParseKeySet(text []byte) (keys []*Key, skipped []error, err error) {
	var set struct {
		Keys []json.RawMessage
		Kty  string
	}
	err = json.Unmarshal(text, &set)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, nil, fmt.Errorf("is not valid JSON on line %d", 1+bytes.Count(text[:syntax.Offset], []byte("\n")))
	}
	if set.Keys == nil && set.Kty != "" {
		set.Keys = []json.RawMessage{text}
	}
	if err != nil || set.Keys == nil {
		return nil, nil, errors.New(`is not a JWKS, which looks like {"keys": [...]}`)
	}
	if len(set.Keys) > maxKeys {
		return nil, nil, fmt.Errorf("has %d keys; the limit is %d", len(set.Keys), maxKeys)
	}
	for i, entry := range set.Keys {
		if key, err := parseJWK(entry); err != nil {
			skipped = append(skipped, fmt.Errorf("key %d %w", i+1, err))
		} else {
			keys = append(keys, key)
		}
	}
	return keys, skipped, nil
}

// keyMembers are the parts of a JWK that verifying needs. go-jose would refuse the
// whole key for a flaw in another, such as a certificate or its thumbprint.
type keyMembers struct {
	Type      string `json:"kty"`
	KeyID     string `json:"kid,omitempty"`
	Use       string `json:"use,omitempty"`
	Algorithm string `json:"alg,omitempty"`
	Curve     string `json:"crv,omitempty"`

	N string `json:"n,omitempty"`
	E string `json:"e,omitempty"`
	X string `json:"x,omitempty"`
	Y string `json:"y,omitempty"`
	K string `json:"k,omitempty"`

	// Operations is nil if the key does not say.
	Operations []string `json:"key_ops,omitempty"`
}

// toRawURL mends the plain or padded base64 that some issuers publish.
var toRawURL = strings.NewReplacer("+", "-", "/", "_", "=", "")

func (m keyMembers) material() (any, error) {
	for _, encoded := range []*string{&m.N, &m.E, &m.X, &m.Y, &m.K} {
		*encoded = toRawURL.Replace(*encoded)
	}
	var jwk jose.JSONWebKey
	text, err := json.Marshal(m)
	if err == nil {
		err = jwk.UnmarshalJSON(text)
	}
	return jwk.Key, err
}

var errIncomplete = errors.New("is incomplete or damaged, or has an unknown curve")

func parseJWK(text []byte) (*Key, error) {
	var jwk keyMembers
	if json.Unmarshal(text, &jwk) != nil {
		return nil, errIncomplete
	}
	if !slices.Contains([]string{"RSA", "EC", "OKP", "oct"}, jwk.Type) {
		return nil, fmt.Errorf("is of an unknown type, %.12q; its kty must be RSA, EC, OKP or oct", jwk.Type)
	}
	jwk.Algorithm = NormalAlgorithm(jwk.Algorithm)
	material, err := jwk.material()
	if err != nil {
		return nil, errIncomplete
	}
	signs := slices.Contains(jwk.Operations, "verify") || slices.Contains(jwk.Operations, "sign")
	if (jwk.Use != "" && jwk.Use != "sig") || (jwk.Operations != nil && !signs) {
		return nil, errors.New("is not for signatures")
	}
	key, err := newKey(material)
	if err != nil {
		return nil, err
	}
	if jwk.Algorithm != "" {
		if !key.Fits(jwk.Algorithm) {
			return nil, fmt.Errorf("is marked for the algorithm %.20q, which it cannot verify", jwk.Algorithm)
		}
		key.algorithms = []string{jwk.Algorithm}
	}
	key.ID = jwk.KeyID
	return key, nil
}
