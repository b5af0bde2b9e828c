package importer

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/publicsuffix"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/lab/scenario"
)

// maxSteps bounds a flow, so that it cannot have too many endpoints.
const maxSteps = scenario.MaxEndpoints

// minThink is the shortest gap that is taken for a pause, and not for the browser's own work.
const minThink = 100 * time.Millisecond

// A request is one that a browser or curl sent, credentials and all.
type request struct {
	// place is where the input has it, as in "line 3".
	place                        string
	method, scheme, host, target string
	header                       http.Header
	body                         string
	expect                       scenario.List
	// asset means a script, style, image or font.
	asset bool
	// start and end are zero if they are not known.
	start, end time.Time
}

var (
	urlParts  = regexp.MustCompile(`(?s)^(?i:(https?)://)(?:([^/?#]*)@)?([^/?#]+)([^#]*)`)
	validHost = regexp.MustCompile(`^([\pL\d_.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?$`)

	defaultPorts = map[string]string{"http": ":80", "https": ":443"}
)

// setURL does not use net/url, which would respell the path and refuse variables.
func (r *request) setURL(raw string) error {
	parts := urlParts.FindStringSubmatch(raw)
	if parts == nil || !validHost.MatchString(marked.ReplaceAllString(parts[3], "1")) {
		return errors.New("the URL is not a valid one for http or https")
	}
	r.scheme, r.host = strings.ToLower(parts[1]), aroundMarks(parts[3], strings.ToLower)
	r.host = strings.TrimSuffix(r.host, defaultPorts[r.scheme])
	r.target = "/" + strings.TrimPrefix(parts[4], "/")
	if user, err := url.PathUnescape(parts[2]); parts[2] != "" && err == nil {
		r.setUser(user)
	}
	return nil
}

func (r *request) setUser(userAndPassword string) {
	if r.header.Get("Authorization") == "" {
		r.header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(userAndPassword)))
	}
}

func (r *request) origin() string {
	if r.scheme == "" { // the host is a variable that holds the scheme too
		return r.host
	}
	return r.scheme + "://" + r.host
}

// siteOf returns the domain that a host's owner registered.
func siteOf(host string) string {
	host = withoutPort(host)
	if _, err := netip.ParseAddr(host); err == nil {
		return host
	}
	site, _ := publicsuffix.EffectiveTLDPlusOne(host)
	return cmp.Or(site, host)
}

// mainHost picks, on the site of first, the host with the most requests that are not for assets.
func mainHost(requests []*request, first string) string {
	best, site, counts := first, siteOf(first), map[string]int{}
	for _, r := range requests {
		if !r.asset && siteOf(r.host) == site {
			if counts[r.host]++; counts[r.host] > counts[best] {
				best = r.host
			}
		}
	}
	return best
}

// addFlow makes the scenario of requests that were sent in this order. firstHost
// is where the user went. Only one host is kept unless the options name more,
// since a step with a whole URL would load that host whatever base a run is given.
func (im *Import) addFlow(requests []*request, firstHost string, o Options, s *secrets) error {
	if len(o.Hosts) == 0 {
		main := mainHost(requests, firstHost)
		requests = im.keep(requests, func(r *request) (string, string) { return unless(r.host == main, otherHost), asInShell(r.host) })
	} else {
		requests = im.keep(requests, func(r *request) (string, string) {
			return unless(o.hostIndex(r.host) >= 0 && !hasMark(r.host), otherHost), asInShell(r.host)
		})
	}
	if len(requests) > maxSteps {
		return fmt.Errorf("it has %s requests, and the limit is %s; record fewer", format.Count(int64(len(requests))), format.Count(maxSteps))
	}
	// A credential may turn up under a harmless name before it does under its own.
	for _, r := range requests {
		r.step(s)
	}
	s.recall()
	requests = im.keep(requests, func(r *request) (string, string) {
		if reason := o.refuses(r.method); reason != mayChangeData {
			return reason, r.place
		}
		return mayChangeData, endpointName(r.method, s.target(r.target))
	})
	requests = im.keep(requests, func(r *request) (string, string) {
		return unless(utf8.ValidString(r.body) && !strings.Contains(r.body, "\x00"), "with a body that is not text"), r.place
	})
	if len(requests) == 0 {
		return im.nothingKept()
	}
	base := slices.MinFunc(requests, func(a, b *request) int { return o.hostIndex(a.host) - o.hostIndex(b.host) })
	steps := make([]scenario.Step, len(requests))
	var idleSince time.Time
	for i, r := range requests {
		step, path := r.step(s)
		if r.host != base.host {
			if _, err := (target.Target{URL: r.origin()}).Compile(false); err != nil {
				return fmt.Errorf("%s: %w", r.place, err)
			}
			path, step.Name = r.origin()+path, strings.Replace(step.Name, " ", " "+r.host, 1)
		}
		step.SetRequest(r.method, path)
		steps[i] = step
		if gap := r.start.Sub(idleSince); !idleSince.IsZero() && gap >= minThink {
			steps[i-1].Think.Min = min(gap.Round(10*time.Millisecond), scenario.MaxThink)
		}
		if r.end.After(idleSince) {
			idleSince = r.end
		}
	}
	im.Kept, im.Base = int64(len(steps)), asInShell(base.origin())
	im.Scenario = scenario.Scenario{Headers: shareHeaders(steps), Flows: []scenario.Flow{{Steps: steps}}}
	var err error
	im.Variables, err = s.usedIn(im)
	return err
}

// keep leaves out the requests for which judge gives a reason.
func (im *Import) keep(requests []*request, judge func(*request) (reason, example string)) []*request {
	return slices.DeleteFunc(requests, func(r *request) bool {
		reason, example := judge(r)
		if reason != "" {
			im.leaveOut(reason, example)
		}
		return reason != ""
	})
}

func unless(ok bool, reason string) string {
	if ok {
		return ""
	}
	return reason
}

// unsentHeader matches headers of the connection, the browser, its cache and one trace.
var unsentHeader = regexp.MustCompile(`(?i)^(content-length|connection|keep-alive|proxy-connection|transfer-encoding|te|upgrade|expect|` +
	`accept-encoding|alt-used|priority|dnt|upgrade-insecure-requests|sec-(ch|fetch)-.*|sec-gpc|if-none-match|if-modified-since|` +
	`traceparent|tracestate|baggage|sentry-trace|x-request-id|x-correlation-id|x-b3-.*|x-datadog-.*)$`)

// step returns r without its credentials. The caller gives the step its method and path.
func (r *request) step(s *secrets) (step scenario.Step, path string) {
	step.Headers, step.Expect.Status = map[string]string{}, r.expect
	for _, name := range slices.Sorted(maps.Keys(r.header)) {
		separator := ", "
		if name == "Cookie" {
			separator = "; "
		}
		switch value := strings.ToValidUTF8(strings.Join(r.header[name], separator), "\ufffd"); {
		case unsentHeader.MatchString(name) || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
		case name == "Idempotency-Key":
			step.Headers[name] = "{{uuid}}" // with the recorded one, the server would do the work only once
		default:
			step.Headers[name] = template(s.header(name, value))
		}
	}
	if setBody(&step, r.header.Get("Content-Type"), r.body, s) {
		delete(step.Headers, "Content-Type")
	}
	path = escapeTarget(s.target(r.target))
	step.Name = endpointName(r.method, path)
	return step, template(path)
}

// shareHeaders takes the headers that all steps have alike out of them.
func shareHeaders(steps []scenario.Step) map[string]string {
	shared := maps.Clone(steps[0].Headers)
	delete(shared, "Content-Type") // json and form would override a shared one
	for _, step := range steps {
		maps.DeleteFunc(shared, func(name, value string) bool {
			own, ok := step.Headers[name]
			return !ok || own != value
		})
	}
	for _, step := range steps {
		maps.DeleteFunc(step.Headers, func(name, _ string) bool { _, ok := shared[name]; return ok })
	}
	return shared
}
