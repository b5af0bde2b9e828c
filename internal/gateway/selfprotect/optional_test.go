package selfprotect

import (
	"log/slog"
	"testing"
	"time"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/control"
	"example.com/plateau/internal/sys/mono"
)

func TestOptionalWorkStopsOnlyWhileEnforcing(t *testing.T) {
	for mode, want := range map[adaptive.GateMode]bool{adaptive.Enforce: true, adaptive.Observe: false, adaptive.Off: false} {
		g := New(slog.New(slog.DiscardHandler), nil, nil)
		g.Configure(config.SelfProtection{Mode: mode})

		g.turn.Store(&turn{began: mono.Now() - mono.Time(time.Second), patience: 2 * time.Second})
		if got := g.ShortOfCPU(); got != want {
			t.Errorf("%v, in a turn that sheds low priority: short of CPU is %v", mode, got)
		}
		if g.turn.Store(nil); g.ShortOfCPU() {
			t.Errorf("%v: short of CPU with no wait", mode)
		}
		for range 2 {
			g.AddOptionalWork(90 * time.Millisecond)
			g.observeStrain(control.Turn{Wait: 100 * time.Millisecond, Since: 100 * time.Millisecond})
		}
		if got := g.ShortOfCPU(); got != want {
			t.Errorf("%v, after long turns: short of CPU is %v", mode, got)
		}
	}
}
