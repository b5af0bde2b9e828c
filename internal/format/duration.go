package format

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"
)

var daysOrWeeks = regexp.MustCompile(`[0-9.]+[dw]`)

// ParseDuration is time.ParseDuration with two more units: d for 24 hours, and w for 7d.
func ParseDuration(text string) (time.Duration, error) {
	plain := daysOrWeeks.ReplaceAllStringFunc(text, func(term string) string {
		number, unit := term[:len(term)-1], term[len(term)-1]
		n, err := strconv.ParseFloat(number, 64)
		if err != nil {
			return term
		}
		if unit == 'w' {
			n *= 7
		}
		// Rounded, since 0.7 times 24 falls just short of 16.8.
		return fmt.Sprintf("%.0fns", math.Round(n*float64(24*time.Hour)))
	})
	d, err := time.ParseDuration(plain)
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration", text)
	}
	return d, nil
}
