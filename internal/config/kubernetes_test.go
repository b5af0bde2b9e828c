package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestKubernetesURLs(t *testing.T) {
	for text, want := range map[string]string{
		"kubernetes://orders.shop:http":                  "http orders.shop:http orders.shop.svc",
		"https+kubernetes://orders.shop:443/":            "https orders.shop:443 orders.shop.svc:443",
		"h2c+kubernetes://orders":                        "h2c orders orders",
		"fastcgi+kubernetes://blog:9000":                 "fastcgi blog:9000 blog:9000",
		"kubernetes://orders:80":                         "http orders:80 orders:80",
		"kubernetes://orders.shop.svc.cluster.local:web": "http orders.shop:web orders.shop.svc",
		"kubernetes://shop/orders":                       "does not name a Service",
		"kubernetes://orders.shop.example:80":            "does not name a Service",
		"kubernetes://orders.shop:70000":                 "has no valid port",
		"grpc+kubernetes://orders":                       "does not say how to connect",
	} {
		s, err := new(builder).parseServer(text)
		if got := fmt.Sprint(s.Scheme, " ", s.Service, " ", s.Authority); err == nil && got != want || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s is %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestATokenNeverCrossesTheNetworkInClearText(t *testing.T) {
	for server, allowed := range map[string]bool{"https://10.0.0.1": true, "http://127.0.0.1:8001": true, "http://10.0.0.1": false} {
		_, err := Parse("test.yaml", []byte(`{listeners: ":80", routes: {path: /, respond: {}}, kubernetes: {token_file: token, api_server: "`+server+`"}}`))
		if allowed != (err == nil) {
			t.Errorf("%s: %v", server, err)
		}
	}
}
