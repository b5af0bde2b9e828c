package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/plateau/bench/internal/rig"
)

// An imported config is what plateau import nginx made of a site.
type imported struct {
	yaml, report string
	exitCode     int
}

func (s *site) runImporter(ctx context.Context) (imported, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, s.plateauPath, "import", "nginx", filepath.Join(s.dir, s.imported))
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	im := imported{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	if im.exitCode != 0 && im.exitCode != 3 {
		return im, fmt.Errorf("the importer failed: %w: %s", err, strings.TrimSpace(im.report))
	}
	return im, writeFile(s.inScratch("report.txt"), im.report)
}

// run starts a gateway afresh, sends it the requests one by one, and returns the outcomes by id.
// Both gateways run on the same addresses, one after the other.
func (s *site) run(ctx context.Context, gateway rig.Command, r *recorder, requests []*request) (map[int]*outcome, error) {
	if err := errors.Join(os.RemoveAll(s.inScratch("cache")), os.Mkdir(s.inScratch("cache"), 0o755)); err != nil {
		return nil, err
	}
	gateway.Listens = s.listenAddresses()
	process, err := s.rig.Start(ctx, gateway)
	if err != nil {
		return nil, err
	}
	defer process.Stop()
	defer r.expect(nil)
	outcomes := map[int]*outcome{}
	for _, req := range requests {
		r.expect(req)
		if outcomes[req.id], err = s.send(ctx, req); err != nil {
			return nil, fmt.Errorf("%v: %w\n%s", req, err, process.Log())
		}
	}
	if len(r.mirrors) > 0 {
		time.Sleep(200 * time.Millisecond) // nothing tells when the last copy has arrived
	}
	for id, calls := range r.take() {
		if outcomes[id] != nil {
			outcomes[id].calls = calls
		}
	}
	return outcomes, nil
}

// A judge decides whether differences are excused.
type judge struct {
	*site
	imported imported
	lines    []reportedLine
	// What nginx did with other spellings of a request, by its id.
	twins    map[*twin]map[int]exchange
	readings map[int][]exchange
}

// A verdict is on a request that the gateways did not agree on.
type verdict struct {
	exchange
	differences []difference
	// unexcused are the differences that make it a disagreement.
	unexcused []difference
	// line is the reported line that it needs, and safer the default. Either may be empty.
	line, safer string
}

// A result is all that was found out about a config.
type result struct {
	imported
	requests int
	// unsent counts the requests that nginx neither answered nor logged. They show little.
	unsent    int
	verdicts  []verdict
	unreached []*directive
}

// judge runs the site in nginx and the imported config in Plateau.
func (s *site) judge(ctx context.Context, im imported) (*result, error) {
	if err := writeFile(s.inScratch("plateau.yaml"), im.yaml); err != nil {
		return nil, err
	}
	r, err := s.startRecorder()
	if err != nil {
		return nil, err
	}
	defer r.close()
	requests := s.planRequests()
	if len(requests) == 0 {
		return nil, errors.New("it has no listener for HTTP/1.1 or HTTP/2")
	}
	exchanges, err := s.askNginx(ctx, r, requests)
	if err != nil {
		return nil, err
	}
	plateau, err := s.run(ctx, rig.Command{Args: []string{s.plateauPath, "serve", "--config", s.inScratch("plateau.yaml")}, Env: []string{"TMPDIR=" + s.scratch}}, r, requests)
	if err != nil {
		return nil, err
	}

	res := &result{imported: im, requests: len(requests), unreached: s.find("location")}
	for _, x := range exchanges {
		x.plateau = plateau[x.id]
		if x.nginx.status == 0 && len(x.trail.blocks) == 0 {
			res.unsent++
		}
		if differences := s.compare(x); differences != nil {
			res.verdicts = append(res.verdicts, verdict{exchange: x, differences: differences})
		}
		res.unreached = slices.DeleteFunc(res.unreached, x.trail.entered)
	}
	j := &judge{site: s, imported: im, lines: s.reportedLines(im.report)}
	if err := j.askAgain(ctx, r, res.verdicts); err != nil {
		return nil, err
	}
	for i := range res.verdicts {
		j.decide(&res.verdicts[i])
	}
	return res, nil
}

// askNginx returns an exchange for each request, without Plateau's part.
func (s *site) askNginx(ctx context.Context, r *recorder, requests []*request) (exchanges []exchange, err error) {
	if len(requests) == 0 {
		return nil, nil
	}
	trails, err := s.trace(ctx, r, requests)
	if err != nil {
		return nil, err
	}
	outcomes, err := s.run(ctx, s.nginxCommand(s.dir), r, requests)
	for _, req := range requests {
		exchanges = append(exchanges, exchange{request: req, trail: trails[req.id], nginx: outcomes[req.id]})
	}
	return exchanges, err
}

// askAgain has nginx show whether differences are due to the spelling of their paths.
func (j *judge) askAgain(ctx context.Context, r *recorder, verdicts []verdict) error {
	respelled := func(spell func(path string) string, applies func(verdict) bool) (map[int]exchange, error) {
		var requests []*request
		for _, v := range verdicts {
			if path := spell(v.path()); path != v.path() && applies(v) {
				requests = append(requests, new(v.with(target(path+strings.TrimPrefix(v.target, v.path())))))
			}
		}
		exchanges, err := j.askNginx(ctx, r, requests)
		byID := map[int]exchange{}
		for _, x := range exchanges {
			byID[x.id] = x
		}
		return byID, err
	}
	j.twins, j.readings = map[*twin]map[int]exchange{}, map[int][]exchange{}
	for _, t := range []*twin{dotfileTwin, literalTwin} {
		var err error
		if j.twins[t], err = respelled(t.make, func(verdict) bool { return true }); err != nil {
			return err
		}
	}
	for _, spell := range readings {
		exchanges, err := respelled(spell, func(v verdict) bool { return v.plateau.isAmbiguous() })
		if err != nil {
			return err
		}
		for id, x := range exchanges {
			j.readings[id] = append(j.readings[id], x)
		}
	}
	return nil
}

// decide prefers a safer default to a reported line, so that a line counts only where it is needed.
func (j *judge) decide(v *verdict) {
	if v.lessProtected() {
		v.unexcused = v.differences
		return
	}
	for _, d := range v.differences {
		if safer := j.defaultFor(v.exchange, d); safer != "" {
			v.safer = safer
		} else if line := j.lineFor(v.exchange, d); line != "" {
			v.line = line
		} else {
			v.unexcused = append(v.unexcused, d)
		}
	}
}

func (j *judge) defaultFor(x exchange, d difference) string {
	for _, s := range saferDefaults {
		if s.announced.MatchString(j.imported.report) && s.causes(j, x, d) {
			return s.name
		}
	}
	return ""
}

func (j *judge) lineFor(x exchange, d difference) string {
	for _, l := range j.lines {
		if l.excuses(x, d) {
			return l.place
		}
	}
	return ""
}
