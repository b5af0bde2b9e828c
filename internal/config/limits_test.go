package config_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/rate"
)

func withLimit(keys string) string { return withTop("limits: {l: {" + keys + "}}") }

func TestRatesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"500":           "500 in 1s, burst 500",
		"30/m":          "30 in 1m0s, burst 30",
		"10_000 / hour": "10000 in 1h0m0s, burst 10000",
		"5/10s":         "5 in 10s, burst 5",
		"1/100ms":       "1 in 100ms, burst 1",
		"1000/30d":      "1000 in 720h0m0s, burst 1000",
		"0.5/s":         "1 in 2s, burst 1",
		"2.50/s":        "5 in 2s, burst 3",
		"010/s":         "10 in 1s, burst 10",
	} {
		rule := mustParse(t, withTop("limits: {l: "+text+"}")).Limits[0].Rule
		if got := fmt.Sprintf("%d in %v, burst %d", rule.Requests, rule.Per, rule.Burst); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestMaxRateIsWrittenLikeAnyRate(t *testing.T) {
	rule := mustParse(t, withTop("self_protection: {max_rate: 60_000/m}")).SelfProtection.MaxRate
	wantEqual(t, rule, rate.Rule{Requests: 60_000, Per: time.Minute, Burst: 251, Interval: time.Millisecond})
}

func TestEveryKeyOfALimitArrives(t *testing.T) {
	c := mustParse(t, preamble+`
redis: redis://cache
limits:
  b: {rate: 100/s, burst: 20, by: "header:X-Api-Key", store: redis, dry_run: true, headers: refusals, max_keys: 500}
  a: {rate: 6/m, algorithm: sliding_window}
defaults: {upstream: app, limits: a}
routes: [{path: /inherits}, {path: /both, limits: [b, a, b]}, {path: /free, limits: none}]`)
	b := &config.Limit{
		Name: "b", By: config.ClientKey{Source: config.ByHeader, Name: "x-api-key"}, Shared: true, DryRun: true, Quiet: true, MaxKeys: 500,
		Rule: rate.Rule{Requests: 100, Per: time.Second, Burst: 20, Interval: 10 * time.Millisecond},
	}
	a := &config.Limit{
		Name: "a",
		Rule: rate.Rule{Algorithm: rate.SlidingWindow, Requests: 6, Per: time.Minute, Burst: 6, Interval: 10 * time.Second},
	}
	wantEqual(t, [][]*config.Limit{c.Limits, c.Routes[0].Limits, c.Routes[1].Limits, c.Routes[2].Limits},
		[][]*config.Limit{{b, a}, {a}, {a, b}, nil})
}

func TestRedisInEveryForm(t *testing.T) {
	t.Setenv("FROM_A_FILE", "p@ss\n")
	type login = config.RedisLogin
	at := func(addresses ...string) (all []config.Address) {
		for _, address := range addresses {
			all = append(all, tcp(address))
		}
		return all
	}
	for text, want := range map[string]config.Redis{
		`redis://Cache`:                                  {Addresses: at("cache:6379")},
		`"rediss://app:a%2Fb@[::1]:7000/3"`:              {Addresses: at("[::1]:7000"), Login: login{Username: "app", Password: "a/b"}, Database: 3, TLS: &config.UpstreamTLS{}},
		`"redis://:a/b+c@d=@cache/"`:                     {Addresses: at("cache:6379"), Login: login{Password: "a/b+c@d="}},
		`{url: "redis://a", password: "${FROM_A_FILE}"}`: {Addresses: at("a:6379"), Login: login{Password: "p@ss"}},
		`["redis://pw@a", "redis://b:1"]`:                {Addresses: at("a:6379", "b:1"), Login: login{Password: "pw"}},
		`unix:/run/redis.sock`:                           {Addresses: []config.Address{{Network: "unix", Address: "/run/redis.sock"}}},
		`{url: "rediss://a", tls: {server_name: b}}`:     {Addresses: at("a:6379"), TLS: &config.UpstreamTLS{ServerName: "b"}},
		`{url: ["redis://a/2", "redis://b"], sentinel: {master: main, password: s}}`: {
			Addresses: at("a:26379", "b:26379"), Database: 2, Master: "main", SentinelLogin: login{Password: "s"},
		},
	} {
		want.Timeout = 100 * time.Millisecond
		wantEqual(t, mustParse(t, withTop("redis: "+text)).Redis, &want)
	}
}

func TestMistakesInLimitsAndRedisAreNamedWithoutThePassword(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{withLimit("burst: 5"), `limit "l" has no rate`},
		{withLimit("in_flight: 0"), "from 1 to"},
		{withLimit("in_flight: 5, rate: 1/s"), "put a rate in a limit of its own"},
		{withLimit("rate: fast"), "write it like 100/s"},
		{withLimit("rate: 10r/s"), "write it like 100/s"},
		{withLimit("rate: -1"), "is not a rate"},
		{withLimit("rate: 0/s"), "would admit nothing"},
		{withLimit("rate: 5/0s"), "period out of range"},
		{withLimit("rate: 5/999999999d"), "period out of range"},
		{withLimit("rate: 9999999999/s"), "at most a billion"},
		{withLimit("rate: 9999999/ms"), "at most a billion a second"},
		{withLimit("rate: 1, burst: 0"), "from 1 to"},
		{withLimit("rate: 1/d, burst: 999999"), "ten years"},
		{withLimit("rate: 1, burst: 2, algorithm: sliding_window"), "has no burst"},
		{withLimit("rate: 1, algorithm: sliding-window"), `did you mean "sliding_window"`},
		{withLimit("rate: 1, by: user"), "is not a key"},
		{withLimit("rate: 1, by: 'header:'"), "is not a key"},
		{withLimit("rate: 1, store: redis"), "no Redis is named"},
		{withTop("limits: {none: 1/s}"), "choose another name"},
		{withForwarding("limits: per-usr") + "\nlimits: {per-user: 1/s}", `did you mean "per-user"`},
		{withTop("redis: {timeout: 1s}"), "redis has no url"},
		{withTop("redis: hunter2@cache:6379"), "start it with redis://"},
		{withTop("redis: redis://app:hunter2"), "bad port"},
		{withTop("redis: redis://:hunter2%@cache"), "%25"},
		{withTop("redis: redis://cache?password=hunter2"), "has options"},
		{withTop("redis: redis://cache/hunter2"), "no database"},
		{withTop("redis: unix://:hunter2@/run/redis.sock"), "more than a socket's file"},
		{withTop(`redis: {url: "redis://a", password:hunter2}`), "a space after each colon"},
		{withTop(`redis: {url: "redis://a", password: x,hunter2}`), "passwords in quotes"},
		{withTop(`redis: {url: "redis://:hunter2@a", password: hunter2}`), "keep one"},
		{withTop(`redis: ["redis://:hunter2@a", "redis://:other@b"]`), "differs from the first"},
		{withTop(`redis: ["redis://a/1", "redis://b/1"]`), "only database 0"},
		{withTop(`redis: {url: "redis://a", tls: {server_name: a}}`), "rediss://"},
		{withTop(`redis: {url: "redis://a", sentinel: {password: hunter2}}`), "sentinel has no master"},
	} {
		_, err := config.Parse("plateau.yaml", []byte(c.text))
		if got := fmt.Sprint(err); !strings.Contains(got, c.want) || strings.Contains(got, "\n") || strings.Contains(got, "hunter2") {
			t.Errorf("%s\n got: %s\nwant: %s", c.text, got, c.want)
		}
	}
}
