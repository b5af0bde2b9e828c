package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/config"
)

var defaultCacheStore = config.CacheStore{Memory: 256 << 20, Disk: 1 << 30, MaxObject: 256 << 20, Dir: os.TempDir()}

func parseCached(top, routes string) (*config.Config, error) {
	return config.Parse("plateau.yaml", []byte("listeners: ':80'\nupstreams: {app: 'http://app'}\n"+top+"\nroutes: ["+routes+"]"))
}

func TestARoutesCacheIsLaidOverTheDefaults(t *testing.T) {
	c, err := parseCached(`defaults: {cache: {ttl: 1m, bypass: "{cookie.a}", ignore: cookie, ttl_by_status: {4xx: 5s, 404: none}}}`,
		`{path: /a, upstream: app, cache: {ttl: 2m, bypass: none}}, {path: /b, upstream: app, cache: false}, {path: /c, upstream: app}`)
	if err != nil {
		t.Fatal(err)
	}
	own, off, inherited := c.Routes[0].Cache, c.Routes[1].Cache, c.Routes[2].Cache
	if own.Bypass != nil || !own.Ignore.Cookie || off != nil || inherited.Bypass.String() != "{cookie.a}" {
		t.Errorf("got %+v, %+v and %+v", own, off, inherited)
	}
	for status, want := range map[int]time.Duration{200: 2 * time.Minute, 403: 5 * time.Second, 404: 0, 500: -1} {
		if ttl, ok := own.TTL(status); ok != (want >= 0) || ttl != max(want, 0) {
			t.Errorf("the lifetime of a %d is %v (%v), want %v", status, ttl, ok, want)
		}
	}
}

func TestMistakesInACache(t *testing.T) {
	wantError := func(top, route, advice string) {
		t.Helper()
		if _, err := parseCached(top, "{path: /, "+route+"}"); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("%s%s: %v, want %q", top, route, err, advice)
		}
	}
	for keys, advice := range map[string]string{
		`key: tenant`:                 "has no variable",
		`key: "{request.id}"`:         "differs for every request",
		`key: "$host$request_uri"`:    "nginx's variable",
		`key: "{var.missing}"`:        "not defined",
		`key: "{claim.sub}"`:          "has no auth",
		`bypass: "{response.status}"`: "no value until",
		`ignore: cookies`:             "cookie",
		`ttl_by_status: {2x: 1m}`:     "is not a status",
		`stale_statuses: 200`:         "is no error",
	} {
		wantError("", "upstream: app, cache: {"+keys+"}", advice)
	}
	wantError("", "respond: {}, cache: true", "no effect without an upstream")
	wantError("", "upstream: app, cache: 5m", "keys like {ttl: 5m}")
	wantError("cache: true", "upstream: app", "cache: true on a route")
	wantError("cache: {memory: 1KiB}", "upstream: app", "at least 1MiB")
}

func TestAnUnusableCacheFolderIsAWarning(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		dir, disk, cache string
		warns            bool
	}{
		{dir, "1GiB", "true", false},
		{filepath.Join(dir, "yet", "to", "create"), "1GiB", "true", false},
		{file, "1GiB", "true", true},
		{filepath.Join(file, "below"), "1GiB", "true", true},
		{file, "none", "true", false},
		{file, "1GiB", "false", false},
	} {
		cfg, err := parseCached(fmt.Sprintf("cache: {dir: %q, disk: %s}", c.dir, c.disk), "{path: /, upstream: app, cache: "+c.cache+"}")
		if err != nil {
			t.Fatal(err)
		}
		if warns := strings.Contains(fmt.Sprint(cfg.Warnings), "cannot make its file"); warns != c.warns {
			t.Errorf("%+v: the warnings are %q", c, cfg.Warnings)
		}
	}
	if names, err := os.ReadDir(dir); err != nil || len(names) != 1 {
		t.Errorf("the check left %v behind: %v", names, err)
	}
}
