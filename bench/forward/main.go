// Forward measures the CPU that proxies spend on a request, as a multiple of
// a reference's, which is nginx unless -reference names another:
//
//	go run -C bench ./forward
//
// Separate runs on a shared machine differ by tens of percent. So each subject
// runs at the same time as the reference, both pinned to one core, and each under
// its own load on another core, where the origin runs too. Whatever slows the
// machine then slows both. The reference against itself shows what error remains.
// The token scenarios measure in the same way what checking a JWT adds to a plain route.
// The idle scenarios measure resident memory.
//
// It needs Linux, two cores, nginx, haproxy, redis-server, wrk and h2load. Caddy and
// Traefik are measured where they are in PATH. Their settings are in the configs folder.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"example.com/plateau/bench/internal/rig"
)

func main() {
	o, err := parseOptions()
	if err != nil {
		fmt.Fprintln(os.Stderr, "forward:", err)
		os.Exit(2)
	}
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "forward:", err)
		os.Exit(1)
	}
}

func run(o options) (err error) {
	// SIGPIPE too, or piping the table into head would leave the rig's folder behind.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	defer stop()
	b := &bench{options: o}
	if b.rig, err = rig.New(); err != nil {
		return err
	}
	defer b.rig.Close()
	if err := b.prepare(ctx); err != nil {
		return err
	}

	results := newTables()
	var failures []error
	for _, sc := range b.scenarios {
		failures = append(failures, b.play(ctx, sc, results))
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	results.print()
	b.printMethod(ctx)
	return errors.Join(failures...)
}

// play measures every pair of a scenario. One that fails does not stop the others.
func (b *bench) play(ctx context.Context, sc scenario, results *tables) error {
	origin, err := b.startOrigin(ctx, sc)
	if err != nil {
		return err
	}
	defer origin.Stop()
	b.origin = origin.Plain

	var failures []error
	for _, pair := range b.pairs(sc) {
		row, err := b.enter(ctx, sc, pair, results)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if row != nil {
			fmt.Fprintln(os.Stderr, strings.Join(row[:5], "  "))
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s, %s: %w", sc.name, pair[0].name, err))
		}
	}
	return errors.Join(failures...)
}

// enter measures a pair, and returns the row that it has added to the results, if any.
func (b *bench) enter(ctx context.Context, sc scenario, pair [2]subject, results *tables) ([]string, error) {
	if sc.measuresMemory() {
		row, err := b.measureIdle(ctx, sc, pair[0])
		if err == nil {
			results.memory.Add(row...)
		}
		return row, err
	}
	rounds, invalid, err := b.measure(ctx, sc, pair)
	if err != nil {
		return nil, err
	}
	if invalid > 0 {
		err = fmt.Errorf("%d of %d rounds were invalid", invalid, b.rounds)
	}
	return results.add(b, sc, pair, rounds, invalid), err
}

// prepare finds or builds the programs, and writes the files that they share.
func (b *bench) prepare(ctx context.Context) (err error) {
	if b.subjectCore, b.loadCore, err = rig.Cores(); err != nil {
		return err
	}
	var found []subject
	for _, sub := range b.subjects {
		switch {
		case sub.name == "plateau" && b.binary != "":
			sub.program, err = filepath.Abs(b.binary)
		case sub.build != nil:
			sub.program, err = sub.build(ctx, b.rig)
		default:
			_, err = exec.LookPath(sub.program)
		}
		switch {
		case err == nil:
			if found = append(found, sub); sub.name == "plateau" {
				b.generator = sub.program
			}
		case sub.optional:
			fmt.Fprintf(os.Stderr, "leaving out %s: %v\n", sub.name, err)
		default:
			return err
		}
	}
	b.subjects = found
	if slices.ContainsFunc(b.scenarios, scenario.isGRPC) {
		if b.grpcOrigin, err = b.rig.Build(ctx, "./forward/grpcorigin"); err != nil {
			return err
		}
	}

	// The handshake, gRPC and HTTP/3 scenarios make their load in this process.
	if err := rig.PinSelf(ctx, b.loadCore); err != nil {
		return err
	}
	if b.cert, err = b.rig.Certificate(); err != nil {
		return err
	}
	if err := b.writeConfig("openssl.cnf", "openssl.cnf", nil); err != nil {
		return err
	}
	if _, err := b.rig.Write("large", scenario{path: "large"}.wantBody()); err != nil {
		return err
	}
	if err := b.writeSite(); err != nil {
		return err
	}
	return b.prepareTokens(ctx)
}

func (b *bench) printMethod(ctx context.Context) {
	var references []subject
	for _, sc := range b.scenarios {
		fmt.Printf("- %s: %s\n", sc.name, sc.about)
		references = append(references, b.referenceFor(sc))
	}
	versions := []string{"checkout " + rig.Commit(ctx)}
	if b.binary != "" {
		versions[0] = "plateau from " + b.binary
	}
	tools := []subject{nginx, {program: "wrk", versionArg: "-v"}, {program: "h2load", versionArg: "--version"}, {program: "openssl", versionArg: "version"}}
	for _, sub := range slices.Concat(b.subjects, references, tools) {
		if sub.build == nil {
			if version := sub.program + " " + rig.Version(ctx, sub.program, sub.versionArg); !slices.Contains(versions, version) {
				versions = append(versions, version)
			}
		}
	}
	fmt.Printf(`
Medians of %d rounds of %v after a warm-up. Each subject shares core %s with its reference; the load and the origin share
core %s, so the rates are not capacities. The origin's reply has %d bytes. Unless the scenario says otherwise, the origin
speaks plain HTTP/1.1 and nobody logs requests. Plateau has its default settings, with metrics on; it adds X-Forwarded-*
headers, which nginx and HAProxy are spared.
TLS: %s.
Versions: %s.
Machine: %s.
`, b.rounds, b.duration, b.subjectCore, b.loadCore, len(reply), tlsSettings, strings.Join(versions, ", "), rig.Hardware())
	if issued := b.tokens.issued; len(issued) > 0 {
		fmt.Printf(`With tokens, a subject runs beside itself with a plain route, not beside the reference, and both get the same requests. A token
has %d bytes. Redis runs on the load's core, and its CPU is not counted. HAProxy checks the signature and the claims,
with no cache, list or limit.
`, len(issued[0]))
	}
	if slices.ContainsFunc(b.scenarios, scenario.measuresMemory) {
		fmt.Printf("Memory is read %v after the last connection was used.\n", b.rest)
	}
	if b.profile != "" {
		fmt.Println("Plateau's figure includes the cost of profiling it.")
	}
}
