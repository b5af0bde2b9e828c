package nginx

import (
	"strconv"
	"strings"
	"time"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

var timeUnits = map[string]time.Duration{
	"ms": time.Millisecond, "": time.Second, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": day, "w": 7 * day, "M": 30 * day, "y": year,
}

// parseTime reads a time such as "90" or "1h 30m".
func parseTime(text string) (total time.Duration, ok bool) {
	for rest := strings.TrimSpace(text); rest != ""; {
		afterDigits := strings.TrimLeft(rest, "0123456789")
		afterUnit := strings.TrimLeft(afterDigits, "smhdwMy")
		n, err := strconv.ParseInt(rest[:len(rest)-len(afterDigits)], 10, 64)
		unit := timeUnits[afterDigits[:len(afterDigits)-len(afterUnit)]]
		if err != nil || unit == 0 || n > int64((200*year-total)/unit) {
			return 0, false
		}
		total, rest = total+time.Duration(n)*unit, strings.TrimSpace(afterUnit)
	}
	return total, text != ""
}

func parseSize(text string) (int64, bool) {
	digits := strings.TrimRight(text, "kKmMgG")
	shift, known := map[string]int{"": 0, "k": 10, "m": 20, "g": 30}[strings.ToLower(text[len(digits):])]
	n, err := strconv.ParseInt(digits, 10, 64)
	return n << shift, known && err == nil && n >= 0 && n < 1<<(60-shift)
}
