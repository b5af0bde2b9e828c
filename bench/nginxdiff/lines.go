package main

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A reportedLine is one that the importer says it did not carry over.
type reportedLine struct {
	place string
	// directives are the one on that line, and those that use what it defines.
	directives []*directive
	// closed says that Plateau refuses the requests that it applies to.
	closed bool
}

var reportLine = regexp.MustCompile(`(?m)^(\S.*?):(\d+): (.*)$`)

func (s *site) reportedLines(report string) (lines []reportedLine) {
	for _, match := range reportLine.FindAllStringSubmatch(report, -1) {
		number, _ := strconv.Atoi(match[2]) // it is digits
		for _, d := range s.at(match[1], number) {
			// A line may have several directives.
			if strings.Contains(match[3], ": "+d.name) {
				lines = append(lines, reportedLine{s.place(d) + " " + d.name, s.users(d), strings.HasSuffix(match[3], "closed")})
			}
		}
	}
	return lines
}

// users returns the directives through which d bears on requests.
func (s *site) users(d *directive) []*directive {
	zone, _, _ := strings.Cut(d.option("zone")+d.option("keys_zone"), ":")
	uses := func(other *directive) bool { return other == d }
	switch upstream := d.parent; {
	case d.defines() != "":
		uses = func(other *directive) bool {
			return other.defines() == "" && slices.Contains(s.reads(other), d.defines())
		}
	case d.is("upstream"):
		upstream = d
		fallthrough
	case upstream.is("upstream"):
		uses = func(other *directive) bool {
			return other.is(passes...) && slices.ContainsFunc(s.expand(other.arg(0)), func(value string) bool {
				parts := address.FindStringSubmatch(value)
				return parts != nil && s.upstream(parts[2]) == upstream
			})
		}
	case d.is("_zone", "_cache_path"):
		uses = func(other *directive) bool { return other.has(zone) || other.has("zone="+zone) }
	}
	return slices.DeleteFunc(slices.Clone(s.all), func(other *directive) bool { return !uses(other) })
}

// refuses reports whether the gateway itself turned the request away.
func (o *outcome) refuses() bool { return (o.status >= 400 || o.status == 0) && !o.isRelayed() }

// lessProtected reports whether Plateau let a client in that nginx kept out. Nothing excuses that.
func (x exchange) lessProtected() bool {
	keptOut := slices.Contains([]int{0, http.StatusUnauthorized, http.StatusForbidden}, x.nginx.status) && !x.nginx.isRelayed()
	guarded := len(x.trail.settings("deny", "auth_basic", "auth_request", "return", "limit_except")) > 0
	return keptOut && guarded && (x.plateau.isRelayed() || x.plateau.status/100 == 2)
}

func (l reportedLine) excuses(x exchange, diff difference) bool {
	return slices.ContainsFunc(l.directives, func(d *directive) bool {
		if l.closed && x.plateau.refuses() && len(x.plateau.calls) == 0 {
			return x.cameTo(d) || x.cameNear(d)
		}
		return x.cameTo(d) && canCause(d, x, diff)
	})
}

// cameTo reports whether nginx applied d to the request.
func (x exchange) cameTo(d *directive) bool {
	switch {
	case d.is("server", "location", "if"):
		return x.trail.entered(d)
	case d.is("rewrite"):
		return slices.Contains(x.trail.rewrites, d)
	case d.is("limit_except"):
		return x.trail.entered(d.parent) && !d.has(x.method) && (x.method != http.MethodHead || !d.has(http.MethodGet))
	case d.parent.is("limit_except"):
		return x.cameTo(d.parent)
	case d.is("listen"):
		return d.arg(0) == x.to.address && x.trail.entered(d.parent)
	case d.is("return", "break", "try_files", "server_name") || d.is(passes...):
		return x.trail.entered(d.parent)
	}
	return slices.Contains(x.trail.settings(d.name), d)
}

// cameNear reports whether nginx may have tried the request against an if or a location, of which
// Plateau knows only a wider test. A route is closed for all that such a test lets through.
func (x exchange) cameNear(d *directive) bool {
	if d.is("location") {
		modifier, expr := pattern(d)
		decoded, _ := url.PathUnescape(x.path()) // the check's own escapes are well formed
		return strings.HasPrefix(modifier, "~") && x.trail.entered(d.parent) && widerRegexp(expr).MatchString(decoded)
	}
	return d.is("if") && x.trail.entered(d.parent)
}

var (
	changesBody = regexp.MustCompile(`^(?:ssi|sub_filter|add_(?:before|after)_body)`)
	// These show only in time, in logs or in the handshake.
	changesNothing = regexp.MustCompile(`_timeout$|_log$|^log_|limit_rate|^limit_conn|^keepalive|^ssl_(?:ciphers|protocols|ecdh_curve|conf_command)$|_buffering$`)
	ofModule       = regexp.MustCompile(`^(?:proxy|fastcgi|grpc|uwsgi|scgi)_`)
)

// canCause reports whether the loss of a directive that applied can make such a difference.
func canCause(d *directive, x exchange, diff difference) bool {
	replyField := func(names ...string) bool { return diff.aspect == inReplyField && slices.Contains(names, diff.field) }
	partial := x.header.Get("Range") != "" || x.header.Get("If-Modified-Since") != ""
	switch {
	case d.is("add_header", "_hide_header", "_pass_header"):
		return diff.aspect == inReplyField && namesField(d, diff.field)
	case d.is("more_set_headers", "more_clear_headers"):
		return diff.aspect == inReplyField
	case d.is("_set_header", "fastcgi_param"):
		upgrades := namesField(d, "Upgrade") || namesField(d, "Connection")
		return diff.aspect == inSentField && namesField(d, diff.field) || upgrades && x.header.Get("Upgrade") != ""
	case d.is("proxy_pass_request_body"):
		return x.body > 0 && diff.aspect == inSentBody
	case d.is("expires"):
		return replyField("Expires", "Cache-Control")
	case d.is("proxy_redirect", "_in_redirect", "absolute_redirect"):
		return replyField("Location")
	case strings.HasPrefix(d.name, "proxy_cookie_"):
		return replyField("Set-Cookie")
	case d.is("charset", "charset_types", "default_type", "types"):
		return replyField("Content-Type")
	case strings.HasPrefix(d.name, "gzip"):
		return replyField("Content-Encoding")
	case changesBody.MatchString(d.name):
		return diff.aspect == inReplyBody && !x.nginx.isBuiltIn() || diff.aspect == inStatus && partial
	case d.is("slice"):
		return diff.aspect == inSentField && diff.field == "Range"
	case d.is("autoindex"):
		return strings.HasSuffix(x.path(), "/") && len(x.nginx.calls) == 0
	case d.is("client_max_body_size"):
		return x.body > 0
	case d.is("limit_req"):
		return x.from.IsValid()
	case d.is("error_page") && !slices.ContainsFunc(d.args, func(arg string) bool { return strings.HasPrefix(arg, "=") || strings.Contains(arg, "://") }):
		return d.has(strconv.Itoa(x.nginx.status)) || d.has(strconv.Itoa(x.plateau.status))
	case d.is("error_page", "_intercept_errors"):
		return x.nginx.status >= 300 || x.plateau.status >= 300
	case changesNothing.MatchString(d.name):
		return false
	case strings.Contains(d.name, "_cache"):
		return x.nginx.isRelayed() && (x.follows != nil || len(x.nginx.calls) == 0 || diff.aspect == inReplyField)
	case ofModule.MatchString(d.name) && !d.is(passes...):
		return len(x.nginx.calls) > 0
	}
	return true
}
