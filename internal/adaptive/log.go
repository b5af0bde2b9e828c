package adaptive

import (
	"log/slog"
	"strings"

	"example.com/plateau/internal/format"
)

// report writes the line for one step in an episode of protection.
func report(log *slog.Logger, n Notice, now GateStats) {
	if log == nil {
		log = slog.Default()
	}
	why := n.Reason.Explain()
	figures := []any{"reason", n.Reason.String(), "in_flight", n.Backlog}
	if n.Latency > 0 {
		figures = append(figures, "latency", format.RoundDuration(n.Latency), "usual_latency", format.RoundDuration(n.Usual))
	}
	if len(now.Classes) > 0 {
		figures = append(figures, "requests", strings.Join(now.Classes[:min(len(now.Classes), 5)], ", "))
	}
	switch n.Event {
	case Trying:
		log.Info("holding requests for a moment to see whether the backend is full: "+why, figures...)
	case Engaged:
		log.Warn("overload protection engaged: "+why, figures...)
	case Capped:
		log.Warn("requests are waiting: "+why, figures...)
	case Refusing:
		log.Warn("requests are being refused: "+why, append(figures, "limit", now.Limit, "queued", now.Queued)...)
	case Observed:
		log.Warn("this looks like overload, but protection only observes: "+why, figures...)
	case Ended:
		log.Info("overload protection let go: requests are no longer limited",
			"lasted", format.RoundDuration(n.Lasted), "held", n.Held, "refused", n.Refused)
	case ObservedEnded:
		log.Info("the signs of overload are gone", "lasted", format.RoundDuration(n.Lasted))
	}
}
