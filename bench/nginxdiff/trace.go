package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A trail is the way that a request took through nginx.
type trail struct {
	// blocks are the servers, locations and ifs that it entered, as often as it did.
	blocks []*directive
	// rewrites are those that it came to with a path that matches.
	rewrites []*directive
}

// trace sends the requests to a copy of the config in which each block notes that it was entered.
// Only the trails come from this run: what nginx answers is taken from the config that was imported.
func (s *site) trace(ctx context.Context, r *recorder, requests []*request) (map[int]trail, error) {
	c, err := loadConfig(s.dir)
	if err != nil {
		return nil, err
	}
	log := s.inScratch("trace.log")
	if err := writeFile(log, ""); err != nil {
		return nil, err
	}
	c.http().begin(`uninitialized_variable_warn off;`)
	for _, d := range c.find("access_log", "uninitialized_variable_warn") {
		d.drop()
	}
	for _, d := range c.find("rewrite") {
		d.precede(fmt.Sprintf(`set $diff_trail "$diff_trail\t%d $uri";`, d.id))
	}
	for _, d := range c.find("server", "location", "if") {
		if d.inside == 0 {
			continue
		}
		// Nothing is set for a request that is refused first, so the log names the last block as well.
		d.begin(fmt.Sprintf(`set $diff_trail "$diff_trail\t%d";`, d.id))
		if !d.is("if") {
			c.http().begin(fmt.Sprintf(`log_format diff%d escape=json '["$http_x_diff_id", "$diff_trail\\t%[1]d"]';`, d.id))
			d.begin(fmt.Sprintf("access_log %s diff%d;", log, d.id))
		}
	}
	if c, err = c.saveTo(s.inScratch("traced")); err != nil {
		return nil, err
	}
	// nginx logs a request after answering it, so one more must follow the last.
	if _, err := s.run(ctx, s.nginxCommand(c.dir), r, append(slices.Clone(requests), requests[0])); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(log)
	if err != nil {
		return nil, err
	}
	trails := map[int]trail{}
	for line := range bytes.Lines(text) {
		var entry [2]string
		if err := json.Unmarshal(line, &entry); err != nil {
			return nil, fmt.Errorf("%s: %w", log, err)
		}
		if id, err := strconv.Atoi(entry[0]); err == nil && trails[id].blocks == nil {
			trails[id] = s.readTrail(entry[1])
		}
	}
	return trails, nil
}

func (s *site) readTrail(text string) (t trail) {
	for step := range strings.SplitSeq(text, "\t") {
		number, path, _ := strings.Cut(step, " ")
		id, err := strconv.Atoi(number)
		if err != nil || id >= len(s.all) {
			continue
		}
		if d := s.all[id]; !d.is("rewrite") {
			t.blocks = append(t.blocks, d)
		} else if widerRegexp(d.arg(0)).MatchString(path) {
			t.rewrites = append(t.rewrites, d)
		}
	}
	return t
}

func (t trail) entered(block *directive) bool { return slices.Contains(t.blocks, block) }

// settings returns the directives with those names that were in effect in the trail's
// locations, or in its server if it has none.
func (t trail) settings(names ...string) (found []*directive) {
	inLocation := slices.ContainsFunc(t.blocks, func(d *directive) bool { return d.is("location") })
	for _, block := range t.blocks {
		if inLocation && (block.is("server") || block.parent.is("server") && block.is("if")) {
			continue
		}
		for _, name := range names {
			found = append(found, block.inherited(name)...)
		}
	}
	return found
}

// naming returns those of the settings whose first argument is a field's name.
func (t trail) naming(field string, names ...string) []*directive {
	return slices.DeleteFunc(t.settings(names...), func(d *directive) bool { return !namesField(d, field) })
}

// namesField takes a FastCGI parameter for the field that it carries.
func namesField(d *directive, field string) bool {
	return strings.EqualFold(d.arg(0), field) || d.arg(0) == parameterName(field)
}

func (t trail) isOn(names ...string) bool {
	return slices.ContainsFunc(t.settings(names...), func(d *directive) bool { return d.arg(0) != "off" })
}

func (t trail) cached() bool { return t.isOn("proxy_cache", "fastcgi_cache") }
