package nginx

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/internal/config/nginx/conf"
)

// definitions are what the config names in one place, and uses in others.
type definitions struct {
	upstreamBlocks, zones map[string]*directive
	// lookups has the map, geo and split_clients blocks by their variable.
	lookups map[string]*directive
	// assigned has the variables that a set or a named group gives a value somewhere.
	assigned map[string]bool
	// firstReaders has the first directive that has each variable, other than a log's format.
	firstReaders map[string]*directive
}

// read checks the directives, and sorts them into scopes.
func (im *importer) read(name string, file *conf.Config) (err error) {
	http := im.httpBlock(name, file.Directives)
	http.Block = slices.Concat(file.Types, http.Block)
	im.define(http)
	if im.http, err = im.newScope(http, nil); err != nil {
		return err
	}
	for _, d := range im.http.own["server"] {
		im.servers = append(im.servers, &server{scope: im.http.inner[d]})
	}
	if len(im.servers) > 0 {
		return nil
	}
	if gap := last(im.http.gaps); gap != nil && gap.Name == "include" {
		return gap.Errorf("%w, and there is no server elsewhere", gap.error)
	}
	return fmt.Errorf("%s: there is no server or location for HTTP; import nginx.conf, or a site's own file", name)
}

// httpBlock returns the http block, or makes one around a part of a config.
func (im *importer) httpBlock(name string, top []*directive) *directive {
	start := conf.Position{File: name, Line: 1}
	http := &directive{Position: start, Name: "http"}
	if i := slices.IndexFunc(top, func(d *directive) bool { return d.Name == "http" }); i >= 0 {
		http.Position = top[i].Position
		for _, d := range top {
			switch {
			case d.Name == "http":
				http.Block = append(http.Block, d.Block...)
			case d.Name == "include" && d.Unread != nil: // it cannot have been about HTTP
				im.lose(d, "cannot read it: %v", d.Unread)
			case d.Name != "include":
				http.Block = append(http.Block, d)
			}
		}
		return http
	}
	im.isPart = true
	if slices.ContainsFunc(top, func(d *directive) bool { return d.Name == "server" }) ||
		!contains(top, "location", "listen", "server_name", "root", "return", "rewrite", "proxy_pass") || contains(top, "stream", "mail") {
		http.Block = top
		return http
	}
	server := &directive{Position: start, Name: "server", Block: []*directive{}}
	for _, d := range top {
		if homes[d.Name] == "http" || strings.HasSuffix(d.Name, "_cache_path") {
			http.Block = append(http.Block, d)
		} else {
			server.Block = append(server.Block, d)
		}
	}
	http.Block = append(http.Block, server)
	return http
}

var namedGroup = regexp.MustCompile(`\(\?P?[<'](\w+)[>']`)

func (im *importer) define(http *directive) {
	im.definitions = definitions{
		upstreamBlocks: map[string]*directive{},
		zones:          map[string]*directive{},
		lookups:        map[string]*directive{},
		assigned:       map[string]bool{},
		firstReaders:   map[string]*directive{},
	}
	walk(http.Block, func(d *directive) {
		if len(d.Args) == 0 {
			return
		}
		for _, found := range reference.FindAllString(strings.Join(d.Args, " "), -1) {
			if name := variableName(found); im.firstReaders[name] == nil && d.Name != "log_format" {
				im.firstReaders[name] = d
			}
		}
		switch d.Name {
		case "upstream":
			im.upstreamBlocks[strings.ToLower(d.Args[0])] = d
		case "map", "geo", "split_clients":
			im.lookups[variableName(last(d.Args))] = d
		case "limit_req_zone", "limit_conn_zone":
			zone, _, _ := strings.Cut(option(d.Args, "zone"), ":")
			im.zones[zone] = d
		case "set", "auth_request_set":
			im.assigned[variableName(d.Args[0])] = variableName(d.Args[0]) != "args"
		case "location", "if", "rewrite", "server_name":
			for _, group := range namedGroup.FindAllStringSubmatch(d.String(), -1) {
				im.assigned[strings.ToLower(group[1])] = true
			}
		}
	})
}

func (im *importer) newScope(block *directive, parent *scope) (*scope, error) {
	s := &scope{directive: block, parent: parent, own: map[string][]*directive{}, inner: map[*directive]*scope{}, singles: map[string]*directive{}}
	block.Block = im.withStockFiles(block.Block)
	for _, d := range block.Block {
		if _, known := translated[d.Name]; !known {
			if err := checkEnds(d); err != nil {
				return nil, err
			}
			im.passOver(d, s)
			continue
		}
		err := im.check(d, s)
		if err == nil && slices.Contains([]string{"server", "location", "if", "limit_except"}, d.Name) {
			s.inner[d], err = im.newScope(d, s)
		}
		if err != nil {
			return nil, err
		}
		s.own[d.Name] = append(s.own[d.Name], d)
	}
	return s, nil
}

// passOver accounts for a directive that is not translated.
func (im *importer) passOver(d *directive, s *scope) {
	f := &flaw{d, errors.New(whyMissing(d.Name))}
	switch {
	case d.Name == "include" && d.Unread == nil:
		im.noteAt(d, "the include matches no file")
		return
	case d.Name == "include":
		f = flawf(d, "cannot read it: %w", d.Unread)
		s.gaps = append(s.gaps, f)
	case unneeded.MatchString(d.Name), changesNothing(d):
		im.skip(d.Name)
		return
	case onlyTunes.MatchString(d.Name):
		im.noteAt(d, "%s is left out: %v", d.Name, f.error)
		return
	case answers.MatchString(d.Name):
		s.unserved = f
	case mayProtect.MatchString(d.Name) && !onlySoundsSo.MatchString(d.Name):
		s.gaps = append(s.gaps, f)
	}
	im.add(f, false)
}
