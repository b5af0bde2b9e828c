package gateway

import (
	"log/slog"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/observe/flightrec"
	"example.com/plateau/internal/gateway/observe/metrics"
	"example.com/plateau/internal/gateway/observe/slo"
	"example.com/plateau/internal/gateway/observe/tracing"
	"example.com/plateau/internal/sys/mono"
)

// telemetry is the gateway's tracer, its watch on objectives, and its flight recorder.
type telemetry struct {
	log      *slog.Logger
	recorder *flightrec.Recorder
	// exporter is nil until a config asks for traces. It outlasts that config, whose
	// requests may still be under way.
	exporter atomic.Pointer[tracing.Exporter]
	watches  atomic.Pointer[map[string]*slo.Watch] // by route
}

func (g *Gateway) startTelemetry() *telemetry {
	t := &telemetry{log: g.log, recorder: flightrec.New(g.log)}
	t.watches.Store(&map[string]*slo.Watch{})
	g.registry.MustRegister(metrics.Telemetry{
		Exporter: t.exporter.Load,
		Watches:  func() map[string]*slo.Watch { return *t.watches.Load() },
		Recorder: t.recorder,
	})
	g.background.Go(func() { mono.Every(g.ctx, time.Second, t.checkObjectives) })
	return t
}

func (t *telemetry) configure(cfg *config.Config) {
	if cfg.Tracing != nil {
		if exporter := t.exporter.Load(); exporter != nil {
			exporter.Configure(cfg.Tracing)
		} else {
			t.exporter.Store(tracing.NewExporter(cfg.Tracing, t.log))
		}
	}

	old, watches := *t.watches.Load(), map[string]*slo.Watch{}
	for _, r := range cfg.Routes {
		if r.Objective == nil {
			continue
		}
		if watches[r.Name] = old[r.Name]; !old[r.Name].CanReuseFor(r.Objective) {
			watches[r.Name] = slo.NewWatch(r.Objective)
		}
	}
	t.watches.Store(&watches)

	// Tracing the runtime has a price, and without an objective nothing would come of it.
	settings := cfg.FlightRecorder
	if settings != nil && len(watches) == 0 {
		t.log.Warn("the flight recorder is off, since no route has an objective")
		settings = nil
	}
	t.recorder.Configure(settings)
}

func (t *telemetry) close() {
	t.recorder.Configure(nil)
	if exporter := t.exporter.Load(); exporter != nil {
		exporter.Close()
	}
}

// checkObjectives runs once a second.
func (t *telemetry) checkObjectives() {
	for route, watch := range *t.watches.Load() {
		breach, changed := watch.Tick()
		if breach == nil {
			if changed {
				t.log.Info("objective met again", "route", route)
			}
			continue
		}
		if changed {
			t.log.Warn("objective breached", "route", route, "breach", breach.String())
		}
		t.recorder.Record(time.Now(), flightrec.Reason{Route: route, Summary: breach.String()})
	}
}
