package nginx

import (
	"strconv"
	"strings"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config/specyaml"
	"example.com/plateau/internal/variable"
)

// lifetime returns the Cache-Control for an argument of expires, and its Expires if that is a fixed date.
func lifetime(arg string) (cacheControl, expires string, ok bool) {
	d, ok := parseTime(strings.TrimLeft(arg, "+-"))
	switch {
	case arg == "epoch", ok && arg[0] == '-':
		return "no-cache", "Thu, 01 Jan 1970 00:00:01 GMT", true
	case arg == "max":
		return "max-age=315360000", "Thu, 31 Dec 2037 23:55:55 GMT", true
	}
	return "max-age=" + strconv.FormatInt(int64(d/time.Second), 10), "", ok
}

func (im *importer) expires(st state, d *directive, edits *spec.HeaderEdits) {
	v, err := im.expand(st, last(d.Args))
	if err != nil || len(d.Args) > 1 {
		im.lose(d, "a lifetime counts from the response, and is a time or the result of a map")
		return
	}
	if v.String() == "off" || len(v) == 0 {
		return
	}
	if span, ok := parseTime(strings.TrimPrefix(v.String(), "+")); ok && span >= time.Second && span <= year {
		edits.Expires = specyaml.Duration(span.Truncate(time.Second))
		return
	}
	// Clients that know Cache-Control ignore Expires, so that is left out unless it is fixed.
	sent := func(name string) value { return value{{Kind: variable.ResponseHeader, Text: name}} }
	controls, dates := table{from: v, fallback: sent("Cache-Control")}, table{from: v, fallback: sent("Expires")}
	args := []value{v}
	if is(v, variable.Var) {
		args = im.results[v[0].Text].values
	}
	for _, arg := range args {
		if control, date, ok := lifetime(arg.String()); ok {
			controls.rows, dates.rows = append(controls.rows, row{arg.String(), literal(control)}), append(dates.rows, row{arg.String(), literal(date)})
		} else if arg.String() != "off" && len(arg) > 0 {
			im.lose(d, "a lifetime counts from the response, and is a time or the result of a map")
			return
		}
	}
	controls.rows, dates.rows = withoutRepeats(controls.rows), withoutRepeats(dates.rows)
	setHeader(edits, "Cache-Control", im.addTable("cache_control", controls, d))
	setHeader(edits, "Expires", im.addTable("expires_date", dates, d))
}
