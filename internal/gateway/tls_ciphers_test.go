package gateway_test

import (
	"crypto/tls"
	"fmt"
	"testing"
)

func TestHandshakesKeepToTheListenersChoices(t *testing.T) {
	t.Parallel()
	for settings, agreed := range map[string]string{
		"ciphers: HIGH":                            "TLS 1.3 X25519MLKEM768",
		"curves: secp384r1":                        "TLS 1.3 CurveP384",
		"max_version: 1.2, ciphers: AES256+AESGCM": "TLS 1.2 X25519 TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
	} {
		gw := pairing{h1TLS, h1}.start(t, serving(t, settings))
		config := gw.clientTLS()
		config.CurvePreferences = nil
		state := gw.Visited(config)
		got := fmt.Sprint(tls.VersionName(state.Version), " ", state.CurveID)
		if state.Version == tls.VersionTLS12 {
			got += " " + tls.CipherSuiteName(state.CipherSuite)
		}
		want(t, "the outcome of "+settings, got, agreed)
	}
}
