//go:build linux

package soak

import (
	"context"
	"flag"
	"math/rand/v2"
	"net/http"
	"os"
	"sync"
	"testing"
	"time"

	"example.com/plateau/internal/cli"
	"example.com/plateau/internal/testkit/apptest"
	"example.com/plateau/internal/testkit/certstest"
	"example.com/plateau/internal/testkit/dnstest"
	"example.com/plateau/internal/testkit/redistest"
	"example.com/plateau/internal/testkit/wait"
)

var (
	duration = flag.Duration("duration", 5*time.Second, "how long things keep failing")
	rate     = flag.Int("rate", 150, "visits a second")
	seed     = flag.Uint64("seed", 1, "decides the visits and the faults")
)

const (
	// patience bounds every wait. The gateway's own timeouts are far shorter.
	patience = time.Minute
	// maxVisits under way keep a machine that falls behind from falling further.
	maxVisits = 200
	// asGateway in the environment makes this program plateau itself, so that the
	// gateway is a process of its own, and has the race detector if the test has.
	asGateway = "PLATEAU_SOAK_GATEWAY"
)

func TestMain(m *testing.M) {
	if os.Getenv(asGateway) != "" {
		os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr))
	}
	m.Run()
}

// A world is the gateway and everything around it.
type world struct {
	*ledger
	ca       *certstest.CA
	cert     *certstest.Leaf // the listener's
	dns      *dnstest.Server
	redis    *redistest.Server
	users    *users
	services []*service
	php      *apptest.Server
	root     string // of the files
	gateway  *gateway
	fronts   []*front
}

func newWorld(t *testing.T) *world {
	w := &world{ledger: newLedger(t), ca: certstest.NewCA(t), dns: dnstest.Start(t), redis: redistest.Start(t, redistest.Options{})}
	w.cert, w.users = w.ca.Server(), newUsers(t)
	w.users.allow(w.redis)
	w.startServices()
	w.startPHP()
	w.root = t.TempDir()
	w.publishAll()
	w.startGateway()
	w.openFronts()
	return w
}

func TestSoak(t *testing.T) {
	if *rate < 1 || *rate > 100_000 {
		t.Fatalf("-rate is %d; it must be from 1 to 100000", *rate)
	}
	w := newWorld(t)
	defer w.report()
	w.awaitCleanRound()
	w.gateway.wantSiteUsed()
	w.wantNeighboursUnharmed()
	w.closeFronts()
	w.gateway.purge()
	before := w.gateway.restingUsage()

	began := time.Now()
	w.storm()
	w.checkTotals(time.Since(began))
	w.reload(calm)
	w.awaitCleanRound()
	w.closeFronts()
	w.gateway.purge()
	w.gateway.wantReturnTo(before)
	w.gateway.stop()
	w.checkPHPPosts()
}

// random returns a source of its own for each stream, so that what a visit does
// depends on the seed and its id alone.
func random(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(*seed, stream)) }

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// storm sends visits until the faults have run their course.
func (w *world) storm() {
	ctx, over := context.WithCancel(context.Background())
	var visits sync.WaitGroup
	defer visits.Wait()
	visits.Go(func() {
		defer over()
		w.runFaults()
	})
	places := make(chan struct{}, maxVisits)
	due, progress := time.NewTicker(time.Second/time.Duration(*rate)), time.NewTicker(time.Minute)
	defer due.Stop()
	defer progress.Stop()
	for {
		select {
		case <-due.C:
			places <- struct{}{}
			v := w.newVisit()
			visits.Go(func() {
				defer func() { <-places }()
				v.run()
			})
		case <-progress.C:
			w.t.Logf("%d ids so far; the gateway holds %v", w.lastID.Load(), w.gateway.usage())
		case <-ctx.Done():
			return
		}
	}
}

// awaitCleanRound waits until every front, service, kind of route and kind of
// stream serves sound requests without a single failure.
func (w *world) awaitCleanRound() {
	w.t.Helper()
	var last outcome
	clean := wait.Within(patience, func() bool {
		for _, front := range w.fronts {
			for _, service := range w.services {
				for _, access := range []access{open, signed, listed} {
					v := w.newVisit()
					v.front, v.service, v.access, v.act = front, service, access, answer
					if last = v.call(); last != whole {
						return false
					}
				}
			}
			if last = w.tourSite(front); last != whole {
				return false
			}
		}
		for _, streams := range []func(*visit) outcome{(*visit).webSocket, (*visit).callGRPC} {
			if last = streams(w.newVisit()); last != whole {
				return false
			}
		}
		return true
	})
	if !clean {
		w.t.Fatalf("with nothing wrong, requests still end as %q", last)
	}
}

// tourSite makes a sound request of each route that compresses, in each coding.
func (w *world) tourSite(front *front) outcome {
	upload := func(to access) func(*visit) outcome {
		return func(v *visit) outcome {
			v.access, v.method, v.sent.size, v.wanted.size = to, http.MethodPost, maxBody/8, maxBody/16
			return v.call()
		}
	}
	get := func(from access, document uint64) func(*visit) outcome {
		return func(v *visit) outcome { return v.getDocument(from, document) }
	}
	for _, do := range []func(*visit) outcome{
		upload(compressed), upload(buffered), upload(scripted),
		get(filed, 0), get(filed, largeDocument), get(cached, largeDocument), get(cached, smallDocument),
	} {
		for _, coding := range codings {
			v := w.newVisit()
			v.front, v.service, v.act, v.coding, v.careful = front, w.services[0], answer, coding, true
			if result := do(v); result != whole {
				return result
			}
		}
	}
	return whole
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
