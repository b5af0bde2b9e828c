package gateway_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"testing"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway"
	"example.com/plateau/internal/testkit/certstest"
)

func TestHandshakesKeepToTheListenersChoices(t *testing.T) {
	t.Parallel()
	ca := certstest.NewCA(t)
	leaf := ca.Server()
	for settings, want := range map[string]string{
		"ciphers: HIGH":                            "TLS 1.3 X25519MLKEM768",
		"curves: secp384r1":                        "TLS 1.3 CurveP384",
		"max_version: 1.2, ciphers: AES256+AESGCM": "TLS 1.2 X25519 TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
	} {
		cfg, err := config.Parse("plateau.yaml", fmt.Appendf(nil, `
listeners: {name: main, address: "127.0.0.1:0", tls: {cert: %q, key: %q, %s}}
routes: {path: /, respond: {status: 200}}`, leaf.CertFile, leaf.KeyFile, settings))
		if err != nil {
			t.Fatal(err)
		}
		g, err := gateway.Start(cfg, gateway.Options{Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = g.Shutdown(context.Background()) })
		conn, err := tls.Dial("tcp", g.Addr("main").String(), &tls.Config{RootCAs: ca.Pool})
		if err != nil {
			t.Fatal(err)
		}
		state := conn.ConnectionState()
		conn.Close()
		got := fmt.Sprint(tls.VersionName(state.Version), " ", state.CurveID)
		if state.Version == tls.VersionTLS12 {
			got += " " + tls.CipherSuiteName(state.CipherSuite)
		}
		if got != want {
			t.Errorf("%s gives %s, want %s", settings, got, want)
		}
	}
}
