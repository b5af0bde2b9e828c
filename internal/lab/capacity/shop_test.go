package capacity

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/lab/origin"
	"example.com/plateau/internal/lab/scenario"
)

const shopScenario = `
flows:
  - name: browse
    weight: 3
    steps: [{name: list, get: /items}]
  - name: buy
    steps:
      - {name: login, post: /login, take: {token: {json: token}}}
      - {name: cart, post: /cart, headers: {Authorization: "Bearer {{token}}"}}
      - {name: checkout, post: /checkout, headers: {Authorization: "Bearer {{token}}"}}
`

// startShop serves a shop whose checkout finishes 40 requests a second. Its login is slower, but has no limit.
func startShop(t *testing.T) *httptest.Server {
	pool := func(settings origin.Settings) http.Handler {
		o, err := origin.New(settings, 1)
		if err != nil {
			t.Fatal(err)
		}
		return o
	}
	loggedIn := func(next http.Handler) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer ada" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			next.ServeHTTP(w, r)
		}
	}
	passwords := pool(origin.Settings{Service: 150 * ms})
	mux := http.NewServeMux()
	mux.Handle("/items", pool(origin.Settings{Service: 5 * ms}))
	mux.HandleFunc("/login", func(w http.ResponseWriter, r *http.Request) {
		passwords.ServeHTTP(httptest.NewRecorder(), r)
		fmt.Fprint(w, `{"token": "ada"}`)
	})
	mux.Handle("/cart", loggedIn(pool(origin.Settings{Service: 10 * ms})))
	mux.Handle("/checkout", loggedIn(pool(origin.Settings{Workers: 2, Service: 50 * ms})))
	shop := httptest.NewServer(mux)
	t.Cleanup(shop.Close)
	return shop
}

// The objective is one that every step meets, so only the checkout's queue can give the capacity away.
func TestAShopIsLimitedByItsCheckout(t *testing.T) {
	t.Parallel()
	const truth = 160 // flows a second, of which a quarter check out
	path := filepath.Join(t.TempDir(), "shop.yaml")
	if err := os.WriteFile(path, []byte(shopScenario), 0o600); err != nil {
		t.Fatal(err)
	}
	flows, err := scenario.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	generator, err := load.New(t.Context(), load.Options{Targets: []target.Target{{URL: startShop(t).URL}}, Scenario: flows})
	if err != nil {
		t.Fatal(err)
	}
	defer generator.Close()
	// Repeats at the edge take half a minute more, and are tested in virtual time.
	ctx, enough := context.WithCancel(t.Context())
	defer enough()
	var met, missed float64
	untilNarrow := func(step Step) {
		if t.Log(step); step.Met {
			met = step.Rate
		} else if step.Counts() {
			missed = step.Rate
		}
		if met < missed && missed < 1.07*met && math.Abs(met/truth-1) <= 0.1 {
			enough()
		}
	}
	options := Options{Objective: objective(t, "p99=3s"), StepDuration: 2 * time.Second, WarmUp: 100 * ms, StartRate: 125, MaxRate: 190}
	found, err := Run(ctx, generator, options, Progress{Step: untilNarrow})
	if err != nil {
		t.Fatal(err)
	}
	if c := found.Capacity; c == nil || math.Abs(c.Rate/truth-1) > 0.1 || c.LimitedBy != "checkout" {
		t.Errorf("want %d flows/s and the checkout: %s", truth, found.Verdict)
	}
}

func TestAnEndpointsOwnObjectiveFailsAStep(t *testing.T) {
	endpoint := func(name, slo string, latency time.Duration) load.Endpoint {
		return load.Endpoint{Name: name, Objective: objective(t, slo), Requests: load.Counts{Planned: 1, OK: 1}, Latency: hist.Of(latency)}
	}
	run := &load.Result{
		Requests: load.Counts{Planned: 2, OK: 2}, Latency: hist.Of(500*ms, 90*ms),
		Endpoints: []load.Endpoint{endpoint("login", "p99=1s", 500*ms), endpoint("cart", "p99=50ms", 90*ms)},
	}
	load.JudgeEndpoints(run.Endpoints)
	step := judge(Step{}, 2, run, objective(t, "p99=1s"), run.Latency)
	if step.Met || step.burn <= 1 || step.LimitedBy != "cart" || !strings.HasPrefix(step.Reason, "p99 of cart was 90") {
		t.Errorf("met %v, burn %v, limited by %q: %s", step.Met, step.burn, step.LimitedBy, step.Reason)
	}
}
