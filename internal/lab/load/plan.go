package load

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"example.com/plateau/internal/format"
)

// The limits of a plan.
const (
	MaxRate        = 1e9
	MaxPoissonRate = 5e6 // every gap is drawn, even those of requests never sent
	MaxDuration    = 24 * time.Hour
	MaxConnections = 100_000 // also of requests in flight
	MaxIdle        = 1_000_000
	MaxShards      = 10_000
	maxStages      = 1000
	maxStreams     = 1000
)

// What a plan's zero values stand for.
const (
	DefaultClosedConnections = 10
	DefaultOpenConnections   = 10_000
	defaultOpenStreams       = 100
)

// A Plan says how much load one run sends, and when.
//
// With a Rate or Stages the loop is open: requests fall due on a schedule
// whatever the server does. Otherwise it is closed: each connection sends its
// next request when the last has ended. With a scenario, what a plan says of
// requests holds for flows.
type Plan struct {
	// Rate is requests a second, over all connections and shards.
	Rate float64 `json:"rate,omitempty"`
	// Stages is a rate that changes. It replaces Rate and Duration.
	Stages []Stage `json:"stages,omitempty"`
	// Duration is how long requests keep falling due. Zero means until Count.
	Duration time.Duration `json:"duration_ns,omitempty"`
	// Count ends the run after this many requests. Zero means no limit.
	Count int64 `json:"count,omitempty"`
	// Poisson spaces requests as independent callers would, instead of evenly.
	Poisson bool `json:"poisson,omitempty"`
	// Seed fixes the Poisson gaps. Zero is a seed like any other.
	Seed uint64 `json:"seed,omitempty"`
	// Connections is how many a closed loop uses to each host, and the most
	// that an open loop opens. Zero means 10 and 10,000.
	Connections int `json:"connections"`
	// Streams is the most requests in flight on one HTTP/2 connection. Zero
	// means 1 in a closed loop and 100 in an open one.
	Streams int `json:"streams,omitempty"`
	// Idle is how many more connections are held open without traffic.
	Idle int `json:"idle,omitempty"`
	// Shard is this machine's part of the plan. Zero means all of it.
	Shard Shard `json:"shard,omitzero"`
	// StartAt is when the first request is due. Zero means at once.
	StartAt time.Time `json:"start_at,omitzero"`
	// Objective is what the run is judged by. Zero means that it is not judged.
	Objective Objective `json:"objective,omitzero"`
}

// A Stage is a stretch of time over which the rate moves in a straight line.
type Stage struct {
	From     float64       `json:"from"`
	To       float64       `json:"to"`
	Duration time.Duration `json:"duration_ns"`
}

// Open reports whether requests fall due on a schedule.
func (p Plan) Open() bool { return p.Rate > 0 || len(p.Stages) > 0 }

// Check reports the first thing that is wrong with p.
func (p Plan) Check() error {
	stages := p.stages()
	peak := p.Rate
	for _, stage := range p.Stages {
		if !(stage.From >= 0 && stage.To >= 0) || stage.Duration <= 0 || stage.Duration > MaxDuration {
			return errors.New("a stage needs rates of zero or more, and a duration above zero and up to 24h")
		}
		peak = max(peak, stage.From, stage.To)
	}
	switch {
	case len(stages) > maxStages:
		return fmt.Errorf("a run may have at most %s stages", format.Count(maxStages))
	case len(p.Stages) > 0 && (p.Rate != 0 || p.Duration != 0):
		return errors.New("stages set the rate and the duration; give one or the other")
	case len(p.Stages) > 0 && peak == 0:
		return errors.New("every stage has a rate of zero")
	case !(peak >= 0 && peak <= MaxRate):
		return fmt.Errorf("the rate must be above zero and at most %s", format.Rate(MaxRate))
	case p.Poisson && !p.Open():
		return errors.New("random arrivals need a rate")
	case p.Poisson && peak > MaxPoissonRate:
		return fmt.Errorf("with Poisson arrivals the rate may be at most %s", format.Rate(MaxPoissonRate))
	case p.Duration < 0 || p.Count < 0 || (p.Duration == 0 && p.Count == 0 && len(p.Stages) == 0):
		return errors.New("a run needs a duration or a count above zero")
	case p.length() > MaxDuration || (p.Duration == 0 && p.Rate > 0 && float64(p.Count)/p.Rate > MaxDuration.Seconds()):
		return errors.New("a run may last at most 24h")
	case p.Connections < 0 || p.Connections > MaxConnections:
		return fmt.Errorf("the number of connections must be from 1 to %s", format.Count(MaxConnections))
	case p.Idle < 0 || p.Idle > MaxIdle:
		return fmt.Errorf("the number of idle connections must be from 0 to %s", format.Count(MaxIdle))
	case p.Streams < 0 || p.Streams > maxStreams:
		return fmt.Errorf("the number of streams must be from 1 to %s", format.Count(maxStreams))
	case !p.Open() && p.Connections*p.Streams > MaxConnections:
		return fmt.Errorf("connections times streams may be at most %s", format.Count(MaxConnections))
	case p.Shard != Shard{} && !p.Shard.valid():
		return errShard
	}
	return nil
}

func (p Plan) withDefaults() Plan {
	if p.Open() {
		p.Connections = cmp.Or(p.Connections, DefaultOpenConnections)
	} else {
		p.Connections = cmp.Or(p.Connections, DefaultClosedConnections)
	}
	return p
}

// stages returns the plan as stages, also when its rate is constant or zero.
func (p Plan) stages() []Stage {
	if len(p.Stages) > 0 {
		return p.Stages
	}
	return []Stage{{From: p.Rate, To: p.Rate, Duration: cmp.Or(p.Duration, MaxDuration)}}
}

// length is the longest that requests may keep falling due.
func (p Plan) length() time.Duration {
	var total time.Duration
	for _, stage := range p.stages() {
		total += stage.Duration
	}
	return total
}

// ParseRate reads 500, 500/s, 30/m or 10/h as requests a second, above zero.
func ParseRate(text string) (float64, error) {
	rate, err := parseRateOrZero(text)
	if err == nil && rate == 0 {
		err = errors.New("a rate must be above zero")
	}
	return rate, err
}

func parseRateOrZero(text string) (float64, error) {
	number, unit, hasUnit := strings.Cut(strings.TrimSpace(text), "/")
	per := time.Second
	var unitErr error
	if hasUnit {
		// Vegeta's users write 50/1s and 5/100ms.
		if per, unitErr = format.ParseDuration(unit); unitErr != nil && strings.Trim(unit, "smhdw") == "" {
			per, unitErr = format.ParseDuration("1" + unit)
		}
	}
	n, err := strconv.ParseFloat(number, 64)
	if err != nil || unitErr != nil || per <= 0 || n < 0 || math.IsNaN(n) {
		return 0, fmt.Errorf("%q is not a rate; write 500, 500/s or 30/m", text)
	}
	rate := n / per.Seconds()
	if rate > MaxRate {
		return 0, fmt.Errorf("a rate may be at most %s", format.Rate(MaxRate))
	}
	return rate, nil
}

// ParseStage reads a steady stage, 250:4s, or a ramp, 100..500:30s.
func ParseStage(text string) (Stage, error) {
	rates, length, _ := strings.Cut(text, ":")
	duration, err := format.ParseDuration(length)
	if err != nil {
		return Stage{}, fmt.Errorf("%q is not a stage; write 250:4s, or 100..500:30s for a ramp", text)
	}
	from, to, isRamp := strings.Cut(rates, "..")
	if !isRamp {
		to = from
	}
	stage := Stage{Duration: duration}
	if stage.From, err = parseRateOrZero(from); err == nil {
		stage.To, err = parseRateOrZero(to)
	}
	return stage, err
}
