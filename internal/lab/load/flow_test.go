package load

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/result"
	"example.com/plateau/internal/lab/scenario"
)

// withScenario has options send a scenario to the same server.
func withScenario(t *testing.T, options Options, text string) Options {
	t.Helper()
	path := filepath.Join(t.TempDir(), "s.yaml")
	err := os.WriteFile(path, []byte(text), 0o600)
	if err == nil {
		options.Scenario, err = scenario.Read(path)
	}
	if err != nil {
		t.Fatal(err)
	}
	options.Targets[0].URL, options.AcceptEncoding = strings.TrimSuffix(options.Targets[0].URL, "{{seq}}"), "gzip"
	return options
}

func endpointCounts(r *Result) map[string]Counts {
	counts := map[string]Counts{}
	for _, e := range r.Endpoints {
		counts[e.Name] = e.Requests
	}
	return counts
}

const shopScenario = `
data: {users: [{name: 'a "b" & c/d'}, {name: "007"}, {name: zoë}]}
flows:
  - name: browse
    weight: 9
    steps: [{name: list, get: /items}]
  - name: buy
    steps:
      - {name: login, post: /login, json: {user: "{{users.name}}"}, take: {token: {json: token}}}
      - name: order
        post: /orders
        headers: {Authorization: "Bearer {{token}}"}
        expect: {status: 201, contains: accepted}
        take: {order: {header: Location}}
        slo: errors=0
      - {name: receipt, get: "{{order}}"}
`

// shop takes an order only with the token and the cookie of one login, and declines those of one user.
func shop(declined string) http.HandlerFunc {
	// A new compressor takes a megabyte, which under the race detector is too slow for a rate.
	var mu sync.Mutex
	body, _ := gzip.NewWriterLevel(nil, gzip.HuffmanOnly) // the level is valid
	return func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		w.Header().Set("Content-Encoding", r.Header.Get("Accept-Encoding"))
		body.Reset(w)
		defer body.Close()
		cookie, noCookie := r.Cookie("user")
		switch r.URL.Path {
		case "/items", "/orders/1":
		case "/login":
			var login struct{ User string }
			if json.NewDecoder(r.Body).Decode(&login) != nil || noCookie == nil || r.Header.Get("Content-Type") != "application/json" {
				w.WriteHeader(http.StatusBadRequest)
			}
			http.SetCookie(w, &http.Cookie{Name: "user", Value: fmt.Sprintf("%x", login.User)})
			_ = json.NewEncoder(body).Encode(map[string]string{"token": login.User})
		case "/orders":
			user := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
			w.Header().Set("Location", "https://shop.example/orders/1")
			if w.WriteHeader(http.StatusCreated); noCookie == nil && cookie.Value == fmt.Sprintf("%x", user) && user != declined {
				fmt.Fprint(body, "accepted")
			}
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}
}

func TestFlowsCarryValuesAndCookies(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		g := connect(t, withScenario(t, p.serve(t, shop("")), shopScenario))
		for _, plan := range []Plan{{Count: 100, Connections: 3}, {Count: 100, Rate: 1000, Connections: 10}} {
			res := runPlan(t, g, plan)
			buys := endpointCounts(res)["login"]
			if buys.OK < 9 || buys.OK > 11 {
				t.Errorf("%+v of 100 flows were of the one in ten", buys)
			}
			same(t, endpointCounts(res), map[string]Counts{"list": {Planned: 100 - buys.OK, OK: 100 - buys.OK}, "login": buys, "order": buys, "receipt": buys})
			same(t, res.Flows, Counts{Planned: 100, OK: 100})
			same(t, res.Offered, 100/res.Seconds)
		}
	})
}

func TestAFailedCheckEndsItsFlowAndMissesItsEndpointsObjective(t *testing.T) {
	t.Parallel()
	options := withScenario(t, plain.serve(t, shop("007")), shopScenario)
	plan := Plan{Count: 200, Connections: 2}
	whole := runPlan(t, connect(t, options), plan)
	counts := endpointCounts(whole)
	if order := counts["order"]; order.Failed == 0 || order.Failed != whole.Failures(CauseCheck) || counts["receipt"].Planned != order.OK {
		t.Errorf("got %+v", counts)
	}
	same(t, whole.Status, result.Missed)
	contains(t, whole.Verdict, "errors of order were")
	contains(t, summary(whole), "failed a check: order: the body lacks what line 13 expects")
	same(t, MostStrained(whole.Endpoints, Objective{}).Name, "order")

	var shards []*Result
	for index := range 2 {
		plan.Shard = Shard{index, 2}
		shards = append(shards, runPlan(t, connect(t, options), plan))
		shards[index].Started = noon
	}
	merged, err := merge(shards...)
	if err != nil {
		t.Fatal(err)
	}
	checkBooks(t, merged)
	same(t, endpointCounts(merged), counts)
	same(t, merged.AllChecks(), whole.AllChecks())
	same(t, merged.Offered, 200/merged.Seconds)

	shards[1].Endpoints = shards[1].Endpoints[1:]
	_, err = merge(shards...)
	contains(t, fmt.Sprint(err), "is not of the same run")
}

func TestSetupLogsEachUserInOnce(t *testing.T) {
	t.Parallel()
	var seen notes[string]
	server := plain.serve(t, func(w http.ResponseWriter, r *http.Request) {
		seen.add(strings.TrimSpace(fmt.Sprint(r.RequestURI, " ", r.Header.Get("Cookie"), " ", r.Header.Get("X-Csrf"))))
		if user := r.PostFormValue("user"); user == "eve" {
			w.WriteHeader(http.StatusForbidden)
		} else if user != "" {
			w.Header().Set("Set-Cookie", "s="+user)
			fmt.Fprintf(w, `<input name=csrf value="c-%s">`, user)
		}
	})
	const text = `
data: {names: [ann, bo, eve]}
headers: {X-Csrf: "{{csrf}}"}
setup: [{post: /login, form: {user: "{{names}}"}, take: {csrf: {pattern: 'value="(.*?)"'}}}]
flows: [{steps: [{get: "/me/{{names}}"}]}]
users: `
	res := runPlan(t, connect(t, withScenario(t, server, text+"2")), Plan{Count: 6})
	same(t, seen.all(), map[string]int64{"/login": 2, "/me/ann s=ann c-ann": 3, "/me/bo s=bo c-bo": 3})
	same(t, res.Requests.Planned, 6)

	_, err := New(t.Context(), withScenario(t, server, text+"3"))
	contains(t, fmt.Sprint(err), `s.yaml:4: setup stopped at "POST /login" for user 3, whose requests got 403`)
}

func TestThinkingIsNeitherLatencyNorPartOfTheTimeout(t *testing.T) {
	t.Parallel()
	const think = 1200 * time.Millisecond
	options := withScenario(t, plain.serve(t, answerOK), "flows: [{steps: [{get: /a, think: 1.2s}, {get: /b}]}]")
	options.Timeout = time.Second
	started := time.Now()
	res := runPlan(t, connect(t, options), Plan{Rate: 100, Count: 5})
	if same(t, res.Requests, Counts{Planned: 10, OK: 10}); time.Since(started) < think {
		t.Error("nobody thought")
	}
}

func TestAnInterruptEndsAThinkingUser(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	g := connect(t, withScenario(t, plain.serve(t, answerOK), "flows: [{steps: [{get: /a, think: 10m}, {get: /b}]}]"))
	res, err := g.Run(ctx, Plan{Count: 1}, func(p Progress) {
		if p.Requests.OK == 1 {
			interrupt()
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	checkBooks(t, res)
	same(t, res.Requests, Counts{Planned: 1, OK: 1})
}

func TestUnsentFlowsAreSharedOutByWeight(t *testing.T) {
	t.Parallel()
	options := withScenario(t, plain.serve(t, neverAnswer), shopScenario)
	options.Timeout = 100 * time.Millisecond
	counts := endpointCounts(runPlan(t, connect(t, options), Plan{Rate: 10_000, Count: 1000, Connections: 1}))
	if n := counts["login"].Unsent; n < 90 || n > 100 || counts["order"].Planned != 0 {
		t.Errorf("got %+v", counts)
	}
}

func TestTooFewConnectionsForThinkingUsersIsTheGeneratorsLimit(t *testing.T) {
	c := healthy()
	c.Flows, c.Generator.Queued, c.workers = c.Requests, 5000, 500
	limit, _ := c.limit()
	same(t, limit, "")
	c.thought = 10_000 * time.Second
	limit, _ = c.limit()
	same(t, limit, LimitConnections)
}

func TestTheMostStrainedEndpointIsFurthestPastAnyObjective(t *testing.T) {
	within := func(limit time.Duration) Objective { return NewObjective(DefaultErrors, Bound{99, limit}) }
	endpoints := []Endpoint{
		{Name: "quick", Requests: Counts{Planned: 9, OK: 1, Unsent: 8}, Latency: hist.Of(20 * time.Millisecond), Objective: within(10 * time.Millisecond)},
		{Name: "slow", Requests: Counts{Planned: 1, OK: 1}, Latency: hist.Of(time.Second)},
	}
	same(t, MostStrained(endpoints, within(time.Second)).Name, "quick")
	same(t, MostStrained(endpoints, within(100*time.Millisecond)).Name, "slow")
}
