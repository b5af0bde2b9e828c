package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/testkit/certstest"
)

func TestACMETakesTheHostsOfItsListener(t *testing.T) {
	state := t.TempDir()
	t.Setenv("STATE_DIRECTORY", state)
	file := certstest.NewCA(t).Server("*.files.example.com")
	c := mustParse(t, fmt.Sprintf(`
listeners:
  - {name: a, address: ":1", tls: {acme: true, cert: %q, key: %q}}
  - {name: b, address: ":2"}
defaults: {respond: {status: 200}}
routes:
  - {path: /a, host: [WWW.example.com., example.com, x.files.example.com, "*.files.example.com"]}
  - {path: /b, host: example.com, listeners: a}
  - {path: /c, host: other.example.com, listeners: b}`, file.CertFile, file.KeyFile))
	wantEqual(t, *c.Listeners[0].TLS.ACME, config.ACME{
		Names: []string{"example.com", "www.example.com"}, Directory: config.DefaultACMEDirectory, Dir: filepath.Join(state, "acme"),
	})
	if written, _ := os.ReadDir(state); len(written) > 0 || len(c.Warnings) > 0 {
		t.Errorf("loading wrote %v, and warned %v", written, c.Warnings)
	}
}

func TestACMEAndCipherAdvice(t *testing.T) {
	const name = "example.com"
	for _, c := range []struct{ tls, hosts, want string }{
		{"acme: true", `"*"`, "error: acme has no name to get a certificate for; give the listener's routes a host"},
		{"acme: true", `"*.example.com"`, `error: host "*.example.com" is a wildcard`},
		{"acme: true", "[example.com, 192.0.2.1]", `warning: leaves out host "192.0.2.1", which is an address`},
		{"acme: true", "[example.com, localhost]", `warning: "localhost", which is not a public name`},
		{"acme: {directory: 'https://127.0.0.1/dir'}", "app.internal", "none: "},
		{"acme: false", name, "error: tls has no cert"},
		{"acme: {email: ops}", name, "error: is not an email address"},
		{"acme: {directory: 'http://127.0.0.1/dir'}", name, "error: is not an https URL"},
		{"acme: {storage: redis}", name, "error: the config has no redis"},
		{"acme: {storage: 'redis://127.0.0.1'}", name, "error: is a URL"},
		{"acme: true, ciphers: 'HIGH:!aNULL:!MD5', curves: [X25519, prime256v1]", name, "none: "},
		{"acme: true, ciphers: [ECDHE+AESGCM, RC4-SHA]", name, `error: ciphers has the insecure "RC4-SHA"; use ECDHE`},
		{"acme: true, ciphers: 'ECDHE+AESGCM:DHE+AESGCM'", name, `warning: leaves out "DHE+AESGCM"`},
		{"acme: true, ciphers: TLS_AES_128_GCM_SHA256", name, "error: no suite for TLS 1.2"},
		{"acme: true, ciphers: aRSA", name, "error: no suite for the listener's ECDSA certificates"},
		{"acme: true, ciphers: SHA1", name, "error: HTTP/2 forbids all"},
		{"acme: true, ciphers: AES256", name, "warning: HTTP/2 requires a suite with AES128-GCM"},
		{"acme: true, ciphers: HIGH, min_version: 1.3", name, "warning: has no effect"},
		{"acme: true, curves: X25519MLKEM768", name, "error: TLS 1.2 cannot use post-quantum"},
		{"acme: true, curves: P-265", name, `error: "P-265", which is not known`},
		{"acme: true, min_version: 1.3, max_version: 1.2", name, "error: max_version is below"},
	} {
		cfg, err := config.Parse("plateau.yaml", fmt.Appendf(nil,
			"listeners: {address: ':1', tls: {%s}}\nroutes: {path: /, host: %s, respond: {status: 200}}", c.tls, c.hosts))
		kind, got := "error", fmt.Sprint(err)
		if err == nil {
			if kind, got = "warning", strings.Join(cfg.Warnings, "\n"); got == "" {
				kind = "none"
			}
		}
		if wantKind, want, _ := strings.Cut(c.want, ": "); kind != wantKind || !strings.Contains(got, want) {
			t.Errorf("%s for %s\n got %s: %s\nwant %s", c.tls, c.hosts, kind, got, c.want)
		}
	}
}

func TestDomainFlagsStandForAConfig(t *testing.T) {
	got, err := config.FromFlags(config.Flags{Domains: []string{"example.com", "www.example.com"}, To: "http://app"})
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, got, mustParse(t, `
listeners: [{name: https, address: ":443", tls: {acme: true}}, {name: http, address: ":80"}]
upstreams: {default: "http://app"}
defaults: {host: [example.com, www.example.com]}
routes:
  - {name: default, listeners: https, path: /, upstream: default}
  - {name: to-https, listeners: http, path: /, redirect: {to: "https://{request.host}/", status: 308}}`))

	_, err = config.FromFlags(config.Flags{Domains: []string{"example.com:8443", "https://example.com"}, To: "http://app", Listen: ":80", ACME: spec.ACME{Email: "ops"}})
	wantEqual(t, fmt.Sprint(err), `--listen-http ":80" is taken by --listen; choose another port
--domain "example.com:8443" has a port; give the name alone, and the port with --listen
--domain "https://example.com" has a scheme or a path; write only the name, like api.example.com
--acme-email "ops" is not an email address; write one, like ops@example.com`)
}
