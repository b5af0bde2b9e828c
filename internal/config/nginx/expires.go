package nginx

import (
	"strconv"
	"strings"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config/specyaml"
	"example.com/plateau/internal/variable"
)

// A lifetime is an argument of expires. Either key has it as Plateau's expires takes it, or the headers are fixed.
type lifetime struct{ key, cacheControl, date string }

func parseLifetime(arg string) (l lifetime, ok bool) {
	span, ok := parseTime(strings.TrimLeft(arg, "+-"))
	span = span.Truncate(time.Second)
	switch {
	case arg == "off", arg == "":
		return l, true
	case arg == "max":
		return lifetime{cacheControl: "max-age=315360000", date: "Thu, 31 Dec 2037 23:55:55 GMT"}, true
	case arg == "epoch":
		return lifetime{key: "now"}, true
	case span == 0:
		return lifetime{key: "0s"}, ok
	case arg[0] == '-':
		return lifetime{key: "-" + specyaml.Duration(min(span, year))}, ok
	case span > year && span%year == 0 && span <= 100*year:
		return lifetime{key: strconv.Itoa(int(span/year)) + "y"}, ok
	case span <= year:
		return lifetime{key: specyaml.Duration(span)}, ok
	}
	// Clients that know Cache-Control ignore Expires.
	return lifetime{cacheControl: "max-age=" + strconv.FormatInt(int64(span/time.Second), 10)}, ok
}

func (im *importer) expires(st state, d *directive, edits *spec.HeaderEdits) {
	v, err := im.expand(st, last(d.Args))
	args := []value{v}
	if is(v, variable.Var) {
		args = im.results[v[0].Text].values
	}
	sent := func(name string) value { return value{{Kind: variable.ResponseHeader, Text: name}} }
	keys, controls, dates := table{from: v}, table{from: v, fallback: sent("Cache-Control")}, table{from: v, fallback: sent("Expires")}
	for _, arg := range args {
		l, ok := parseLifetime(arg.String())
		if l.cacheControl != "" && l.date == "" && ok {
			im.noteAt(d, "the response has nginx's Cache-Control, but no Expires")
		}
		switch {
		case err != nil || len(d.Args) > 1 || !ok:
			im.lose(d, "a lifetime counts from the response, and is a time or the result of a map")
			return
		case l.key != "":
			keys.rows = distinctRows(append(keys.rows, row{arg.String(), literal(l.key)}))
		case l.cacheControl != "":
			controls.rows = distinctRows(append(controls.rows, row{arg.String(), literal(l.cacheControl)}))
			dates.rows = distinctRows(append(dates.rows, row{arg.String(), literal(l.date)}))
		}
	}
	if keys.rows != nil {
		edits.Expires = text(im.addTable("lifetime", keys, d))
	}
	if controls.rows != nil {
		setHeader(edits, "Cache-Control", im.addTable("cache_control", controls, d))
		setHeader(edits, "Expires", im.addTable("expires_date", dates, d))
	}
}
