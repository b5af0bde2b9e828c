package nginx

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config"
)

// Plateau refuses some of what nginx accepts, such as a redirect to a host that the client
// chooses. Its own checks are the judge of that, so that the importer need not repeat them.

var faultyField = regexp.MustCompile(`^(\w+)(?:\[(\d+)\])?\.?(\w*)\.?(\w*)`)

// repair builds the spec until it has no mistakes. Each is reported, and what it is in is dropped or closed.
func (im *importer) repair() error {
	const mostRounds = 100
	for round := 0; ; round++ {
		im.fillSpec()
		_, err := config.Build(&im.spec, config.Options{})
		mistakes, ok := errors.AsType[spec.Errors](err)
		if !ok {
			return err
		}
		mended := false
		for _, mistake := range mistakes {
			if field := faultyField.FindStringSubmatch(mistake.Field); field != nil {
				i, _ := strconv.Atoi(field[2])
				mended = im.mend(field[1], i, field[3], field[4], errors.New(mistake.Message)) || mended
			}
		}
		if !mended || round == mostRounds {
			return fmt.Errorf("the result would not load: %w", err)
		}
	}
}

// dispensable are the fields of a route whose loss admits nobody.
var dispensable = []string{"Cache", "Compress", "ErrorPages", "Mirror", "Retries", "RewriteLocation", "RewriteCookies", "Timeouts"}

// mend deals with a mistake in the field key.inner of item i of a list in the spec, and reports whether it could.
func (im *importer) mend(list string, i int, key, inner string, mistake error) bool {
	s := &im.spec
	var faulty sectionID
	switch list {
	case "Routes":
		return im.mendRoute(im.routes[i], key, mistake)
	case "Listeners":
		im.mendListener(im.listeners[i], key, inner, mistake)
		return true
	case "AccessLog":
		s.AccessLog = &spec.AccessLog{To: "stdout"}
		return true
	case "Upstreams":
		faulty = sectionID{"Upstream", s.Upstreams[i].Name}
	case "Auth":
		faulty = sectionID{"Auth", s.Auth[i].Name}
	case "Limits":
		faulty = sectionID{"Limit", s.Limits[i].Name}
	case "Variables":
		faulty = sectionID{"Variable", s.Variables[i].Name}
	default:
		return false
	}
	for _, r := range im.routes {
		f := &flaw{cmp.Or(im.origins[faulty], r.source), mistake}
		tables := map[string]bool{}
		im.eachText(r.Route, tables, func(string) {})
		switch {
		case list == "Variables" && tables[faulty.name]:
			im.refuse(r, f)
			r.When, r.Unless = nil, nil
		case !slices.Contains(sectionsOf(r.Route, s), faulty):
		case list == "Upstreams" || im.uses(r.Route, "{claim."):
			im.refuse(r, f)
		default:
			guard{}.applyTo(&r.Route)
			r.gaps = plus(r.gaps, f)
			im.add(f, true)
		}
	}
	return true
}

func (im *importer) mendRoute(r *route, key string, mistake error) bool {
	f := &flaw{r.latest, mistake}
	if key == "When" || key == "Unless" || key == "Path" {
		f.directive = r.source
	}
	switch {
	case slices.Contains(dispensable, key):
		im.add(f, false)
		reflect.ValueOf(&r.Route).Elem().FieldByName(key).SetZero()
		return true
	case key == "When" || key == "Unless": // it then refuses more than it took
		r.When, r.Unless, r.Order = nil, nil, r.Order-1
	case key == "Path":
		r.Path, r.Order = []string{anyPath.written()}, r.Order-1
	case key == "Host":
		return false
	}
	im.refuse(r, f)
	return true
}

func (im *importer) mendListener(l *listener, key, inner string, mistake error) {
	if t := l.TLS; key == "TLS" && t != nil && slices.Contains([]string{"Ciphers", "Curves", "MaxVersion"}, inner) {
		reflect.ValueOf(t).Elem().FieldByName(inner).SetZero()
	} else if key == "HTTP3" {
		l.HTTP3 = false
	} else {
		im.closeListener(l, "is not valid", "{cert: FILE, key: FILE}")
	}
	im.add(&flaw{l.source, mistake}, false)
}
