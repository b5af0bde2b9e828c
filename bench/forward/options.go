package main

import (
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"example.com/plateau/bench/internal/rig"
)

type options struct {
	subjects  []subject
	scenarios []scenario
	rounds    int
	duration  time.Duration
	// rest is how long connections lie idle before memory is read.
	rest time.Duration
	// reference is what the subjects run beside, in the scenarios that it can play.
	reference subject
	// control adds the reference against itself to every scenario.
	control bool
	// binary is the plateau to measure. Empty means one built from the checkout.
	binary string
	// profile is where plateau's CPU profile goes. Empty means none is taken.
	profile string
}

func parseOptions() (options, error) {
	o := options{subjects: subjects, scenarios: scenarios, reference: nginx}
	rig.ChooseFlag("subjects", &o.subjects, subjects, func(s subject) string { return s.name })
	rig.ChooseFlag("scenarios", &o.scenarios, scenarios, func(s scenario) string { return s.name })
	flag.IntVar(&o.rounds, "rounds", 5, "rounds after the warm-up")
	flag.DurationVar(&o.duration, "duration", 3*time.Second, "length of a round, in whole seconds")
	flag.DurationVar(&o.rest, "rest", 15*time.Second, "how long connections lie idle before memory is read")
	peer := flag.String("reference", "", "run beside this `peer`, such as haproxy, in place of nginx")
	flag.BoolVar(&o.control, "control", true, "also run the reference against itself")
	flag.StringVar(&o.binary, "plateau", "", "measure this `binary` in place of one built from the checkout")
	earlier := flag.String("against", "", "judge a change: run beside this plateau `binary` in place of a peer")
	flag.StringVar(&o.profile, "cpuprofile", "", "save plateau's CPU profile over all the scenarios to this `file`")
	flag.Parse()

	switch {
	case flag.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case o.rounds < 1:
		return o, errors.New("-rounds must be at least 1")
	case o.duration < time.Second || o.duration%time.Second != 0:
		return o, errors.New("-duration must be whole seconds, which is all that wrk takes")
	case *peer != "" && *earlier != "":
		return o, errors.New("-reference and -against both choose the reference; give one")
	case o.profile != "" && !slices.ContainsFunc(o.subjects, plateau.is):
		return o, errors.New("-cpuprofile needs plateau among -subjects")
	}
	if *peer != "" {
		i := slices.IndexFunc(subjects, func(s subject) bool { return s.name == *peer && s.build == nil })
		if i < 0 {
			return o, fmt.Errorf("-reference %q is not a peer such as nginx or haproxy; for a plateau, use -against", *peer)
		}
		o.reference = subjects[i]
	}
	if *earlier != "" {
		program, err := filepath.Abs(*earlier)
		if err != nil {
			return o, err
		}
		o.reference = subject{name: "earlier", program: program, versionArg: "version", config: plateau.config, args: plateau.args}
	}
	return o, nil
}
