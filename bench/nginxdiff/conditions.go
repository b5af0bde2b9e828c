package main

import (
	"cmp"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// A change makes a request of another.
type change func(*request)

func method(name string) change { return func(r *request) { r.method = name } }
func host(name string) change   { return func(r *request) { r.host = name } }
func target(text string) change { return func(r *request) { r.target = text } }
func body(size int) change      { return func(r *request) { r.method, r.body = http.MethodPost, size } }

func from(addr netip.Addr) change { return func(r *request) { r.from = addr } }

// path sets a path that is given decoded.
func path(decoded string) change { return target(escapePath(decoded)) }

func escapePath(decoded string) string {
	var b strings.Builder
	for _, c := range []byte(decoded) {
		if needsEscape(c) {
			b.WriteString(url.PathEscape(string([]byte{c})))
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

// needsEscape is true of the bytes that nginx escapes when it writes a path.
func needsEscape(c byte) bool {
	return c <= ' ' || c >= 0x7f || strings.IndexByte("\"#%<>?\\^`{|}", c) >= 0
}

// field sets a field, or removes it if the value is empty.
func field(name, value string) change {
	return func(r *request) {
		r.header.Del(name)
		if value != "" {
			r.header.Set(name, value)
		}
	}
}

func query(text string) change {
	return func(r *request) {
		separator := "?"
		if strings.Contains(r.target, "?") {
			separator = "&"
		}
		r.target += separator + strings.NewReplacer(" ", "%20", "#", "%23", "é", "%C3%A9").Replace(text)
	}
}

func cookie(name, value string) change {
	return func(r *request) {
		r.header.Set("Cookie", cmp.Or(r.header.Get("Cookie"), "other=1")+"; "+name+"="+value)
	}
}

func all(changes ...change) change { return func(r *request) { *r = r.with(changes...) } }

var isMethod = regexp.MustCompile(`^[A-Z]{3,}$`)

// assign returns the change that gives one of nginx's variables a value, or nil if there is none.
func assign(name, value string) change {
	kind, rest, _ := strings.Cut(name, "_")
	switch {
	case name == "request_method" && isMethod.MatchString(value) && value != http.MethodConnect:
		return method(value)
	case name == "request_method":
		return method(http.MethodPut)
	case name == "host" || name == "http_host" || name == "server_name":
		return host(cmp.Or(first(sampleHosts([]string{value})), unknownHost))
	case name == "uri" || name == "document_uri":
		return path("/" + strings.TrimPrefix(value, "/"))
	case name == "request_uri":
		decoded, args, hasQuery := strings.Cut(value, "?")
		if hasQuery {
			return all(assign("uri", decoded), query(args))
		}
		return assign("uri", decoded)
	case name == "args" || name == "query_string":
		return query(value)
	case name == "content_type":
		return field("Content-Type", value)
	case kind == "arg":
		return query(rest + "=" + value)
	case kind == "cookie":
		return cookie(rest, value)
	case kind == "http" && !isFraming(fieldName(rest)):
		return field(fieldName(rest), strings.TrimSpace(value))
	}
	return nil
}

func fieldName(inVariable string) string {
	return http.CanonicalHeaderKey(strings.ReplaceAll(inVariable, "_", "-"))
}

// assignText gives a value to a text with variables, such as "$request_method:$http_accept".
func (s *site) assignText(subject, value string) (changes []change) {
	for _, subject := range unique([]string{subject, first(s.expand(subject))}) {
		literals := variable.Split(subject, -1)
		for i := range literals {
			literals[i] = regexp.QuoteMeta(literals[i])
		}
		parts := regexp.MustCompile("(?s)^" + strings.Join(literals, "(.*?)") + "$").FindStringSubmatch(value)
		if parts == nil {
			continue
		}
		var each []change
		for i, reference := range variable.FindAllString(subject, -1) {
			if c := assign(strings.Trim(reference, "${}"), parts[i+1]); c != nil {
				each = append(each, c)
			}
		}
		if each != nil {
			changes = append(changes, all(each...))
		}
	}
	return changes
}

// tested returns the subject of an if or of a row of a map, and values on both sides of its test.
func tested(d *directive) (subject string, values []string) {
	var test string
	if d.isEntry() {
		subject, test = d.parent.arg(0), d.name
	} else {
		words := slices.Clone(d.args)
		words[0] = strings.TrimPrefix(words[0], "(")
		words[len(words)-1] = strings.TrimSuffix(words[len(words)-1], ")")
		words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
		subject = first(words)
		if len(words) < 3 {
			return subject, []string{"1", "0", ""}
		}
		test = strings.Trim(words[1], "!=") + words[2]
	}
	values = []string{test}
	if expr, ok := strings.CutPrefix(test, "~"); ok {
		values = spread(samples(strings.TrimPrefix(expr, "*"), "word"), 8)
	}
	return subject, append(values, nearMisses(first(values))...)
}

// conditions returns changes that the directives test for or read, also by way of set and map.
func (s *site) conditions(directives []*directive) (changes []change) {
	var names []string
	tests := slices.DeleteFunc(slices.Clone(directives), func(d *directive) bool { return !d.is("if") || len(d.args) == 0 })
	for _, d := range directives {
		names = append(names, s.reads(d)...)
		if d.is("valid_referers") {
			for _, name := range append(sampleHosts(d.args), unknownHost) {
				changes = append(changes, field("Referer", "https://"+name+"/page"))
			}
		}
		if d.is("limit_except") {
			for _, name := range append(slices.Clone(d.args), http.MethodPatch) {
				changes = append(changes, method(strings.ToUpper(name)))
			}
		}
	}
	for _, name := range unique(names) {
		if c := assign(name, sampleValue(name)); c != nil && namesOneValue.MatchString(name) {
			changes = append(changes, c)
		}
		for _, row := range s.definitions(name) {
			if row.parent.is("map") && row.name != "default" {
				tests = append(tests, row)
			}
		}
	}
	for _, d := range tests {
		subject, values := tested(d)
		for _, value := range unique(values) {
			changes = append(changes, s.assignText(subject, value)...)
		}
	}
	return changes
}

var namesOneValue = regexp.MustCompile(`^(?:http|arg|cookie)_`)

func sampleValue(variableName string) string {
	switch variableName {
	case "http_x_forwarded_for", "http_x_real_ip":
		return forgedAddress
	case "http_x_forwarded_proto":
		return "http"
	case "http_origin":
		return "https://" + unknownHost
	}
	return "sample"
}
