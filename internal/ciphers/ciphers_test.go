package ciphers_test

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/plateau/internal/ciphers"
)

func describe[ID any](c ciphers.Choice[ID]) string {
	text := strings.Join(c.Names, " ")
	for i, list := range [][]string{c.Insecure, c.Missing, c.Fixed, c.Unknown} {
		if list != nil {
			text += fmt.Sprint(" ", []string{"insecure", "missing", "fixed", "unknown"}[i], len(list))
		}
	}
	return strings.TrimSpace(text)
}

func TestSuites(t *testing.T) {
	for list, want := range map[string]string{
		"'ECDHE-RSA-AES128-GCM-SHA256:DHE-RSA-AES128-GCM-SHA256';":                        "ECDHE-RSA-AES128-GCM-SHA256 missing1",
		"tls_ecdhe_rsa_with_aes_256_gcm_sha384, TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305":     "ECDHE-RSA-AES256-GCM-SHA384 ECDHE-RSA-CHACHA20-POLY1305",
		"EECDH+aRSA+AESGCM:EDH+AESGCM:!AES128:@SECLEVEL=2":                                "ECDHE-RSA-AES256-GCM-SHA384 missing1",
		"HIGH:!aNULL:!MD5:!AES:+RC4":                                                      "ECDHE-ECDSA-CHACHA20-POLY1305 ECDHE-RSA-CHACHA20-POLY1305",
		"!ECDSA:CHACHA20:-aRSA:ECDHE-RSA-AES128-SHA":                                      "ECDHE-RSA-AES128-SHA",
		"TLS_AES_128_GCM_SHA256:TLS13-CHACHA20-POLY1305-SHA256":                           "fixed2",
		"AES128-GCM-SHA256:DES-CBC3-SHA:ECDHE-RSA-RC4-SHA:RSA+AESGCM:ADH-AES128-SHA:LOW":  "insecure6",
		"ECDHE-RSA-AES256-SHA384:ECDHE-ECDSA-AES128-CCM:TLS_DHE_RSA_WITH_AES_128_CBC_SHA": "missing3",
		"ECDHE-RSA-AES128-GCM-SHA265:ECDHE-RSA-AES256-GCM-SHA256:!ECDHE-RSA-AES128-SHAA":  "unknown3",
	} {
		if got := describe(ciphers.Suites(list)); got != want {
			t.Errorf("%s\n got %s\nwant %s", list, got, want)
		}
	}
}

func TestSuitesAgreeWithGo(t *testing.T) {
	for _, s := range tls.CipherSuites() {
		if c := ciphers.Suites(s.Name); !slices.Equal(c.IDs, []uint16{s.ID}) && c.Fixed == nil {
			t.Errorf("%s is %s", s.Name, describe(c))
		}
	}
	for _, s := range tls.InsecureCipherSuites() {
		if c := ciphers.Suites(s.Name); c.IDs != nil || c.Unknown != nil {
			t.Errorf("%s is %s", s.Name, describe(c))
		}
	}
}

func TestCurves(t *testing.T) {
	for list, want := range map[string]string{
		"X25519:prime256v1:secp384r1:P-256":    "X25519 P-256 P-384",
		"?*X25519MLKEM768 / x25519:X448":       "X25519MLKEM768 X25519 missing1",
		"secp224r1:prime192v1:P-192:curve9000": "insecure3 unknown1",
		"auto":                                 "X25519MLKEM768 SecP256r1MLKEM768 SecP384r1MLKEM1024 X25519 P-256 P-384 P-521",
	} {
		if got := describe(ciphers.Curves(list)); got != want {
			t.Errorf("%s\n got %s\nwant %s", list, got, want)
		}
	}
}

func FuzzNamesReadBackTheSame(f *testing.F) {
	f.Add("HIGH:!SHA1:X25519:@STRENGTH")
	f.Fuzz(func(t *testing.T, list string) {
		if c := ciphers.Suites(list); !slices.Equal(ciphers.Suites(strings.Join(c.Names, ":")).IDs, c.IDs) {
			t.Errorf("suites %v", c.Names)
		}
		if c := ciphers.Curves(list); !slices.Equal(ciphers.Curves(strings.Join(c.Names, ":")).IDs, c.IDs) {
			t.Errorf("curves %v", c.Names)
		}
	})
}
