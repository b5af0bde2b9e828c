package rig

import (
	"strings"
	"testing"
)

func TestOnlyCleanRunsAreCounted(t *testing.T) {
	const wrk = "  91234 requests in 3.00s, 14.10MB read\nRequests/sec:  30411.33"
	const h2load = "Application protocol: h2\n\nfinished in 3.00s\n" +
		"requests: 700 total, 764 started, 700 done, 700 succeeded, 0 failed, 0 errored, 0 timeout\n" +
		"status codes: 702 2xx, 0 3xx, 0 4xx, 0 5xx\n" +
		"traffic: 58.59KB (60000) total, 29.30KB (30000) headers (space savings 36.00%), 10.27KB (10515) data\n"
	h2loadReplies := func(report string) (int, error) { return h2loadReplies(report, 15) }
	for name, c := range map[string]struct {
		read   func(string) (int, error)
		report string
		want   int // zero means an error
	}{
		"wrk":                {wrkReplies, wrk, 91234},
		"wrk, bad status":    {wrkReplies, wrk + "\n  Non-2xx or 3xx responses: 1", 0},
		"wrk, socket error":  {wrkReplies, wrk + "\n  Socket errors: connect 0, read 1, write 0, timeout 0", 0},
		"wrk, no reply":      {wrkReplies, "  0 requests in 3.00s, 0.00B read", 0},
		"h2load":             {h2loadReplies, h2load, 700},
		"h2load, failure":    {h2loadReplies, strings.Replace(h2load, "0 failed", "10 failed", 1), 0},
		"h2load, redirect":   {h2loadReplies, strings.Replace(h2load, "0 3xx", "10 3xx", 1), 0},
		"h2load, short body": {h2loadReplies, strings.Replace(h2load, "10515", "10499", 1), 0},
		"h2load, long body":  {h2loadReplies, strings.Replace(h2load, "10515", "11461", 1), 0},
		"h2load, HTTP/1.1":   {h2loadReplies, strings.Replace(h2load, "h2", "http/1.1", 1), 0},
	} {
		if got, err := c.read(c.report); got != c.want || (err != nil) != (c.want == 0) {
			t.Errorf("%s: got %d, %v; want %d", name, got, err, c.want)
		}
	}
}
