package importer

import (
	"regexp"
	"strings"

	"example.com/plateau/internal/adaptive"
)

// Some ids do not show in one path, such as u7, a slug or a user's name. A log gives
// them away by how many different ones stand in the same place.
const (
	// minNumbered siblings that each have a digit or an @ are ids.
	minNumbered = 5
	// Over maxWords siblings of any form are ids, except those with commonShare of their requests.
	maxWords    = 100
	commonShare = 0.05
	// maxLearnedDepth bounds the work on a long path.
	maxLearnedDepth = 16
)

// anyID stands for an id in a call's route. A class folds it.
const anyID = "0"

var versionName = regexp.MustCompile(`^v\d+(\.\d+|(alpha|beta)\d*)?$`)

// routeOf returns the segments of a path, without their parameters, and with those folded that are ids by their form.
func routeOf(target string) []string {
	path, _, _ := strings.Cut(target, "?")
	route := strings.Split(pathParameters.ReplaceAllString(path[1:], ""), "/")
	for i, segment := range route {
		if adaptive.IsID(segment) || hasMark(segment) {
			route[i] = anyID
		}
	}
	return route
}

// learnIDs folds more of the routes of calls, which are alike before depth.
func learnIDs(calls []*call, depth int) {
	var longer []*call
	for _, c := range calls {
		if len(c.route) > depth {
			longer = append(longer, c)
		}
	}
	if len(longer) < minNumbered || depth == maxLearnedDepth {
		return
	}
	segment := func(c *call) string { return c.route[depth] }
	if depth > 0 { // a site's sections have nothing in common
		foldSiblings(groupBy(longer, segment), depth, len(longer))
	}
	for _, group := range groupBy(longer, segment) {
		learnIDs(group, depth+1)
	}
}

// foldSiblings takes the calls of each segment at one place, and their total.
func foldSiblings(siblings [][]*call, depth, total int) {
	var numbered, words [][]*call
	for _, group := range siblings {
		switch name := group[0].route[depth]; {
		case name == "" || versionName.MatchString(name):
		case strings.ContainsAny(name, "0123456789@"):
			numbered = append(numbered, group)
		case len(siblings) > maxWords && float64(len(group)) < commonShare*float64(total):
			words = append(words, group)
		}
	}
	// Among many names, a few such as s3 and oauth2 have a digit by chance.
	if len(words) == 0 && (len(numbered) < minNumbered || 2*len(numbered) < len(siblings)) {
		return
	}
	for _, group := range append(numbered, words...) {
		for _, c := range group {
			c.route[depth] = anyID
		}
	}
}
