package source

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/fit"
)

// What columns are called, as keys. The first of each is preferred to the rest.
var (
	concurrencyNames = []string{
		"concurrency", "connections", "conns", "users", "virtualusers", "concurrentusers", "usercount", "vus", "vu", "clients", "threads",
		"workers", "cores", "cpus", "processors", "nodes", "load", "n",
	}
	throughputNames = append([]string{"throughput", "goodput", "tput", "rps", "qps", "tps", "x"}, perSecondNames()...)
	rateNames       = []string{"rate", "offered", "offeredrate", "offeredload"}
	// kneeName matches a latency or a memory, in lower case. A percentile is p95,
	// k6's p(95), Locust's 95%, or JMeter's 95% Line and 95th pct.
	kneeName = regexp.MustCompile(`latency|response.?time|req.?duration|memory|heap|percentile|^\d\d(\.\d+)?(%|% line|th|th pct)$|` +
		`(^|[^a-z])(rss|mem|p\(?\d{2,3})($|[^a-z0-9])`)

	// annotation is a unit after a name: "throughput (req/s)", "throughput_rps".
	annotation  = regexp.MustCompile(`\s*[(\[].*|[_ ,]+(rps|qps|tps|req/s|per[_ ]s(ec(ond)?)?)$|/s$`)
	punctuation = regexp.MustCompile(`[^\pL\pN]+`)
)

// perSecondNames returns the keys of req/s, http_reqs/s, "Requests per second" and their like.
func perSecondNames() (keys []string) {
	for _, things := range []string{"req", "reqs", "httpreqs", "requests", "ops", "queries", "transactions", "hits"} {
		for _, per := range []string{"s", "sec", "second", "pers", "persec", "persecond"} {
			keys = append(keys, things+per)
		}
	}
	return append(keys, "httpreqsrate")
}

func keyOf(name string) string { return punctuation.ReplaceAllString(strings.ToLower(name), "") }

// A header says which columns hold what. An index of -1 means none.
type header struct {
	names []string
	// load is the concurrency, unless byRate.
	load, throughput int
	byRate           bool
	knees            []int
}

// used lists the columns that are read, the load first.
func (h header) used() []int {
	if h.throughput < 0 {
		return append([]int{h.load}, h.knees...)
	}
	return append([]int{h.load, h.throughput}, h.knees...)
}

// errNotHeader is for a row that does not name what is needed.
var errNotHeader = errors.New("not a header")

func readHeader(names []string, options Options) (h header, err error) {
	h.names = names
	var errs [3]error
	h.load, errs[0] = h.find(options.Concurrency, "--concurrency", concurrencyNames)
	h.throughput, errs[1] = h.find(options.Throughput, "--throughput", throughputNames)
	if h.load < 0 && options.Concurrency == "" {
		h.load, errs[2] = h.find("", "--concurrency", rateNames)
		h.byRate = true
	}
	if h.load < 0 || h.load == h.throughput || (options.Throughput != "" && h.throughput < 0) {
		return h, errNotHeader
	}
	for _, wanted := range options.Knees {
		at, err := h.find(wanted, "--knee", nil)
		if at < 0 || err != nil {
			return h, cmp.Or(err, errNotHeader)
		}
		h.knees = append(h.knees, at)
	}
	for i, name := range names {
		if len(options.Knees) == 0 && i != h.load && i != h.throughput && kneeName.MatchString(strings.ToLower(name)) {
			h.knees = append(h.knees, i)
		}
	}
	switch {
	case h.throughput < 0 && len(h.knees) == 0:
		return h, errNotHeader
	case len(h.knees) > fit.MaxCurves:
		return h, fmt.Errorf("at most %d columns can be searched for knees; choose them with --knee", fit.MaxCurves)
	}
	return h, cmp.Or(errs[:]...)
}

// find returns the column that the user chose, or else the one with a usual
// name. If several fit equally it returns the first, and an error.
func (h header) find(chosen, flag string, usual []string) (int, error) {
	bare := func(name string) string { return keyOf(annotation.ReplaceAllString(strings.ToLower(name), "")) }
	type try struct {
		key   func(string) string
		among []string
	}
	tries := []try{{strings.TrimSpace, []string{chosen}}, {keyOf, []string{keyOf(chosen)}}, {bare, []string{keyOf(chosen)}}}
	if chosen == "" && len(usual) > 0 {
		tries = []try{{bare, usual[:1]}, {bare, usual}, {keyOf, usual}}
	}
	for _, try := range tries {
		var found []string
		first := -1
		for i, name := range h.names {
			if key := try.key(name); key != "" && slices.Contains(try.among, key) {
				if found = append(found, fmt.Sprintf("%q", name)); first < 0 {
					first = i
				}
			}
		}
		if len(found) > 1 {
			return first, fmt.Errorf("the columns %s could each be the one for %s; rename one, or name it with that flag", format.List(found, "and"), flag)
		}
		if first >= 0 {
			return first, nil
		}
	}
	return -1, nil
}
