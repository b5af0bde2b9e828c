package remote

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/google/pprof/profile"

	"example.com/plateau/internal/files"
	"example.com/plateau/internal/lab/doctor/stack"
)

// Goroutines counts goroutines by stack. Unlike the text forms, the binary one
// neither stops the program for long nor hides what each is waiting on.
func (p *Program) Goroutines(ctx context.Context) (stack.Profile, error) {
	return p.column(ctx, "goroutine", "", 0, "goroutine")
}

// CPU records for whole seconds, and returns seconds of CPU time.
func (p *Program) CPU(ctx context.Context, seconds int) (stack.Profile, error) {
	return p.column(ctx, "profile", fmt.Sprint("seconds=", seconds), time.Duration(seconds)*time.Second, "cpu")
}

// Mutex returns the seconds that others have waited for a lock, by who held it.
// It is empty unless the program has turned that profile on.
func (p *Program) Mutex(ctx context.Context) (stack.Profile, error) {
	return p.column(ctx, "mutex", "", 0, "delay")
}

// Block returns the seconds spent waiting for locks and channels. It is empty
// unless the program has turned that profile on.
func (p *Program) Block(ctx context.Context) (stack.Profile, error) {
	return p.column(ctx, "block", "", 0, "delay")
}

// A Heap is estimated from one sample in about every Period bytes allocated.
type Heap struct {
	// Live is the bytes that are reachable, and Objects how many they are.
	Live, Objects stack.Profile
	// Allocated is the bytes since the program started.
	Allocated stack.Profile
	Period    float64
}

// Heap has the program collect its garbage, and returns what is left.
func (p *Program) Heap(ctx context.Context) (*Heap, error) {
	raw, err := p.profile(ctx, "heap", "gc=1", 0)
	if err != nil {
		return nil, err
	}
	columns, err := columnsOf(raw, "inuse_space", "inuse_objects", "alloc_space")
	if err != nil {
		return nil, p.failure("heap", err)
	}
	return &Heap{columns[0], columns[1], columns[2], float64(raw.Period)}, nil
}

func (p *Program) column(ctx context.Context, page, query string, recording time.Duration, name string) (stack.Profile, error) {
	raw, err := p.profile(ctx, page, query, recording)
	if err != nil {
		return nil, err
	}
	columns, err := columnsOf(raw, name)
	if err != nil {
		return nil, p.failure(page, err)
	}
	return columns[0], nil
}

func (p *Program) profile(ctx context.Context, page, query string, recording time.Duration) (*profile.Profile, error) {
	data, err := p.fetch(ctx, page, query, recording)
	if err != nil {
		return nil, err
	}
	raw, err := parseProfile(data)
	if err != nil {
		return nil, p.failure(page, err)
	}
	return raw, nil
}

var errNotProfile = errors.New("the answer is not a profile; is net/http/pprof served there?")

func parseProfile(data []byte) (*profile.Profile, error) {
	// The library would unpack it too, but without a limit.
	packed, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, errNotProfile
	}
	switch data, err = files.ReadAtMost(packed, maxSize, errTooLarge); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errCutShort
	case err != nil:
		return nil, err
	}
	raw, err := profile.ParseUncompressed(data)
	if err == nil {
		err = raw.CheckValid()
	}
	if err != nil {
		return nil, fmt.Errorf("the profile is damaged: %w", err)
	}
	return raw, nil
}

// profiler names the work that is done only because we are looking.
var profiler = []string{"runtime/pprof.", "net/http/pprof.", "runtime/trace.", "runtime.traceStartReadCPU", "runtime.(*traceAdvancerState)"}

// labeller only attaches labels to the program's work, so it is left out of stacks.
const labeller = "runtime/pprof.Do"

// columnsOf returns the named values of raw, with times in seconds.
func columnsOf(raw *profile.Profile, names ...string) ([]stack.Profile, error) {
	stacks := make([]stack.Stack, len(raw.Sample))
	for i, sample := range raw.Sample {
		stacks[i] = stackOf(sample)
	}
	columns := make([]stack.Profile, len(names))
	for c, name := range names {
		at := slices.IndexFunc(raw.SampleType, func(t *profile.ValueType) bool { return t.Type == name })
		if at < 0 {
			return nil, fmt.Errorf("the profile has no %q values", name)
		}
		unit := 1.0
		if raw.SampleType[at].Unit == "nanoseconds" {
			unit = 1e-9
		}
		for i, sample := range raw.Sample {
			if sample.Value[at] > 0 && len(stacks[i]) > 0 {
				columns[c] = append(columns[c], stack.Sample{Stack: stacks[i], Value: float64(sample.Value[at]) * unit})
			}
		}
	}
	return columns, nil
}

// stackOf returns nil for the profiler's own work.
func stackOf(sample *profile.Sample) (s stack.Stack) {
	for _, location := range sample.Location {
		for _, line := range location.Line {
			if f := line.Function; f != nil && f.Name != labeller {
				s = append(s, stack.Frame{Function: f.Name, File: f.Filename, Line: int(line.Line)})
			}
		}
	}
	if s.Has(profiler...) {
		return nil
	}
	return s
}
