// Load measures what plateau load itself costs: its CPU for a request as a
// multiple of wrk's and, over HTTP/2, of h2load's; that of a three-step flow beside
// single requests; and its memory as the requests run into millions.
//
//	go run -C bench ./load
//
// Separate runs on a shared machine differ by tens of percent. So each subject
// runs at the same time as its yardstick, both pinned to one core, and each against an
// nginx of its own on another core. wrk against itself shows what error remains.
//
// It needs Linux, two cores, nginx, wrk and h2load.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"example.com/plateau/bench/internal/rig"
)

const (
	connections = 64
	// streams are in flight on each HTTP/2 connection.
	streams = 8
)

type bench struct {
	rounds, seconds int
	requests        int64
	control         bool
	plateau         string

	rig                       *rig.Rig
	generatorCore, originCore rig.Core
	origins, http2Origins     [2]string // URLs
	scenario                  string    // a file
}

func main() {
	var b bench
	flag.IntVar(&b.rounds, "rounds", 5, "rounds for each pair")
	flag.IntVar(&b.seconds, "seconds", 3, "length of a round")
	flag.Int64Var(&b.requests, "requests", 4_000_000, "length of the longest memory run; 0 skips those")
	flag.BoolVar(&b.control, "control", true, "also measure wrk against itself")
	flag.StringVar(&b.plateau, "plateau", "", "a `binary` to measure, instead of building the checkout")
	flag.Parse()
	if b.rounds < 1 || b.seconds < 1 || b.requests < 0 || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := b.run(); err != nil {
		fmt.Fprintln(os.Stderr, "load:", err)
		os.Exit(1)
	}
}

func (b *bench) run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.rig, err = rig.New(); err != nil {
		return err
	}
	defer b.rig.Close()
	if err := b.prepare(ctx); err != nil {
		return err
	}
	missed, err := b.compareCPU(ctx)
	if err == nil && b.requests > 0 {
		err = b.showMemory(ctx)
	}
	if err != nil {
		return err
	}
	fmt.Printf(`Closed loops of %d connections, with %d streams on each over HTTP/2. CPU is the whole process's, start-up included, as the median of %d rounds of %d s
after a warm-up. The generators share core %s and the origins core %s, so the rates are not capacities.
Versions: checkout %s, wrk %s, h2load %s, nginx %s.
Machine: %s.
`, connections, streams, b.rounds, b.seconds, b.generatorCore, b.originCore,
		rig.Commit(ctx), rig.Version(ctx, "wrk", "-v"), rig.Version(ctx, "h2load", "--version"), rig.Version(ctx, "nginx", "-v"), rig.Hardware())
	if len(missed) > 0 {
		return fmt.Errorf("over the CPU allowed: %s", strings.Join(missed, "; "))
	}
	return nil
}

const originConfig = `daemon off;
master_process off;
pid %[1]s.pid;
error_log stderr warn;
events { worker_connections 1024; }
http {
    access_log off;
    keepalive_requests 1000000000;
    client_body_temp_path %[1]s-body;
    proxy_temp_path %[1]s-proxy;
    fastcgi_temp_path %[1]s-fastcgi;
    scgi_temp_path %[1]s-scgi;
    uwsgi_temp_path %[1]s-uwsgi;
    server {
        listen %[2]s;
        listen %[3]s http2;
        location / { return 200 "Hello, world!\r\n"; }
        location = /login {
            add_header Set-Cookie "session=0123456789abcdef; Path=/; HttpOnly";
            return 200 '{"token":"0123456789abcdef"}';
        }
    }
}
`

// threeSteps has what a real flow has: a row of data, a cookie, a value taken and a check.
const threeSteps = `data: {users: [ann, bo, cy]}
flows:
  - steps:
      - {post: /login, json: {user: "{{users}}"}, take: {token: {json: token}}}
      - {get: /items, headers: {Authorization: "Bearer {{token}}"}}
      - {post: /orders, headers: {Authorization: "Bearer {{token}}"}, json: {item: 7}, expect: {contains: world}}
`

// prepare builds plateau and starts the origins.
func (b *bench) prepare(ctx context.Context) (err error) {
	if b.generatorCore, b.originCore, err = rig.Cores(); err != nil {
		return err
	}
	b.plateau, err = b.rig.Plateau(ctx, b.plateau)
	if err := errors.Join(err, rig.PinSelf(ctx, b.originCore)); err != nil {
		return err
	}
	if b.scenario, err = b.rig.Write("flow.yaml", threeSteps); err != nil {
		return err
	}
	for i := range b.origins {
		name := fmt.Sprint("origin-", i)
		address, err := b.rig.Addr()
		if err != nil {
			return err
		}
		http2Address, err := b.rig.Addr()
		if err != nil {
			return err
		}
		config, err := b.rig.Write(name+".conf", fmt.Sprintf(originConfig, name, address, http2Address))
		if err != nil {
			return err
		}
		nginx := rig.Command{Args: []string{"nginx", "-e", "stderr", "-p", ".", "-c", config}, Core: b.originCore, Listens: []string{address, http2Address}}
		if _, err := b.rig.Start(ctx, nginx); err != nil {
			return err
		}
		b.origins[i], b.http2Origins[i] = "http://"+address+"/", "http://"+http2Address+"/"
	}
	return nil
}

// A pair is a generator, and another that it is held against.
type pair struct {
	subject, yardstick generator
	origins            [2]string
	// most is the CPU that a request may take, as a multiple of the yardstick's. Zero means any.
	most float64
}

// compareCPU prints the table of pairs, and returns those that missed their targets.
func (b *bench) compareCPU(ctx context.Context) (missed []string, err error) {
	oneURL := plateau("plateau load", b.plateau)
	pairs := []pair{
		{wrk, wrk, b.origins, 0},
		{oneURL, wrk, b.origins, 1},
		{plateau("a step of a flow", b.plateau, "--scenario", b.scenario), oneURL, b.origins, 2},
		{plateau("plateau load --http2", b.plateau, "--http2", fmt.Sprint("--streams=", streams)), h2load, b.http2Origins, 1.3},
	}
	if !b.control {
		pairs = pairs[1:]
	}
	table := rig.Table{{"generator", "against", "CPU ratio", "rounds", "µs/request", "theirs", "requests/s", "theirs"}}
	for _, p := range pairs {
		if _, err := b.round(ctx, p, 0, time.Second); err != nil {
			return nil, err
		}
		var ratios []float64
		var micros, rates [2][]float64
		for round := range b.rounds {
			costs, err := b.round(ctx, p, round, time.Duration(b.seconds)*time.Second)
			if err != nil {
				return nil, err
			}
			ratios = append(ratios, costs[0].microseconds()/costs[1].microseconds())
			for i, c := range costs {
				micros[i], rates[i] = append(micros[i], c.microseconds()), append(rates[i], float64(c.requests)/float64(b.seconds))
			}
		}
		median := func(format string, values []float64) string { return fmt.Sprintf(format, rig.Median(values)) }
		table.Add(p.subject.name, p.yardstick.name, median("%.2f", ratios), fmt.Sprintf("%.2f to %.2f", slices.Min(ratios), slices.Max(ratios)),
			median("%.2f", micros[0]), median("%.2f", micros[1]), median("%.0f", rates[0]), median("%.0f", rates[1]))
		if p.most > 0 && rig.Median(ratios) > p.most {
			missed = append(missed, fmt.Sprintf("%s takes more than %v times that of %s", p.subject.name, p.most, p.yardstick.name))
		}
	}
	fmt.Println(table)
	return missed, nil
}

// showMemory prints the peak memory of runs of growing length.
func (b *bench) showMemory(ctx context.Context) error {
	table := rig.Table{{"requests", "peak resident MiB"}}
	for _, count := range []int64{b.requests / 16, b.requests / 4, b.requests} {
		c, err := b.measure(ctx, plateau("plateau load", b.plateau), b.origins[0], fmt.Sprint("--count=", max(count, 1)))
		if err != nil {
			return err
		}
		table.Add(fmt.Sprint(c.requests), fmt.Sprintf("%.1f", float64(c.peakKiB)/1024))
	}
	fmt.Println(table)
	return nil
}
