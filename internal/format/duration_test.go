package format_test

import (
	"testing"
	"time"

	"example.com/plateau/internal/format"
)

func TestParseDuration(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"1d": day, "1d12h": 36 * time.Hour, "1.5d": 36 * time.Hour, "0.7d": 1008 * time.Minute,
		"2w1d1s": 15*day + time.Second, "-1d": -day, "0d": 0, "365d": 365 * day,
	} {
		if got, err := format.ParseDuration(text); got != want || err != nil {
			t.Errorf("%s is %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "d", ".d", "1.2.3d", "1day", "1dd", "1d1", "1e3d", "999999d"} {
		if got, err := format.ParseDuration(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func FuzzParseDuration(f *testing.F) {
	f.Add("1h30m")
	f.Add("1w2.5d")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := format.ParseDuration(text)
		if want, refused := time.ParseDuration(text); refused == nil && (err != nil || got != want) {
			t.Errorf("%q is %v, %v; package time reads %v", text, got, err, want)
		}
	})
}
