package deploy_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/testkit/certstest"
	"example.com/plateau/internal/testkit/delay"
	"example.com/plateau/internal/testkit/jwttest"
	"example.com/plateau/internal/testkit/redistest"
	"example.com/plateau/internal/testkit/testenv"
	"example.com/plateau/internal/testkit/wait"
)

// patience bounds every wait. Only a failing test waits that long.
const patience = time.Minute

// everything is a config with every part that has metrics.
const everything = `
listeners:
  - {name: main, address: "127.0.0.1:0"}
  - {name: secure, address: "127.0.0.1:0", tls: {cert: "${CERT}", key: "${KEY}", acme: {directory: "${AUTHORITY}", storage: acme}}}
admin: "127.0.0.1:0"
redis: {url: "${REDIS}"}
tracing: "${ORIGIN}"
kubernetes: {api_server: "${ORIGIN}"}
upstreams: {stable: "${ORIGIN}", next: "${ORIGIN}", pods: "kubernetes://orders.shop"}
auth:
  users: {issuer: "${ISSUER}", audience: api, jwks_url: "${ORIGIN}/keys", allowlist: true, fail_open: true}
  sso: {forward: {url: "${ORIGIN}/check", cache: 30s}}
limits:
  shared: {rate: 1000/s, by: ip, store: redis}
routes:
  - {name: shop, host: shop.test, path: /shop, respond: {status: 204}}
  - {name: mirrored, path: /mirrored, upstream: stable, mirror: pods}
  - {name: cached, path: /cached/, upstream: stable, auth: sso, cache: true, compress: true, buffer: {request: true}}
  - {name: private, path: /private/, upstream: stable, auth: users}
  - {name: app, path: /, upstream: stable, limits: shared, objective: {errors: 1%}, canary: {upstream: next, steps: [50%]}}
`

// serve starts a program, and returns the address in each log line that matches a pattern.
func serve(t *testing.T, cmd *exec.Cmd, patterns ...string) (addresses []string) {
	t.Helper()
	log, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()         // reports the kill
	})
	defer time.AfterFunc(patience, func() { log.Close() }).Stop()

	addresses = make([]string, len(patterns))
	var seen strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(log, &seen)); slices.Contains(addresses, ""); {
		if !lines.Scan() {
			t.Fatalf("%s does not listen:\n%s", cmd.Path, &seen)
		}
		for i, pattern := range patterns {
			if match := regexp.MustCompile(pattern + `.* address=(\S+)`).FindStringSubmatch(lines.Text()); match != nil {
				addresses[i] = match[1]
			}
		}
	}
	go io.Copy(io.Discard, log) //nolint:errcheck // it ends with the program
	return addresses
}

func get(address string) (body []byte, err error) {
	resp, err := (&http.Client{Timeout: patience}).Get(address)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}

// startLoadedGateway keeps sending it good and bad requests, and returns its admin address.
func startLoadedGateway(t *testing.T) string {
	keys := jwttest.KeySet(jwttest.NewSigner("ES256", "one"))
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/keys":
			fmt.Fprint(w, keys)
		case "/call":
			w.Header().Set("Grpc-Status", "0")
		case "/failing":
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(origin.Close)
	cmd := exec.Command("plateau", "serve", "--config", write(t, "plateau.yaml", everything))
	cmd.Env = append(os.Environ(), "GOMEMLIMIT=1GiB", "ORIGIN="+origin.URL, "ISSUER="+jwttest.Issuer, "REDIS="+redistest.Start(t, redistest.Options{}).URL())
	leaf, authority := certstest.NewCA(t).Server(), strings.Replace(origin.URL, "http", "https", 1) // which fails every order
	cmd.Env = append(cmd.Env, "CERT="+leaf.CertFile, "KEY="+leaf.KeyFile, "AUTHORITY="+authority)
	addresses := serve(t, cmd, "msg=listening", `msg="admin listening"`)

	var load sync.WaitGroup
	t.Cleanup(load.Wait)
	load.Go(func() {
		for range delay.Every(t.Context(), 50*time.Millisecond) {
			for _, path := range []string{"/", "/", "/", "/failing", "/private", "/call"} {
				if _, err := get("http://" + addresses[0] + path); err != nil {
					t.Error(err)
					return
				}
			}
			if _, err := get("https://" + addresses[0]); err == nil {
				t.Error("a plain listener speaks TLS")
			}
		}
	})
	return addresses[1]
}

// A prometheus is the address of a real one.
type prometheus string

// startPrometheus runs the shipped config, with shorter intervals.
func startPrometheus(t *testing.T, target string) prometheus {
	rules, err := filepath.Abs("prometheus/rules.yml")
	check(t, err)
	settings := strings.NewReplacer("15s", "500ms", "30s", "500ms", "rules.yml", rules, "127.0.0.1:9901", target).Replace(read(t, "prometheus/prometheus.yml"))
	cmd := exec.Command(testenv.Program(t, "prometheus"), "--config.file", write(t, "prometheus.yml", settings),
		"--storage.tsdb.path", t.TempDir(), "--web.listen-address", "127.0.0.1:0", "--enable-feature", "exemplar-storage")
	return prometheus(serve(t, cmd, `msg="Listening on"`)[0])
}

func (p prometheus) call(method, query string, data any) error {
	body, err := get(fmt.Sprintf("http://%s/api/v1/%s?query=%s", p, method, url.QueryEscape(query)))
	if err != nil {
		return err
	}
	reply := struct {
		Error string
		Data  any
	}{Data: data}
	if err := json.Unmarshal(body, &reply); err != nil || reply.Error != "" {
		return fmt.Errorf("%.300s", body)
	}
	return nil
}

// hasNumber fails unless a query gives at least one.
func (p prometheus) hasNumber(query string) error {
	var data struct{ Result []struct{ Value [2]any } }
	if err := p.call("query", query, &data); err != nil {
		return err
	}
	for _, series := range data.Result {
		if series.Value[1] != "NaN" {
			return nil
		}
	}
	return errors.New("no data")
}

func (p prometheus) hasExemplar(query string) error {
	var data []any
	if err := p.call("query_exemplars", query, &data); err != nil || len(data) > 0 {
		return err
	}
	return errors.New("no exemplar")
}

// wantResult repeats a query until try accepts it. All queries share the deadline of ctx.
func wantResult(ctx context.Context, t *testing.T, try func(string) error, query string) {
	t.Helper()
	deadline, _ := ctx.Deadline()
	var err error
	if !wait.Within(time.Until(deadline), func() bool { err = try(query); return err == nil }) {
		t.Errorf("%s: %v", query, err)
	}
}

type rule struct{ Alert, Expr string }

func rules(t *testing.T) (all []rule) {
	var file struct{ Groups []struct{ Rules []rule } }
	check(t, yaml.Unmarshal([]byte(read(t, "prometheus/rules.yml")), &file))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	return all
}

func TestWithARealPrometheusScrapingALoadedGateway(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("some metrics of the process are Linux's")
	}
	admin := startLoadedGateway(t)
	p := startPrometheus(t, admin)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()

	t.Run("every panel has data", func(t *testing.T) { testDashboard(ctx, t, p) })
	t.Run("every rule reads series that exist", func(t *testing.T) { testRules(ctx, t, p) })
	t.Run("the manual has every metric", func(t *testing.T) { testMetrics(t, admin) })
}

func testDashboard(ctx context.Context, t *testing.T, p prometheus) {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Type, Title string
			Targets     []struct {
				Expr     string
				Exemplar bool
			}
		}
	}
	check(t, json.Unmarshal([]byte(read(t, "grafana/dashboard.json")), &dashboard))
	variables := strings.NewReplacer("$job", "plateau", "$instance", ".*", "$route", ".*", "$upstream", ".*", "$__rate_interval", "1m")
	labelValues := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			// "unless" drops the series that lacks the label.
			wantResult(ctx, t, p.hasNumber, labelValues.ReplaceAllString(variables.Replace(variable.Query), `count by ($2) ($1) unless vector(0)`))
		}
	}
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("%s has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			// Some panels hide the series that are zero.
			query := strings.TrimSuffix(variables.Replace(target.Expr), " > 0")
			if wantResult(ctx, t, p.hasNumber, query); target.Exemplar {
				wantResult(ctx, t, p.hasExemplar, query)
			}
		}
	}
}

func testRules(ctx context.Context, t *testing.T, p prometheus) {
	// A request's cause has no series until it has happened, so those are checked by name.
	cause := regexp.MustCompile(`(plateau_requests_total)\{cause="(\w+)"\}`)
	selector := regexp.MustCompile(`\b(up|[\w:]*plateau_[\w:]+)\b(\{[^}]*\})?`)
	for _, rule := range rules(t) {
		if err := p.call("query", rule.Expr, nil); err != nil {
			t.Errorf("%s: %v", rule.Expr, err)
		}
		for _, match := range cause.FindAllStringSubmatch(rule.Expr, -1) {
			if !slices.Contains(names(record.CauseCount), match[2]) {
				t.Errorf("%s names no cause", match[0])
			}
		}
		for _, series := range selector.FindAllString(cause.ReplaceAllString(rule.Expr, "$1"), -1) {
			wantResult(ctx, t, p.hasNumber, series)
		}
	}
	for _, alert := range []string{"PlateauErrors", "PlateauObjectiveBreached", "PlateauAllowListEmpty"} {
		wantResult(ctx, t, p.hasNumber, fmt.Sprintf("ALERTS{alertname=%q}", alert))
	}
}

func testMetrics(t *testing.T, admin string) {
	page, err := get("http://" + admin + "/metrics")
	check(t, err)
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(plateau_\\w+)` \\|([^|]*)").FindAllStringSubmatch(read(t, "../docs/observability.md"), -1) {
		documented[row[1]] = row[2]
	}
	for _, family := range strings.Split(string(page), "# TYPE ")[1:] {
		name, _, _ := strings.Cut(family, " ")
		labels, ok := documented[name]
		if delete(documented, name); !strings.HasPrefix(name, "plateau_") {
			continue
		}
		if !ok {
			t.Errorf("docs/observability.md lacks %s", name)
			continue
		}
		for _, label := range regexp.MustCompile(`[{,](\w+)="`).FindAllStringSubmatch(family, -1) {
			if label[1] != "le" && !strings.Contains(labels, "`"+label[1]+"`") {
				t.Errorf("docs/observability.md lacks the label %s of %s", label[1], name)
				break
			}
		}
	}
	delete(documented, "plateau_memlimit_cgroup_limit_bytes") // not every machine has one
	for name := range documented {
		t.Errorf("the gateway lacks %s", name)
	}
}

// names returns those of an enumeration's values.
func names[T interface {
	~uint8 | ~uint32
	fmt.Stringer
}](count T) (all []string) {
	for value := T(0); value < count; value++ {
		all = append(all, value.String())
	}
	return all
}

func TestManualHasEveryCauseStageAndLogKey(t *testing.T) {
	words := slices.Concat(names(record.CauseCount), names(record.StageCount), names(front.TroubleCount), names(front.StateCount))
	for _, key := range regexp.MustCompile("[`{,]\"(\\w+)\":").FindAllStringSubmatch(read(t, "../internal/gateway/observe/logs/line.go"), -1) {
		words = append(words, key[1])
	}
	manual := read(t, "../docs/observability.md")
	for _, word := range words {
		if !strings.Contains(manual, "`"+word+"`") {
			t.Errorf("docs/observability.md lacks %s", word)
		}
	}
}
