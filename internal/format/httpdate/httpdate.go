// Package httpdate writes the dates of HTTP headers.
package httpdate

import "time"

// Append appends t as in a Date header. It is several times as fast as t.AppendFormat.
func Append(dst []byte, t time.Time) []byte {
	t = t.UTC()
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	two := func(dst []byte, before byte, n int) []byte {
		return append(dst, before, byte('0'+n/10), byte('0'+n%10))
	}

	dst = two(append(append(dst, t.Weekday().String()[:3]...), ','), ' ', day)
	dst = two(append(append(dst, ' '), month.String()[:3]...), ' ', year/100)
	dst = append(dst, byte('0'+year/10%10), byte('0'+year%10))
	return append(two(two(two(dst, ' ', hour), ':', minute), ':', second), " GMT"...)
}
