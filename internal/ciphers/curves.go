package ciphers

import (
	"crypto/tls"
	"regexp"
	"slices"
	"strings"
)

var curves = []struct {
	id    tls.CurveID
	names []string
}{
	{tls.X25519MLKEM768, []string{"X25519MLKEM768"}},
	{tls.SecP256r1MLKEM768, []string{"SecP256r1MLKEM768"}},
	{tls.SecP384r1MLKEM1024, []string{"SecP384r1MLKEM1024"}},
	{tls.X25519, []string{"X25519"}},
	{tls.CurveP256, []string{"P-256", "P256", "CurveP256", "secp256r1", "prime256v1"}},
	{tls.CurveP384, []string{"P-384", "P384", "CurveP384", "secp384r1"}},
	{tls.CurveP521, []string{"P-521", "P521", "CurveP521", "secp521r1"}},
}

var (
	insecureCurve = regexp.MustCompile(`(?i)^(sec[pt]|prime|P-?)(1\d\d|2[23]\d)`)
	missingCurve  = regexp.MustCompile(`(?i)^(X448|ffdhe\d+|brainpool\w+|sect\w+|secp256k1|MLKEM\d+|X25519Kyber\w+)$`)
)

// Curves reads a list of key exchanges, such as nginx's ssl_ecdh_curve. "auto" is all of them.
func Curves(list string) (c Choice[tls.CurveID]) {
	for _, written := range split(strings.ReplaceAll(list, "/", ":")) {
		// OpenSSL's marks for an optional curve and for a key share change nothing for a server.
		name, found := strings.TrimLeft(written, "?*"), false
		is := func(other string) bool { return strings.EqualFold(name, other) }
		for _, curve := range curves {
			if is("auto") || is("default") || slices.ContainsFunc(curve.names, is) {
				if found = true; !slices.Contains(c.IDs, curve.id) {
					c.IDs, c.Names = append(c.IDs, curve.id), append(c.Names, curve.names[0])
				}
			}
		}
		switch {
		case found:
		case insecureCurve.MatchString(name):
			c.Insecure = append(c.Insecure, written)
		case missingCurve.MatchString(name):
			c.Missing = append(c.Missing, written)
		default:
			c.Unknown = append(c.Unknown, written)
		}
	}
	return c
}

// IsPostQuantum reports whether a key exchange includes ML-KEM, which needs TLS 1.3.
func IsPostQuantum(id tls.CurveID) bool { return strings.Contains(id.String(), "MLKEM") }
