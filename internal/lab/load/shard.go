package load

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"example.com/plateau/internal/format"
)

// A Shard takes every Of'th request of a plan, starting with number Index,
// which counts from zero.
type Shard struct {
	Index int `json:"index"`
	Of    int `json:"of"`
}

var errShard = fmt.Errorf("a shard is i/N, with i from 0 to N-1 and N at most %s", format.Count(MaxShards))

// ParseShard reads 0/3, the first of three.
func ParseShard(text string) (Shard, error) {
	index, of, _ := strings.Cut(text, "/")
	i, indexErr := strconv.Atoi(index)
	n, ofErr := strconv.Atoi(of)
	if s := (Shard{i, n}); indexErr == nil && ofErr == nil && s.valid() {
		return s, nil
	}
	return Shard{}, errShard
}

func (s Shard) valid() bool { return 0 <= s.Index && s.Index < s.Of && s.Of <= MaxShards }

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Of) }

// ParseStart reads a time in RFC 3339, or in seconds since 1970, that is at
// most a day after now.
func ParseStart(text string, now time.Time) (time.Time, error) {
	at, err := time.Parse(time.RFC3339, text)
	if seconds, numberErr := format.ParseDuration(text + "s"); numberErr == nil && strings.Trim(text, ".0123456789") == "" {
		at, err = time.Unix(0, int64(seconds)), nil
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("%q is not a time; write it with its zone, as in %s, or in seconds since 1970", text, now.UTC().Format(time.RFC3339))
	}
	if at.Sub(now) > MaxDuration {
		return time.Time{}, errors.New("a run may start at most 24h from now")
	}
	return at.UTC(), nil
}

// allowedLateness is how long after its time a run may start. Until its last
// shard has started, the target meets less than the plan.
func (p Plan) allowedLateness() time.Duration {
	const least = 250 * time.Millisecond
	if p.Duration == 0 && len(p.Stages) == 0 {
		return least
	}
	return max(least, p.length()/100)
}

// checkStart refuses a run that has missed its time, as a merge would.
func (p Plan) checkStart(now time.Time) error {
	if late := now.Sub(p.StartAt); !p.StartAt.IsZero() && late > p.allowedLateness() {
		return fmt.Errorf("too late to start: %s was %s ago by this machine's clock; choose a later --start-at",
			p.StartAt.Format(time.RFC3339), format.Duration(late))
	}
	return nil
}
