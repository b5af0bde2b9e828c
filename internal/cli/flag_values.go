package cli

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load"
)

// rateValue is a flag in requests a second: (*rateValue)(&plan.Rate).
type rateValue float64

func (r *rateValue) Type() string   { return "rate" }
func (r *rateValue) String() string { return strconv.FormatFloat(float64(*r), 'f', -1, 64) }

func (r *rateValue) Set(text string) error {
	rate, err := load.ParseRate(text)
	*r = rateValue(rate)
	return err
}

// objectiveValue is --slo: (*objectiveValue)(&plan.Objective). It may be repeated.
type objectiveValue load.Objective

func (o *objectiveValue) Type() string   { return "objective" }
func (o *objectiveValue) String() string { return load.Objective(*o).String() }

func (o *objectiveValue) Set(text string) error {
	more, err := load.ParseObjective(text)
	if err != nil {
		return err
	}
	if !load.Objective(*o).IsZero() && !strings.Contains(strings.ToLower(text), "errors") {
		more.Errors = o.Errors
	}
	more.Latency = append(o.Latency, more.Latency...)
	// Reading the whole again finds a term that two flags both set.
	whole, err := load.ParseObjective(more.String())
	*o = objectiveValue(whole)
	return err
}

// durationValue is a flag for a duration above zero. A bare number is seconds,
// as in wrk.
type durationValue time.Duration

func (d *durationValue) Type() string { return "duration" }

func (d *durationValue) String() string {
	if *d == 0 {
		return "0" // which help leaves out as a default
	}
	return time.Duration(*d).String()
}

func (d *durationValue) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	value, err := format.ParseDuration(text)
	if err != nil || value <= 0 {
		return errors.New("write a duration above zero, such as 500ms, 30s or 5m")
	}
	*d = durationValue(value)
	return nil
}

// shareValue is a flag for a part of a whole, as 0.7 or 70%.
type shareValue float64

func (s *shareValue) Type() string   { return "share" }
func (s *shareValue) String() string { return strconv.FormatFloat(float64(*s), 'f', -1, 64) }

func (s *shareValue) Set(text string) error {
	share, err := format.ParseShare(text)
	if err != nil {
		return fmt.Errorf("%q is not a share; write 0.7 or 70%%", text)
	}
	*s = shareValue(share)
	return nil
}

// A listValue is a flag that takes values separated by commas, and may be repeated.
type listValue[T any] struct {
	values *[]T
	name   string
	parse  func(string) (T, error)
}

func listOf[T any](values *[]T, name string, parse func(string) (T, error)) listValue[T] {
	return listValue[T]{values, name, parse}
}

func (l listValue[T]) Type() string { return l.name }

func (l listValue[T]) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(*l.values), "[]"), " ", ",")
}

func (l listValue[T]) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if len(item) == 3 && item[0] == '0' && strings.Trim(item, "0123456789") == "" {
			return fmt.Errorf("commas separate the values of %q; write numbers without them", text)
		}
		value, err := l.parse(item)
		if err != nil {
			return err
		}
		*l.values = append(*l.values, value)
	}
	return nil
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%q is not a whole number from 0 up", text)
	}
	return n, nil
}

// seedOrRandom returns seed if --seed was given.
func seedOrRandom(cmd *cobra.Command, seed uint64) uint64 {
	if cmd.Flags().Changed("seed") {
		return seed
	}
	return uint64(rand.Uint32()) // small enough to survive any JSON reader
}
