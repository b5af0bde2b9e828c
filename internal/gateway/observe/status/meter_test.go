package status

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/sys/mono"
)

func request(cause record.Cause, status int, wait time.Duration) *record.Record {
	r := &record.Record{Route: "r", Upstream: "u", Cause: cause, Status: status, Attempts: 1, Now: mono.Time(wait)}
	r.Stages[record.Wait] = wait
	return r
}

func TestTrafficKeepsFailuresOutOfLatency(t *testing.T) {
	counted := newTally()
	for ms := range 100 {
		counted.observe(request(record.OK, 404, time.Duration(ms+1)*time.Millisecond))
	}
	for range 20 {
		fresh := request(record.UpstreamUnreachable, 502, time.Hour)
		fresh.Stages[record.Connect] = 1
		counted.observe(fresh)
		counted.observe(request(record.OK, 500, time.Hour))
		counted.observe(&record.Record{Cause: record.Shed})
		counted.observe(&record.Record{Cause: record.RateLimited})
	}
	want := Traffic{
		Rate: 90, OK: 50, Refused: 10, Shed: 10, Failed: 20,
		Causes:  map[string]float64{"upstream_unreachable": 10, "status_5xx": 10, "shed": 10, "rate_limited": 10},
		Latency: &Latency{P50: 50, P99: 99}, Stages: []Stage{{"wait", 50.5}}, Reuse: new(120.0 / 140),
	}
	if diff := cmp.Diff(want, counted.traffic(2*time.Second), cmpopts.EquateApprox(0.016, 0)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestMeterFollowsTrafficOnlyWhileItIsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Meter
		ok := request(record.OK, 200, time.Millisecond)
		send := func(perSecond int, length time.Duration) {
			for i := range perSecond * int(length/time.Second) {
				m.Observe(uint32(i), ok)
				time.Sleep(time.Second / time.Duration(perSecond))
			}
		}
		wantRate := func(r Reading, want float64) {
			t.Helper()
			for _, got := range []Traffic{r.Total(), r.Route("r"), r.Upstream("u")} {
				if math.Abs(got.Rate-want) > 2 {
					t.Errorf("rate is %v over %v, want %v", got.Rate, r.Length, want)
				}
			}
		}

		send(500, time.Second) // unseen
		go send(100, time.Second)
		wantRate(m.Read(), 100)
		for range 6 {
			send(20, time.Second)
			m.Read()
		}
		wantRate(m.Read(), 20)

		time.Sleep(countAfterRead + time.Second)
		synctest.Wait()
		if m.Observe(0, ok); m.shards[0].routes != nil {
			t.Error("the meter counts although nobody reads it")
		}
		wantRate(m.Read(), 0)
	})
}
