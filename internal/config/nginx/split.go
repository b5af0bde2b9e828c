package nginx

import (
	"math"
	"reflect"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
)

// A splitError says that a variable comes from this split_clients block.
type splitError struct{ *directive }

func (e splitError) Error() string {
	return last(e.Args) + " comes from split_clients, which can only choose a route's upstream"
}

// passByWeight makes a share of one route for each line of a split_clients block.
func (im *importer) passByWeight(st state, d *directive, block splitError) []*route {
	const whole = 10_000
	var first *route
	var shares []spec.Share
	left := whole
	for _, line := range block.Block {
		weight := left
		if percent, err := strconv.ParseFloat(strings.TrimSuffix(line.Name, "%"), 64); err == nil {
			weight = min(int(math.Round(percent*whole/100)), left)
		}
		routes := im.pass(st.with(variableName(last(block.Args)), bound(literal(last(line.Args)), nil)), d)
		if len(routes) != 1 || routes[0].Upstream == "" {
			return im.unserved(st, &flaw{d, block})
		}
		r := routes[0]
		shares, left = append(shares, spec.Share{Upstream: r.Upstream, Weight: &weight}), left-weight
		r.Upstream = ""
		if first == nil {
			first = r
		} else if r.UpstreamHost != first.UpstreamHost {
			r.UpstreamHost, first.UpstreamHost = "{server}", "{server}"
		}
		if !reflect.DeepEqual(r.Route, first.Route) {
			return im.unserved(st, &flaw{d, block})
		}
	}
	if first == nil {
		return im.unserved(st, &flaw{d, block})
	}
	im.lose(block.directive, "requests are divided by weight, so a client does not keep to one upstream; see canary")
	first.Split = shares
	return []*route{first}
}
