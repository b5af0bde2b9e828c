package config

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/ciphers"
	"example.com/plateau/internal/format"
)

var tlsVersions = map[string]uint16{"1.2": tls.VersionTLS12, "1.3": tls.VersionTLS13}

// handshakeRules sets the versions, cipher suites and curves of a listener.
func (b *builder) handshakeRules(s *spec.Listener, t *ListenerTLS) {
	t.MinVersion = tlsVersions[b.oneOf(&s.TLS.MinVersion, "1.2", "1.2", "1.3")]
	t.MaxVersion = tlsVersions[b.oneOf(&s.TLS.MaxVersion, "1.3", "1.2", "1.3")]
	if at := b.at(&s.TLS.MaxVersion); t.MaxVersion < t.MinVersion {
		at.fail("max_version is below min_version; remove one of them")
	} else if t.MaxVersion == tls.VersionTLS12 && s.HTTP3 {
		at.fail("http3 needs TLS 1.3; remove max_version or http3")
	}
	if at := b.at(&s.TLS.Ciphers); at.usable() && !at.origin().faulty {
		t.CipherSuites = cipherSuites(at, s.TLS.Ciphers, t, orDefault(s.HTTP2, true))
	}
	if at := b.at(&s.TLS.Curves); at.usable() && !at.origin().faulty {
		t.Curves = curves(at, s.TLS.Curves, t)
	}
}

func cipherSuites(at field, list []string, t *ListenerTLS, http2 bool) []uint16 {
	choice := ciphers.Suites(strings.Join(list, ":"))
	if !checkChosen(at, choice, "ECDHE-RSA-AES128-GCM-SHA256", "use ECDHE suites with GCM or CHACHA20, or leave ciphers out") {
		return nil
	}
	if len(choice.Fixed) > 0 {
		at.warn("the suites of TLS 1.3 are always on, and cannot be chosen; remove %s", listNames(choice.Fixed))
	}
	has := func(part string) bool {
		return slices.ContainsFunc(choice.IDs, func(id uint16) bool { return strings.Contains(tls.CipherSuiteName(id), part) })
	}
	isRSA := func(pair KeyPair) bool { return pair.Certificate.Leaf.PublicKeyAlgorithm == x509.RSA }
	switch hasOtherKey := t.ACME != nil || !every(t.Certificates, isRSA); {
	case t.MinVersion == tls.VersionTLS13:
		at.warn("ciphers has no effect with min_version 1.3, whose suites cannot be chosen")
	case len(choice.IDs) == 0:
		at.fail("ciphers leaves no suite for TLS 1.2; add one, or write min_version: 1.3 in its place")
	case t.ACME != nil && !has("_ECDSA_"), hasOtherKey && !has("_ECDSA_") && !slices.ContainsFunc(t.Certificates, isRSA):
		at.fail("ciphers has no suite for the listener's ECDSA certificates; add ECDHE-ECDSA-AES128-GCM-SHA256")
	case !hasOtherKey && len(t.Certificates) > 0 && !has("_RSA_"):
		at.fail("ciphers has no suite for the listener's RSA certificates; add ECDHE-RSA-AES128-GCM-SHA256")
	case http2 && !has("_GCM_") && !has("_CHACHA20_"):
		at.fail("HTTP/2 forbids all of these ciphers; add ECDHE-RSA-AES128-GCM-SHA256 and ECDHE-ECDSA-AES128-GCM-SHA256, or set http2: false")
	case http2 && !has("_AES_128_GCM_"):
		at.warn("HTTP/2 requires a suite with AES128-GCM, and some clients have no other; add ECDHE-RSA-AES128-GCM-SHA256 and ECDHE-ECDSA-AES128-GCM-SHA256")
	}
	return choice.IDs
}

func curves(at field, list []string, t *ListenerTLS) []tls.CurveID {
	choice := ciphers.Curves(strings.Join(list, ":"))
	if !checkChosen(at, choice, "X25519MLKEM768, X25519 or P-256", "use X25519, P-256 or a larger curve, or leave curves out") {
		return nil
	}
	if len(choice.IDs) == 0 {
		at.fail("curves leaves no curve; add X25519, or leave curves out")
	} else if t.MinVersion == tls.VersionTLS12 && every(choice.IDs, ciphers.IsPostQuantum) {
		at.fail("TLS 1.2 cannot use post-quantum curves; add X25519, or set min_version: 1.3")
	}
	return choice.IDs
}

// checkChosen reports what a list names but cannot have, and returns false if that is an error.
func checkChosen[ID any](at field, choice ciphers.Choice[ID], example, advice string) bool {
	if len(choice.Unknown) > 0 {
		at.fail("%s has %s, which is not known; write names like %s", at.key(), listNames(choice.Unknown), example)
	}
	if len(choice.Insecure) > 0 {
		at.fail("%s has the insecure %s; %s", at.key(), listNames(choice.Insecure), advice)
	}
	if len(choice.Missing) > 0 {
		at.warn("%s leaves out %s, which Go's TLS does not have", at.key(), listNames(choice.Missing))
	}
	return len(choice.Unknown)+len(choice.Insecure) == 0
}

func listNames(names []string) string {
	const most = 8
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, quote(name))
	}
	if len(names) > most {
		shown = append(shown, format.Count(int64(len(names)-most))+" more")
	}
	return format.List(shown, "and")
}
