package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

const agreed, byLine, disagreed = "agreed", "reported line", "disagreed"

func columns() []string {
	names := []string{agreed, byLine}
	for _, s := range saferDefaults {
		names = append(names, s.name)
	}
	return append(names, disagreed)
}

// column is where the request is counted.
func (v verdict) column() string {
	switch {
	case len(v.unexcused) > 0:
		return disagreed
	case v.line != "":
		return byLine
	}
	return v.safer
}

func (r *result) count(column string) (n int) {
	if column == agreed {
		return r.requests - len(r.verdicts)
	}
	for _, v := range r.verdicts {
		if v.column() == column {
			n++
		}
	}
	return n
}

func heading() []string {
	return slices.Concat([]string{"config", "requests"}, columns(), []string{"import's exit"})
}

func (r *result) row(name string) []string {
	row := []string{name, strconv.Itoa(r.requests)}
	for _, column := range columns() {
		row = append(row, strconv.Itoa(r.count(column)))
	}
	return append(row, strconv.Itoa(r.exitCode))
}

// printDetails prints the disagreements. Unless it is verbose, one of them stands in full for
// those that differ in the same ways, and the others get a line each.
func (s *site) printDetails(w io.Writer, r *result, verbose bool) {
	for _, note := range s.notes {
		fmt.Fprintln(w, "  in the copy:", note)
	}
	if r.unsent > 0 {
		fmt.Fprintf(w, "  %d requests ended before nginx read them\n", r.unsent)
	}
	for _, d := range r.unreached {
		fmt.Fprintf(w, "  no request reached the location at %s\n", s.place(d))
	}
	if verbose {
		for line := range strings.Lines(strings.ReplaceAll(r.report, s.dir+"/", "")) {
			fmt.Fprint(w, "  importer: ", line)
		}
	}
	var kinds []string
	alike := map[string][]verdict{}
	for _, v := range r.verdicts {
		if verbose {
			s.printVerdict(w, v, v.differences)
		} else if v.column() == disagreed {
			kinds = append(kinds, v.kind())
			alike[v.kind()] = append(alike[v.kind()], v)
		}
	}
	for _, kind := range unique(kinds) {
		s.printVerdict(w, alike[kind][0], alike[kind][0].unexcused)
		for _, v := range alike[kind][1:] {
			fmt.Fprintf(w, "      likewise: %v\n", v.request)
		}
	}
}

func (v verdict) kind() (kind string) {
	for _, d := range v.unexcused {
		kind += d.subject() + ", "
		if d.aspect == inStatus {
			kind += d.nginx + d.plateau
		}
	}
	return kind
}

func (s *site) printVerdict(w io.Writer, v verdict, differences []difference) {
	fmt.Fprintf(w, "  %s: %v\n", strings.TrimSpace(v.column()+" "+v.line), v.request)
	var places []string
	for _, block := range unique(v.trail.blocks) {
		places = append(places, block.name+" at "+s.place(block))
	}
	fmt.Fprintf(w, "      nginx answered %d by way of: %s\n", v.nginx.status, strings.Join(places, ", "))
	if cause := v.plateau.header.Get("Proxy-Status"); cause != "" {
		fmt.Fprintf(w, "      Plateau answered %d itself: %s\n", v.plateau.status, cause)
	}
	for _, d := range differences {
		fmt.Fprintf(w, "      %s\n", strings.ReplaceAll(d.String(), s.scratch, ""))
	}
}
