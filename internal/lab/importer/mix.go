package importer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/scenario"
)

const (
	// maxShapes have a flow each. Rarer ones are pooled, by their first segment for up to maxSections.
	maxShapes, maxSections = 100, 20
	// When there are more shapes than that, one under minShare of the requests is pooled too.
	minShare = 0.002
	// maxHosts are told apart.
	maxHosts = 20
	// A flow lists the values of at most maxRows requests, in at most about maxTableSize bytes.
	maxRows, maxTableSize = 1000, 128 << 10
)

// A call is a hit without its credentials.
type call struct {
	hit
	// route is the segments of its path, with anyID for each id.
	route []string
	shape shape
	// credentials is what follows the target of a pooled call, since a table cannot hold it.
	credentials string
}

// groupBy returns the calls of each key, the largest group first.
func groupBy(calls []*call, key func(*call) string) [][]*call {
	var groups [][]*call
	index := map[string]int{}
	for _, c := range calls {
		k := key(c)
		if _, ok := index[k]; !ok {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], c)
	}
	slices.SortFunc(groups, func(a, b []*call) int { return cmp.Or(len(b)-len(a), cmp.Compare(key(a[0]), key(b[0]))) })
	return groups
}

// addMix makes the scenario of a shuffled sample of the kept requests.
func (im *Import) addMix(sample []hit) (err error) {
	s := newSecrets()
	s.byName = true
	calls := make([]*call, len(sample))
	for i, h := range sample {
		h.target, _, _ = strings.Cut(h.target, "#")
		h.target = s.target(escapeTarget(strings.ReplaceAll(h.target, markStart, "%EF%B7%90")))
		calls[i] = &call{hit: h, route: routeOf(h.target)}
	}
	learnIDs(calls, 0)
	for _, c := range calls {
		c.shape = shapeOf(c.target, c.route)
	}
	im.nameHosts(calls)
	im.Scenario.Data = map[string]scenario.Data{}
	perCall := float64(im.Kept) / float64(len(calls))

	var rare []*call
	named := map[string]bool{}
	shapes := groupBy(calls, func(c *call) string { return c.method + " " + c.host + c.shape.key() })
	for i, group := range shapes {
		if len(shapes) > maxShapes && (i >= maxShapes || float64(len(group)) < minShare*float64(len(calls))) {
			rare = append(rare, group...)
			continue
		}
		name := group[0].endpoint()
		named[name] = true
		im.addEndpoint(name, im.pathOf(group), group, perCall)
	}
	im.addRare(rare, named, perCall)
	if len(im.Scenario.Flows) == 0 {
		return errors.New("each of its paths is rare and holds a credential, so there is no mix to take")
	}

	if im.Kept > sampleSize {
		im.Notes = append(im.Notes, "The weights are estimated from a random sample of "+format.Plural(sampleSize, "request")+".")
	}
	if slices.ContainsFunc(calls, func(c *call) bool { return Options{}.refuses(c.method) != "" }) {
		im.Notes = append(im.Notes, "A log has no bodies: add them to the steps that need one.")
	}
	im.Variables, err = s.usedIn(im)
	return err
}

// nameHosts leaves a host only to the calls that must send it.
func (im *Import) nameHosts(calls []*call) {
	hosts := groupBy(calls, func(c *call) string { return c.host })
	switch first := hosts[0][0].host; {
	case len(hosts) > 1:
		im.Notes = append(im.Notes, fmt.Sprintf("The log has %d hosts. Steps go to the run's URL with their own Host header; --host chooses some.", len(hosts)))
		hosts = hosts[min(len(hosts), maxHosts):]
	case first != "":
		im.Notes = append(im.Notes, "All were for "+first+". If routes depend on that, run with -H 'Host: "+first+"'.")
	}
	for _, c := range slices.Concat(hosts...) {
		c.host = ""
	}
}

func (c *call) name(path string) string {
	return strings.Replace(endpointName(c.method, path), " ", " "+c.host, 1)
}

func (c *call) endpoint() string { return c.name("/" + strings.Join(c.route, "/")) }

// addRare pools the long tail, whose paths are listed whole.
func (im *Import) addRare(rare []*call, named map[string]bool, perCall float64) {
	before := len(rare)
	for _, c := range rare {
		c.target, c.credentials = cutCredentials(c.target)
	}
	if rare = slices.DeleteFunc(rare, func(c *call) bool { return hasMark(c.target) }); len(rare) < before {
		im.Notes = append(im.Notes, fmt.Sprintf("The mix lacks about %s with a credential inside a rare path.",
			format.Plural(int64(float64(before-len(rare))*perCall), "request")))
	}
	section := func(c *call) string {
		if name := c.endpoint(); named[name] {
			return name
		}
		path, _, _ := strings.Cut(c.target, "?")
		if end := strings.IndexByte(path[1:], '/'); end >= 0 {
			return c.name(path[:end+2]) + "*"
		}
		return ""
	}
	pool := func(name string, calls []*call) {
		for _, group := range groupBy(calls, func(c *call) string { return c.credentials }) {
			var paths [][]string
			for _, c := range group {
				paths = append(paths, []string{"/" + strings.TrimLeft(c.target, "/")}) // two slashes would begin a host
			}
			im.addEndpoint(name, im.addTable(name, []string{"paths"}, paths)[0]+template(group[0].credentials), group, perCall)
		}
	}
	var others []*call
	for i, group := range groupBy(rare, section) {
		if name := section(group[0]); i < maxSections && name != "" {
			pool(name, group)
		} else {
			others = append(others, group...)
		}
	}
	other := func(c *call) string { return strings.TrimSpace(c.name("")) + " other" }
	for _, group := range groupBy(others, other) {
		pool(other(group[0]), group)
	}
}

// cutCredentials moves the parameters that are variables to the end of a query, and cuts before them.
func cutCredentials(target string) (rest, credentials string) {
	path, query, _ := strings.Cut(target, "?")
	var open, secret []string
	for pair := range strings.SplitSeq(query, "&") {
		if _, value, _ := strings.Cut(pair, "="); value != "" && marked.FindString(value) == value {
			secret = append(secret, pair)
		} else {
			open = append(open, pair)
		}
	}
	switch {
	case secret == nil:
		return target, ""
	case open == nil:
		return path, "?" + strings.Join(secret, "&")
	}
	return path + "?" + strings.Join(open, "&"), "&" + strings.Join(secret, "&")
}

func (im *Import) addEndpoint(name, path string, group []*call, perCall float64) {
	const maxWeight = 1e9
	step := scenario.Step{Name: name}
	step.SetRequest(group[0].method, path)
	if host := group[0].host; host != "" {
		step.Headers = map[string]string{"Host": host}
	}
	// A run sends no If-None-Match, so a 304 will be a 200.
	if slices.ContainsFunc(group, func(c *call) bool { return c.status/100 == 3 && c.status != http.StatusNotModified }) {
		step.Expect.Status = scenario.List{"2xx", "3xx"}
	}
	weight := math.Round(float64(len(group)) * min(perCall, maxWeight/sampleSize))
	im.Scenario.Flows = append(im.Scenario.Flows, scenario.Flow{Weight: weight, Steps: []scenario.Step{step}})
}

// pathOf writes the shape that a group shares, with a placeholder for each value that varies.
func (im *Import) pathOf(group []*call) string {
	first := group[0].shape
	var varying []int
	var columns []string
	for i, v := range first.values {
		if slices.ContainsFunc(group, func(c *call) bool { return c.shape.values[i].text != v.text }) {
			varying = append(varying, i)
			columns = append(columns, unique(cmp.Or(identifier(v.name), "value"), func(name string) bool { return slices.Contains(columns, name) }))
		}
	}
	if varying == nil {
		return template(group[0].target)
	}
	rows := make([][]string, len(group))
	for row, c := range group {
		for _, i := range varying {
			rows[row] = append(rows[row], c.shape.values[i].text)
		}
	}
	placeholders := im.addTable(strings.ReplaceAll(group[0].endpoint(), "{id}", ""), columns, rows)
	var written, text string
	for i, v := range first.values {
		if at := slices.Index(varying, i); at >= 0 {
			written, text = written+template(text+v.before)+placeholders[at], ""
		} else {
			text += v.before + v.raw
		}
	}
	return written + template(text+first.end)
}

// addTable lists rows under data, and returns the placeholder of each column.
// Repeats stay, so that popular ids are as popular in a run.
func (im *Import) addTable(endpoint string, columns []string, rows [][]string) (placeholders []string) {
	_, name, _ := strings.Cut(endpoint, " ")
	if len(columns) == 1 {
		name += " " + columns[0]
	}
	if name = identifier(name); name == "" || name[0] <= '9' {
		name = "path" + name
	}
	name = unique(name, func(name string) bool {
		_, taken := im.Scenario.Data[name]
		return taken || slices.Contains([]string{"env", "seq", "uuid", "token"}, name)
	})
	var data scenario.Data
	size := 0
	for _, row := range rows[:min(len(rows), maxRows)] {
		cells := map[string]string{}
		for i, column := range columns {
			cells[column], size = row[i], size+len(column)+len(row[i])+len("    : \n")
		}
		if len(columns) == 1 {
			data.Values = append(data.Values, row[0])
		} else {
			data.Rows = append(data.Rows, cells)
		}
		if size > maxTableSize {
			break
		}
	}
	im.Scenario.Data[name] = data
	if len(columns) == 1 {
		return []string{"{{" + name + "}}"}
	}
	for _, column := range columns {
		placeholders = append(placeholders, "{{"+name+"."+column+"}}")
	}
	return placeholders
}
