package config

import (
	"cmp"
	"errors"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/cgi"
	"example.com/plateau/internal/variable"
)

const (
	maxScripts = 1000
	maxParams  = 256
)

// Scripts says what the FastCGI servers of an upstream run, or how a route departs from that.
type Scripts struct {
	cgi.Site
	// Params are sent beside the usual ones, and replace those of the same name.
	Params []Param

	hasRoot, hasFront, hasScripts bool
}

// A Param is a variable for a script.
type Param struct {
	Name  string
	Value variable.Template
}

// SiteFor returns the scripts that run on a route with these settings of its own, which may be nil.
func (s *Scripts) SiteFor(route *Scripts) cgi.Site {
	site := s.Site
	if route == nil {
		return site
	}
	if route.hasRoot {
		site.Root, site.LocalRoot = route.Root, ""
	}
	site.LocalRoot = cmp.Or(route.LocalRoot, site.LocalRoot)
	if route.hasFront {
		site.Front = route.Front
	}
	if route.hasScripts {
		site.Scripts = route.Scripts
	}
	if site.LocalRoot == "" && slices.ContainsFunc(site.Scripts, cgi.Pattern.HasWildFolder) {
		site.Scripts = nil // on a canary's side, for example; checkWildFolders refuses it for the route's own upstream
	}
	return site
}

// upstreamScripts returns nil unless the servers speak FastCGI.
func (b *builder) upstreamScripts(s *spec.Upstream, servers []Server) *Scripts {
	if s.FastCGI == nil {
		if slices.ContainsFunc(servers, Server.speaksFastCGI) {
			b.at(s).require(&s.FastCGI, "say where the scripts are, such as fastcgi: {root: /var/www/public}")
		}
		return nil
	}
	if !every(servers, Server.speaksFastCGI) {
		b.at(&s.FastCGI).fail(notFastCGI)
	}
	if s.WarmConnections > 0 {
		b.at(&s.WarmConnections).fail("each warm connection would hold a FastCGI worker; remove warm_connections")
	}
	b.at(&s.FastCGI).require(&s.FastCGI.Root, "add the scripts' folder on the server, such as root: /var/www/public")
	scripts := b.scripts(s.FastCGI)
	if !scripts.hasFront {
		scripts.Front = "/index.php"
	}
	b.checkWildFolders(s.FastCGI, scripts.Scripts, scripts.LocalRoot)
	return scripts
}

const notFastCGI = "fastcgi is set, but not every server speaks it; start their URLs with fastcgi:// or fastcgi+unix:"

func (s Server) speaksFastCGI() bool { return s.Scheme == FastCGI }

// routeScripts falls back on what r holds.
func (b *builder) routeScripts(s *spec.Route, r *Route) *Scripts {
	if s.FastCGI == nil {
		return r.FastCGI
	}
	own := b.scripts(s.FastCGI)
	switch {
	case s == &b.spec.Defaults:
		b.at(&s.FastCGI).fail("fastcgi has no default; set it on the upstream")
	case r.Upstream != nil && r.Upstream.FastCGI != nil:
		patterns := r.Upstream.FastCGI.Scripts
		if own.hasScripts {
			patterns = own.Scripts
		}
		b.checkWildFolders(s.FastCGI, patterns, r.Upstream.FastCGI.SiteFor(own).LocalRoot)
	case r.Upstream != nil || !b.at(&s.Upstream).given():
		b.at(&s.FastCGI).fail("fastcgi has no effect without an upstream of FastCGI servers; remove it")
	}
	return own
}

func (b *builder) checkWildFolders(s *spec.FastCGI, patterns []cgi.Pattern, localRoot string) {
	if i := slices.IndexFunc(patterns, cgi.Pattern.HasWildFolder); i >= 0 && localRoot == "" {
		b.at(s).fail("script %s has a wildcard for a folder, with which PHP could be led to run an uploaded file; "+
			"name each folder, or set local_root so that the gateway can look for the script", quote(patterns[i].String()))
	}
}

func (b *builder) scripts(s *spec.FastCGI) *Scripts {
	scripts := &Scripts{hasScripts: b.at(&s.Scripts).given()}
	scripts.Root, scripts.hasRoot = tryParse(b, &s.Root, b.parseScriptRoot)
	scripts.Front, scripts.hasFront = tryParse(b, &s.Script, parseFront)
	scripts.LocalRoot = b.file(&s.LocalRoot)
	if !b.says(&s.Scripts, "none") {
		for _, item := range atMost(b, maxScripts, "scripts", items(b, &s.Scripts)) {
			if pattern, ok := parseItem(b, item, cgi.ParsePattern); ok {
				scripts.Scripts = append(scripts.Scripts, pattern)
			}
		}
	}
	for _, param := range atMost(b, maxParams, "params", pointers(s.Params)) {
		scripts.Params = append(scripts.Params, b.param(param))
	}
	return scripts
}

// parseScriptRoot takes a path with a slash or a drive first for one on the server,
// whatever system the gateway runs on.
func (b *builder) parseScriptRoot(text string) (string, error) {
	root, err := b.parseFile(text)
	if path.IsAbs(text) || strings.Index(text, ":") == 1 {
		root = text
	} else if err == nil {
		root, err = filepath.Abs(root)
	}
	return strings.TrimRight(root, `/\`), err
}

func parseFront(text string) (string, error) {
	if text == "none" {
		return "", nil
	}
	if strings.Contains(text, "*") {
		return "", errors.New("is a pattern; name one script, and list patterns under scripts")
	}
	pattern, err := cgi.ParsePattern(text)
	return pattern.String(), err
}

var paramName = regexp.MustCompile(`^[\w.-]{1,256}$`)

func (b *builder) param(s *spec.Pair) Param {
	value, _ := b.template(&s.Value, variable.Routed)
	switch at := b.at(&s.Name); {
	case !paramName.MatchString(s.Name):
		at.fail("param %s is not a name; use up to 256 letters, digits and underscores", quote(s.Name))
	case s.Name == "CONTENT_LENGTH":
		at.fail("param CONTENT_LENGTH frames the request, which is the gateway's job; leave it out")
	case len(s.Value) > maxHeaderValue:
		at.fail("param %s is too long; the limit is %d KiB", s.Name, maxHeaderValue>>10)
	case !value.Constant() && slices.Contains([]string{"SCRIPT_FILENAME", "PHP_VALUE", "PHP_ADMIN_VALUE"}, s.Name):
		at.fail("param %s has a variable, with which a client could choose what runs; write the value itself", s.Name)
	}
	return Param{s.Name, value}
}
