package config_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/testkit/certstest"
)

func TestHTTP3NeedsTLSOnAPortOfItsOwn(t *testing.T) {
	leaf := certstest.NewCA(t).Server()
	secure := fmt.Sprintf("tls: {cert: %q, key: %q}", leaf.CertFile, leaf.KeyFile)
	for settings, mistake := range map[string]string{
		`address: ":443"`:                    "add tls to this listener",
		`address: "unix:in.sock", ` + secure: "needs a UDP port",
		`address: ":443", proxy_protocol: true, trusted_proxies: all, ` + secure: "cannot be used with proxy_protocol",
		`address: ":443", alt_svc_port: 65536, ` + secure:                        "65535",
	} {
		_, err := config.Parse("plateau.yaml", fmt.Appendf(nil, "listeners: {http3: true, %s}\nroutes: {path: /, respond: {status: 200}}", settings))
		if err == nil || !strings.Contains(err.Error(), mistake) {
			t.Errorf("%s: got %v, want %q", settings, err, mistake)
		}
	}
}
