package main

import (
	"slices"
	"strings"
	"testing"
)

func TestPairs(t *testing.T) {
	earlier := plateau
	earlier.name = "earlier"
	for _, c := range []struct {
		scenario  string
		reference subject
		control   bool
		want      string
	}{
		{"h1", nginx, true, "nginx/nginx plateau/nginx haproxy/nginx"},
		{"h2c", haproxy, true, "haproxy/haproxy plateau/haproxy nginx/haproxy"},
		{"h2c", haproxy, false, "plateau/haproxy nginx/haproxy"},
		{"logs", haproxy, true, "nginx/nginx plateau/nginx"},
		{"h3", earlier, true, "earlier/earlier plateau/earlier"},
		{"idle-ws-h2", nginx, false, "haproxy/haproxy plateau/haproxy"},
		{"token", nginx, true, "plateau/plateau plateau/plateau haproxy/haproxy"},
	} {
		o := options{subjects: []subject{plateau, haproxy, nginx}, reference: c.reference, control: c.control}
		sc := scenarios[slices.IndexFunc(scenarios, func(sc scenario) bool { return sc.name == c.scenario })]
		var got []string
		for _, pair := range o.pairs(sc) {
			got = append(got, pair[0].name+"/"+pair[1].name)
		}
		if got := strings.Join(got, " "); got != c.want {
			t.Errorf("%s beside %s: got %s, want %s", c.scenario, c.reference.name, got, c.want)
		}
	}
}
