//go:build linux

package main

import (
	"net/http"
	"testing"
)

func TestASaferDefaultExcusesOnlyItself(t *testing.T) {
	top := must((&file{text: "location / { proxy_cache z; }"}).parse())
	j := &judge{site: &site{config: &config{directive: top}}, imported: imported{report: "safer default: X-Forwarded-For, ambiguous, dotfiles, caching"}}
	get := func(target string, changes ...change) *request {
		return new(request{id: 1, target: target, header: http.Header{}}.with(changes...))
	}
	after := func(r *request) *request {
		r.follows = &request{}
		return r
	}
	var (
		forged    = field("X-Forwarded-For", forgedAddress)
		client    = get("/").client().String()
		fresh     = &outcome{status: 200, body: padded(answerTo(1)), calls: []call{{}}}
		cached    = &outcome{status: 200, body: padded(answerTo(0))}
		dotfile   = &outcome{status: 200, body: fileMark + "/www/.env"}
		plainFile = &outcome{status: 200, body: fileMark + "/www/a"}
		notFound  = &outcome{status: 404}
		ambiguous = &outcome{status: 400, header: http.Header{"Proxy-Status": {`plateau; details="ambiguous_path"`}}}
		status    = difference{aspect: inStatus}
		servers   = difference{aspect: inServers}
	)
	forwarded := func(plateau string) difference {
		return difference{inSentField, "X-Forwarded-For", forgedAddress + ", " + client, plateau}
	}
	for _, test := range []struct {
		name           string
		request        *request
		nginx, plateau *outcome
		difference     difference
		want           string
	}{
		{"a forged address is dropped", get("/", forged), fresh, fresh, forwarded(client), "X-Forwarded-For"},
		{"the client's own is dropped", get("/", forged), fresh, fresh, forwarded(forgedAddress), ""},
		{"a forged address changes the status", get("/", forged), fresh, notFound, status, ""},
		{"a double slash is refused", get("//a"), fresh, ambiguous, status, "ambiguous path"},
		{"a plain path is refused", get("/a"), fresh, ambiguous, status, ""},
		{"a double slash is kept", get("/a//b"), fresh, fresh, difference{inTarget, "", "/b", "//b"}, "ambiguous path"},
		{"a double slash gets another target", get("/a//b"), fresh, fresh, difference{inTarget, "", "/b", "/a//b"}, ""},
		{"a double slash gets a file", get("//a"), fresh, plainFile, servers, ""},
		{"a space is not decoded", get("/a%20b"), fresh, fresh, difference{inSentField, "SCRIPT_NAME", "/a b", "/a%20b"}, ""},
		{"a dotfile is hidden", get("/.env"), dotfile, notFound, status, "dotfile"},
		{"a dotfile gets no fallback", get("/.env"), plainFile, notFound, status, "dotfile"},
		{"a dotfile is served", get("/.env"), notFound, dotfile, status, ""},
		{"a server's dot path is refused", get("/.env"), fresh, notFound, status, ""},
		{"a cookie passes the cache", after(get("/", cookie("a", "1"))), cached, fresh, servers, "credentials"},
		{"a plain request passes the cache", after(get("/")), cached, fresh, servers, ""},
		{"a cookie gets a cached answer", after(get("/", cookie("a", "1"))), fresh, cached, servers, ""},
	} {
		x := exchange{test.request, trail{blocks: top.block}, test.nginx, test.plateau}
		if got := j.defaultFor(x, test.difference); got != test.want {
			t.Errorf("%s: excused by %q, want %q", test.name, got, test.want)
		}
	}
}
