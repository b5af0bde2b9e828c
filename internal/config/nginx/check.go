package nginx

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/internal/variable"
)

// check returns the error that nginx would have for a directive's form.
func (im *importer) check(d *directive, within *scope) error {
	if err := im.checkFilledIn(d); err != nil {
		return err
	}
	a, isBlock := translated[d.Name], opensBlock.MatchString(d.Name)
	switch home := strings.Fields(homes[d.Name]); {
	case len(home) > 0 && !slices.Contains(home, within.Name):
		return d.Errorf("%s cannot stand in %s; it belongs in %s", d.Name, within.Name, home[0])
	case isBlock && d.Block == nil:
		return d.Errorf(`%s has no block; add one in "{" and "}"`, d.Name)
	case len(d.Args) > a.most || !isBlock && d.Block != nil:
		return d.Errorf(`%s has too many arguments; a ";" or quotes may be missing`, d.Name)
	case len(d.Args) < a.least:
		return d.Errorf("%s has too few arguments", d.Name)
	}
	if strings.HasSuffix(d.Name, "_timeout") {
		if _, ok := parseTime(d.Args[0]); !ok {
			return d.Errorf("%s has %.40q, which is not a time like 30s or 5m", d.Name, d.Args[0])
		}
	}
	if d.Name == "client_max_body_size" || d.Name == "gzip_min_length" {
		if _, ok := parseSize(d.Args[0]); !ok {
			return d.Errorf("%s has %.40q, which is not a size like 512k or 10m", d.Name, d.Args[0])
		}
	}
	if d.Name == "upstream" {
		for _, inner := range d.Block {
			if err := im.checkFilledIn(inner); err != nil {
				return err
			}
		}
	}
	return cmp.Or(checkWords(d), within.checkIsFirst(d))
}

// keywords has the words that a directive takes from one of its arguments on.
var keywords = []struct {
	names *regexp.Regexp
	from  int
	words string
}{
	{anyOf(`\w+_(?:buffering|intercept_errors|ssl_verify|in_redirect|request_body|request_headers) gzip etag absolute_redirect real_ip_recursive`), 0, "on off"},
	{anyOf(`satisfy`), 0, "all any"},
	{anyOf(`ssl_verify_client`), 0, "on off optional optional_no_ca"},
	{anyOf(`rewrite`), 2, "last break redirect permanent"},
	{anyOf(`add_header`), 2, "always"},
	{anyOf(`listen`), 1, "default_server default ssl http2 http3 quic spdy proxy_protocol deferred bind reuseport multipath"},
}

func checkWords(d *directive) error {
	for _, k := range keywords {
		if !k.names.MatchString(d.Name) {
			continue
		}
		for _, arg := range d.Args[k.from:] {
			if words := strings.Fields(k.words); !slices.Contains(words, strings.ToLower(arg)) && (d.Name != "listen" || !strings.Contains(arg, "=")) {
				return cmp.Or(checkEnds(d), d.Errorf("%s has %.40q, where it takes %s", d.Name, arg, strings.Join(words, ", ")))
			}
		}
	}
	return nil
}

// checkEnds finds a directive that has run into the next, which would else be left out with it.
func checkEnds(d *directive) error {
	if len(d.Args) == 0 || d.Name != "listen" && (!unneeded.MatchString(d.Name) || d.Name == "user" || strings.HasSuffix(d.Name, "_param")) {
		return nil
	}
	for _, arg := range d.Args[1:] {
		if _, isName := translated[arg]; isName && (d.Name != "listen" || !slices.Contains([]string{"ssl", "http2", "http3"}, arg)) {
			return d.Errorf(`%s runs on into %s; a ";" may be missing`, d.Name, arg)
		}
	}
	return nil
}

// checkIsFirst finds the second of two locations for one path, or of two servers for one location.
func (s *scope) checkIsFirst(d *directive) error {
	key := d.Name
	if d.Name == "location" {
		modifier, text := locationPath(d)
		if strings.HasPrefix(modifier, "~") || strings.HasPrefix(text, "@") {
			return nil
		}
		key += strings.TrimPrefix(modifier, "^~") + " " + text
	} else if !slices.Contains(passes, d.Name) {
		return nil
	}
	if first := s.singles[key]; first != nil {
		return d.Errorf("%s repeats the one at %v", brief(d), first.Position)
	}
	s.singles[key] = d
	return nil
}

var (
	environment = regexp.MustCompile(`\$\{[A-Z][A-Z0-9_]+(?::?-[^}]*)?\}|\$[A-Z][A-Z0-9_]+\b`)
	placeholder = regexp.MustCompile(`(?:^|[^?P])(<[A-Za-z][\w.-]*>)|(\{\{.*\}\})`)
	// namesPlace matches the directives whose arguments are addresses and files.
	namesPlace = anyOf(`listen server server_name \w+_pass root alias ssl_certificate(?:_key)? resolver`)
)

// checkFilledIn finds what a template has left in a directive.
func (im *importer) checkFilledIn(d *directive) error {
	for _, arg := range d.Args {
		for _, found := range environment.FindAllString(arg, -1) {
			name := variableName(found)
			_, isBuiltIn := variable.FromNginx(name)
			isDefined := isBuiltIn || im.assigned[name] || im.lookups[name] != nil || isOwnVariable.MatchString(name)
			if !isDefined || d.Name == "listen" || d.Name == "server" || d.Name == "server_name" {
				return d.Errorf("%s belongs to a template; fill it in first, as envsubst does", found)
			}
		}
		if found := placeholder.FindStringSubmatch(arg); found != nil && namesPlace.MatchString(d.Name) {
			return d.Errorf("%.60s is a placeholder; put the real value in its place", found[1]+found[2])
		}
	}
	return nil
}
