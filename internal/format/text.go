// Package format writes numbers, units and tables for people to read.
package format

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Printable makes one line of text from elsewhere safe for a terminal. Control
// characters, direction overrides and invalid bytes become Go escapes.
func Printable(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(s[:size])
		} else {
			quoted := strconv.QuoteToASCII(s[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return out.String()
}

// Count writes n with its thousands marked: 12,500.
func Count(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Number writes x to three significant digits, or whole from 100 up.
func Number(x float64) string {
	switch size := math.Abs(x); {
	case size == 0:
		return "0"
	case size >= 1e18 || size < 1e-9 || math.IsNaN(x):
		return strconv.FormatFloat(x, 'g', 3, 64)
	case size >= 99.95:
		return Count(int64(math.Round(x)))
	default:
		decimals := 2 - int(math.Floor(math.Log10(size)))
		return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(x, 'f', decimals, 64), "0"), ".")
	}
}

// Rate writes requests a second: 1,500/s.
func Rate(perSecond float64) string { return Number(perSecond) + "/s" }

// Percent writes a share of one. Only all is 100%, and only none is 0%.
func Percent(share float64) string {
	if share > 0.999 && share < 1 {
		return "99.9%"
	}
	return Number(share*100) + "%"
}

// ParseShare reads a part of a whole, as 0.7 or 70%.
func ParseShare(text string) (float64, error) {
	number, isPercent := strings.CutSuffix(text, "%")
	share, err := strconv.ParseFloat(number, 64)
	if isPercent {
		share /= 100
	}
	return share, err
}

// ParsePercent reads text such as 20% as a share of one. It reports false unless
// the percentage is from least to most.
func ParsePercent(text string, least, most float64) (share float64, ok bool) {
	number, isPercent := strings.CutSuffix(text, "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	return percent / 100, isPercent && err == nil && percent >= least && percent <= most
}

// Duration writes d in the unit that suits it: 85 µs, 20.3 ms, 1.5 s.
func Duration(d time.Duration) string {
	// The bounds are where rounding would give 1,000.
	switch size := d.Abs(); {
	case size < 999500*time.Nanosecond:
		return Number(float64(d)/float64(time.Microsecond)) + " µs"
	case size < 999500*time.Microsecond:
		return Number(InMillis(d)) + " ms"
	}
	return Number(d.Seconds()) + " s"
}

// Millis is Duration for a number of milliseconds.
func Millis(ms float64) string { return Duration(time.Duration(ms * float64(time.Millisecond))) }

// Seconds is Duration for a number of seconds.
func Seconds(s float64) string { return Duration(time.Duration(s * float64(time.Second))) }

// InMillis returns d in milliseconds, as saved results and the status have it.
func InMillis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// Round keeps so many significant digits of x.
func Round(x float64, digits int) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64)
	return x
}

// RoundDuration keeps three significant digits of d.
func RoundDuration(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}

// Bytes writes a size in the unit that suits it: 512 B, 20.3 MB.
func Bytes(size float64) string {
	units := []string{"B", "kB", "MB", "GB"}
	for ; math.Abs(size) >= 999.5 && len(units) > 1; units = units[1:] {
		size /= 1000
	}
	return Number(size) + " " + units[0]
}

// Plural writes a count of a regular noun: 1 request, 2 requests.
func Plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Capital starts a clause with a capital letter.
func Capital(clause string) string {
	first := min(len(clause), 1)
	return strings.ToUpper(clause[:first]) + clause[first:]
}

// List joins items as a sentence does: a, b and c.
func List(items []string, conjunction string) string {
	last := len(items) - 1
	if last < 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
}

// NoValue stands for what was not measured, since a zero would read as fast.
const NoValue = "–"

// Tally writes counts in the order of their keys: 12 × 200, 3 × 503.
func Tally[K cmp.Ordered](counts map[K]int64) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s × %v", Count(counts[key]), key))
	}
	return strings.Join(parts, ", ")
}
