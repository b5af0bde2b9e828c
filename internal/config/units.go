package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"example.com/plateau/internal/format"
)

// noneWords turn a limit off.
var noneWords = []string{"none", "off"}

func isNone(text string) bool { return slices.Contains(noneWords, text) }

// parseName checks a name that will appear in logs and metrics.
func parseName(text string) (string, error) {
	const longest = 200
	if text == "" || len(text) > longest || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return "", fmt.Errorf("is not a usable name; use 1 to %d printable characters", longest)
	}
	return text, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("is not allowed; use true or false")
}

func parseDuration(text string) (time.Duration, error) {
	d, err := format.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			return 0, errors.New("has no unit; write it like 500ms, 30s, 2m or 1h")
		}
		return 0, errors.New("is not a duration; write it like 500ms, 30s, 2m or 1h")
	}
	return d, checkDuration(d)
}

// longestDuration keeps deadlines far from overflow.
const longestDuration = 365 * 24 * time.Hour

func checkDuration(d time.Duration) error {
	if d < 0 || d > longestDuration {
		return errors.New("is out of range; use at most 8760h, and nothing negative")
	}
	return nil
}

var errNotASize = errors.New("is not a size; write it like 4096, 64KiB or 10MB")

// sizeUnits reads a lone letter as nginx does.
var sizeUnits = map[string]float64{
	"": 1, "b": 1,
	"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40,
	"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40,
}

func parseSize(text string) (int64, error) {
	number := strings.TrimRightFunc(text, unicode.IsLetter)
	unit, known := sizeUnits[strings.ToLower(text[len(number):])]
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	// A fraction of a byte would round to zero, which means no limit.
	if n *= unit; !known || err != nil || n != 0 && !(n >= 1 && n <= 1<<60) {
		return 0, errNotASize
	}
	return int64(n), nil
}
