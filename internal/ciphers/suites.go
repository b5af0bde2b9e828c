// Package ciphers reads lists of TLS cipher suites and curves as people write them for
// OpenSSL, nginx and Go, and says which of them crypto/tls can safely offer.
package ciphers

import (
	"crypto/tls"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A Choice is what a list comes to. Entries that select nothing are kept as written.
type Choice[ID any] struct {
	// IDs are safe, and Names has a name for each that the list's reader accepts.
	IDs   []ID
	Names []string

	Insecure []string
	// Missing are sound, but crypto/tls does not have them.
	Missing []string
	// Fixed are suites of TLS 1.3, which are always on.
	Fixed   []string
	Unknown []string
}

type suite struct {
	id      uint16
	openSSL string
	// words are OpenSSL's keywords that select it, beside commonWords.
	words string
}

const commonWords = "ALL DEFAULT HIGH SECURE ECDHE EECDH ECDH KECDHE KEECDH "

var suites = []suite{
	{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, "ECDHE-ECDSA-AES128-GCM-SHA256", "ECDSA AECDSA AES AES128 AESGCM TLSV1.2"},
	{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, "ECDHE-RSA-AES128-GCM-SHA256", "ARSA AES AES128 AESGCM TLSV1.2"},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, "ECDHE-ECDSA-AES256-GCM-SHA384", "ECDSA AECDSA AES AES256 AESGCM TLSV1.2"},
	{tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, "ECDHE-RSA-AES256-GCM-SHA384", "ARSA AES AES256 AESGCM TLSV1.2"},
	{tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-ECDSA-CHACHA20-POLY1305", "ECDSA AECDSA CHACHA20 TLSV1.2"},
	{tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-RSA-CHACHA20-POLY1305", "ARSA CHACHA20 TLSV1.2"},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA, "ECDHE-ECDSA-AES128-SHA", "ECDSA AECDSA AES AES128 CBC SHA SHA1 TLSV1 TLSV1.0"},
	{tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA, "ECDHE-RSA-AES128-SHA", "ARSA AES AES128 CBC SHA SHA1 TLSV1 TLSV1.0"},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA, "ECDHE-ECDSA-AES256-SHA", "ECDSA AECDSA AES AES256 CBC SHA SHA1 TLSV1 TLSV1.0"},
	{tls.TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA, "ECDHE-RSA-AES256-SHA", "ARSA AES AES256 CBC SHA SHA1 TLSV1 TLSV1.0"},
}

// matches takes a name, or keywords joined by + that must all hold, in upper case.
func (s suite) matches(entry string) bool {
	// Go's older names for ChaCha20 lack the hash.
	if name := tls.CipherSuiteName(s.id); entry == s.openSSL || entry == name || strings.HasSuffix(entry, "POLY1305") && entry+"_SHA256" == name {
		return true
	}
	words := strings.Fields(commonWords + s.words)
	return !slices.ContainsFunc(strings.Split(entry, "+"), func(word string) bool { return !slices.Contains(words, word) })
}

// These sort the entries that select nothing, in this order.
var (
	fixedSuite = regexp.MustCompile(`^(TLS_|TLS13-)(AES|CHACHA20)[-_]`)
	// Broken ciphers and hashes, no authentication, and key exchange without forward secrecy.
	insecureSuite = regexp.MustCompile(`RC[24]|DES|NULL|MD5|IDEA|SEED|ANON|^(EXP|LOW|MEDIUM|SSLV[23]|A(EC)?DH\b|ECDH-|TLS_(RSA|ECDH|DH)_|(AES|ARIA|CAMELLIA)(128|256)-)|(^|\+)K?RSA($|\+)`)
	missingSuite  = regexp.MustCompile(`(^|[-_+])(K?DHE?|K?EDH|DSS|PSK|SRP|(AES)?CCM8?|CAMELLIA\d*|ARIA\w*)($|[-_+])|(AES(128|256)-|_CBC_|^|\+)SHA(256|384)($|\+)|-POLY1305-OLD$`)
)

// Suites reads a list of cipher suites for TLS 1.2, such as nginx's ssl_ciphers. It takes
// IANA's names, OpenSSL's names and keywords, and its ! and - to remove. crypto/tls chooses
// the order itself, so entries that only sort are passed over.
func Suites(list string) (c Choice[uint16]) {
	on, banned := make([]bool, len(suites)), make([]bool, len(suites))
	for _, written := range split(list) {
		entry, _, _ := strings.Cut(strings.ToUpper(written), "@")
		if entry == "" || entry[0] == '+' {
			continue
		}
		name, found := strings.TrimLeft(entry, "!-"), false
		for i, s := range suites {
			if s.matches(name) {
				found, on[i], banned[i] = true, name == entry, banned[i] || entry[0] == '!'
			}
		}
		switch {
		case found:
		case name != entry:
			// What is not on needs no removing, but a misspelt suite would stay on.
			if strings.Contains(name, "ECDHE") && !insecureSuite.MatchString(name) && !missingSuite.MatchString(name) {
				c.Unknown = append(c.Unknown, written)
			}
		case fixedSuite.MatchString(name):
			c.Fixed = append(c.Fixed, written)
		case insecureSuite.MatchString(name):
			c.Insecure = append(c.Insecure, written)
		case missingSuite.MatchString(name):
			c.Missing = append(c.Missing, written)
		default:
			c.Unknown = append(c.Unknown, written)
		}
	}
	for i, s := range suites {
		if on[i] && !banned[i] {
			c.IDs, c.Names = append(c.IDs, s.id), append(c.Names, s.openSSL)
		}
	}
	return c
}

// split also drops the quotes and the semicolon of a line from nginx's config.
func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(`:,;"'`, r) || unicode.IsSpace(r) })
}
