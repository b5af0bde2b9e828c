package config

import (
	"math"
	"math/big"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http/httpguts"

	"example.com/plateau/internal/rate"
)

// FuzzQuantities gives one text to every parser of numbers with units.
func FuzzQuantities(f *testing.F) {
	for _, seed := range []string{"64KiB", "1.5 mb", "0", "1e3", "nan b", "1m 30s", "8760h", "2.5/s", "1_000/10m", "20%", "0.5 %", "NaN%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := parseSize(text); err == nil {
			if again, err := parseSize(strconv.FormatInt(size, 10)); size < 0 || again != size {
				t.Errorf("%q is %d bytes, which reads as %d, %v", text, size, again, err)
			}
		}
		if d, err := parseDuration(text); err == nil {
			if again, err := parseDuration(d.String()); d < 0 || again != d {
				t.Errorf("%q is %v, which reads as %v, %v", text, d, again, err)
			}
		}
		for name, parse := range map[string]parser[float64]{"share": parseShare, "sample": parseSample, "step": parseStep} {
			if share, err := parse(text); err == nil && !(share >= 0 && share <= 1) {
				t.Errorf("%q is a %s of %v", text, name, share)
			}
		}
		if factor, err := parseSlowdown(text); err == nil && !(factor >= 0.1 && factor <= 100) {
			t.Errorf("%q is a slowdown of %v", text, factor)
		}
		_, _ = parseMaxRate(text) // must not divide by zero
	})
}

func FuzzRate(f *testing.F) {
	for _, seed := range []string{"100", "2.5/s", "5/10s", "1_000 / day", "0.000001/ms", "1000000000/366d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := parseRate(text)
		if err != nil {
			return
		}
		count, period, _ := strings.Cut(strings.NewReplacer(" ", "", "_", "").Replace(text), "/")
		unit := strings.TrimLeft(period, "0123456789")
		requests, _ := strconv.ParseFloat(count, 64)
		units, err := strconv.ParseFloat(strings.TrimSuffix(period, unit), 64)
		if err != nil {
			units = 1
		}
		got, _ := big.NewRat(r.requests, int64(r.per)).Float64()
		if want := requests / units / float64(rateUnits[unit]); math.Abs(got/want-1) > 1e-9 || r.written != int64(math.Ceil(requests)) ||
			r.requests > rate.MaxRequests || r.per < time.Millisecond || r.per > rate.MaxPer {
			t.Errorf("%q is read as %+v", text, r)
		}
	})
}

// FuzzAddresses gives one text to every parser of hosts, addresses and URLs.
// What they accept, the standard library must read in the same way.
func FuzzAddresses(f *testing.F) {
	for _, seed := range []string{
		":8080", "[::1]:80", "a_b.test.:1", "*.Example.com", "10.1.2.3/8", "::ffff:10.0.0.0/104", "fe80::1%eth0",
		"https://App.test:443/", "https://*.app.test", "h2c://[::1]:9", "https://{host}:8443/new/?a#b", "/v2/%20", `http://[::1%"]`, "::1%\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var r builder
		if a, err := r.parseListenAddress(text); err == nil && a.Network == "tcp" {
			if again, err := r.parseListenAddress(a.Address); again != a {
				t.Errorf("%q listens on %v, which reads as %v, %v", text, a, again, err)
			}
		}
		if s, err := r.parseServer(text); err == nil && s.Address.Network == "tcp" {
			host, _, err := net.SplitHostPort(s.Address.Address)
			if err != nil || host == "" || !httpguts.ValidHostHeader(s.Authority) {
				t.Errorf("%q is the server %+v: %v", text, s, err)
			}
		}
		for name, parse := range map[string]parser[string]{"upstream_host": parseUpstreamHost, "health check's host": parseCheckHost} {
			if host, err := parse(text); err == nil && !strings.Contains(host, "{") && !httpguts.ValidHostHeader(host) {
				t.Errorf("the %s %q cannot be sent", name, host)
			}
		}
		for name, parse := range map[string]parser[string]{"host": ParseHost, "origin": parseOrigin} {
			if normal, err := parse(text); err == nil {
				if again, err := parse(normal); again != normal || !httpguts.ValidHeaderFieldValue(normal) {
					t.Errorf("%q is the %s %q, which reads as %q, %v", text, name, normal, again, err)
				}
			}
		}
		if prefix, err := parseRange(text); err == nil {
			written, _, _ := strings.Cut(text, "/")
			if addr := netip.MustParseAddr(written).WithZone(""); !prefix.Contains(addr) && !prefix.Contains(addr.Unmap()) {
				t.Errorf("%q is the range %v", text, prefix)
			}
		}
		if to, err := parseLocation(text); err == nil {
			to := sampleURL(to)
			if u, err := url.Parse(to); err != nil || (u.Host == "") != (to[0] == '/') {
				t.Errorf("the location %q reads as %#v, %v", to, u, err)
			}
		}
	})
}

func FuzzRedisURL(f *testing.F) {
	f.Add("app", "s3cret/+@:", "cache.test:6380/2")
	f.Add("", "%", "[::1]")
	f.Add("a b", "", "cache?db=1")
	f.Fuzz(func(t *testing.T, username, password, rest string) {
		if strings.Contains(rest, "@") {
			return
		}
		plain, plainErr := ParseRedisURL("redis://" + rest)
		got, err := ParseRedisURL("redis://" + url.UserPassword(username, password).String() + "@" + rest)
		if plainErr != nil {
			if err == nil || err.Error() != plainErr.Error() {
				t.Fatalf("with a login the error is %v, and without it %v", err, plainErr)
			}
			return
		}
		if plain.Login = (RedisLogin{username, password}); !reflect.DeepEqual(got, plain) {
			t.Errorf("got %+v, %v; want %+v", got, err, plain)
		}
	})
}

// A pattern matches what http.ServeMux, whose syntax it has, would match.
func FuzzPattern(f *testing.F) {
	for _, seed := range []string{"/", "/a/{id}/b", "/a/{rest...}", "/a/{$}", "/caf%C3%A9/%7Bx%7D/", "/é%2Fx"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := ParsePattern(text)
		if err != nil {
			return
		}
		if p.Prefix != (&Route{Path: text}).IsPrefix() {
			t.Errorf("the pattern and the route disagree on whether %q is a prefix", text)
		}
		// ServeMux is stricter about the names of wildcards, which mean nothing here.
		n := 0
		renamed := wildcardName.ReplaceAllStringFunc(text, func(string) string { n++; return "{w" + strconv.Itoa(n) })
		mux := http.NewServeMux()
		mux.Handle(renamed, http.NotFoundHandler())

		var path string
		for _, segment := range p.Segments {
			if path += "/" + url.PathEscape(segment.Literal); segment.Wildcard {
				path += "any"
			}
		}
		if p.Prefix {
			path += "/and/more"
		}
		target, err := url.ParseRequestURI(path)
		if err != nil {
			t.Fatal(err)
		}
		if _, matched := mux.Handler(&http.Request{URL: target}); matched != renamed {
			t.Errorf("%q is read as %+v, but ServeMux does not send %q to it", text, p, path)
		}
	})
}

var wildcardName = regexp.MustCompile(`\{[^$.}]+`)

func FuzzEnvironment(f *testing.F) {
	for _, seed := range []string{"a${SET}b", "${EMPTY:-x}${UNSET:-}", "$${SET} $$${SET}", "${UNSET}", "${SET", "${SET:-${EMPTY}}"} {
		f.Add(seed)
	}
	// The prefix keeps the real environment out of it.
	const prefix = "PLATEAU_FUZZ_"
	variables := map[string]string{"SET": "${" + prefix + "EMPTY}$", "EMPTY": ""}
	for name, content := range variables {
		f.Setenv(prefix+name, content)
	}
	token := regexp.MustCompile(`\$\$\{|\$\{(?:` + prefix + `(\w*)(:-[^}]*)?\})?`)
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := expandEnv(strings.ReplaceAll(text, "${", "$${")); got != text {
			t.Errorf("%q, escaped, expands to %q, %v", text, got, err)
		}

		text, valid := strings.ReplaceAll(text, "${", "${"+prefix), true
		want := token.ReplaceAllStringFunc(text, func(reference string) string {
			if reference == "$${" {
				return "${"
			}
			parts := token.FindStringSubmatch(reference)
			content, set := variables[parts[1]]
			fallback, hasDefault := strings.CutPrefix(parts[2], ":-")
			valid = valid && (set || hasDefault) && !strings.Contains(fallback, "${")
			if content == "" {
				return fallback
			}
			return content
		})
		if got, err := expandEnv(text); valid != (err == nil) || valid && got != want {
			t.Errorf("%q expands to %q, %v; want %q, valid %v", text, got, err, want, valid)
		}
	})
}
