// Nginxdiff checks plateau import nginx against nginx itself. Each config of a folder runs in nginx
// and, imported, in Plateau, with the same recording servers behind both. Both get requests that are
// made from the config, and must do the same with them, except for a line that the importer
// reports and for Plateau's four safer defaults. It needs Linux and nginx.
//
//	go run -C bench ./nginxdiff nginxdiff/testdata
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/miekg/dns"

	"example.com/plateau/bench/internal/rig"
	"example.com/plateau/internal/testkit/dnstest"
)

// isolatedVariable tells the program that it is inside its namespace, and where the plateau command is.
const isolatedVariable = "NGINXDIFF_PLATEAU"

type options struct {
	folder, only, keep, standIns string
	verbose                      bool
}

func main() {
	log.SetFlags(0)
	var o options
	plateau := flag.String("plateau", "", "the plateau `binary` (default one built from the checkout)")
	flag.StringVar(&o.only, "only", "", "comma-separated `names` of the configs to check (default all)")
	flag.StringVar(&o.keep, "keep", "", "a `folder` in which to keep the prepared and the imported configs")
	flag.StringVar(&o.standIns, "stand-ins", "", "a `file` in the place of standins.yaml")
	flag.BoolVar(&o.verbose, "v", false, "print the importer's report, and every difference with its excuse")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: nginxdiff [flags] FOLDER")
		flag.PrintDefaults()
	}
	flag.Parse()
	o.folder = flag.Arg(0)
	if o.folder == "" || flag.CommandLine.Parse(flag.Args()[1:]) != nil || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	code, err := inNamespace(*plateau, func(ctx context.Context) (int, error) { return run(ctx, o, os.Stdout) })
	if err != nil {
		log.Print(err)
		code = 2
	}
	os.Exit(code)
}

// inNamespace builds Plateau while there is a network, and then calls f in a process that has none.
func inNamespace(plateau string, f func(context.Context) (exitCode int, err error)) (int, error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if os.Getenv(isolatedVariable) != "" {
		if err := raiseLoopback(); err != nil {
			return 0, err
		}
		return f(ctx)
	}
	r, err := rig.New()
	if err != nil {
		return 0, err
	}
	defer r.Close()
	if plateau, err = r.Plateau(ctx, plateau); err != nil {
		return 0, err
	}
	return isolate(ctx, plateau)
}

// A bench is what all configs share.
type bench struct {
	rig                                  *rig.Rig
	plateauPath, nginxPath, nginxConfDir string
	resolver                             *dnstest.Server
	standIns                             standIns
}

func newBench(ctx context.Context, standInsFile string) (b *bench, err error) {
	b = &bench{plateauPath: os.Getenv(isolatedVariable)}
	if b.standIns, err = readStandIns(standInsFile); err != nil {
		return nil, err
	}
	if b.nginxPath, err = exec.LookPath("nginx"); err != nil {
		if b.nginxPath, err = exec.LookPath("/usr/sbin/nginx"); err != nil {
			return nil, errors.New("nginx is not installed")
		}
	}
	build, err := exec.CommandContext(ctx, b.nginxPath, "-V").CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("nginx -V: %w", err)
	}
	b.nginxConfDir = "/usr/local/nginx/conf"
	if match := regexp.MustCompile(`--conf-path=(\S+)`).FindSubmatch(build); match != nil {
		b.nginxConfDir = filepath.Dir(string(match[1]))
	}
	if b.resolver, err = dnstest.Listen(); err != nil {
		return nil, err
	}
	b.resolver.Rewrite(func(query, _ *dns.Msg) *dns.Msg {
		reply := new(dns.Msg).SetReply(query)
		if q := query.Question[0]; q.Qtype == dns.TypeA {
			reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: q.Qtype, Class: q.Qclass, Ttl: 600}, A: net.ParseIP(resolvedHost)}}
		}
		reply.RecursionAvailable = true
		return reply
	})
	if b.rig, err = rig.New(); err != nil {
		b.resolver.Close()
	}
	return b, err
}

func (b *bench) close() {
	b.resolver.Close()
	b.rig.Close()
}

// run returns 1 if a config disagrees or could not be checked.
func run(ctx context.Context, o options, w io.Writer) (exitCode int, err error) {
	paths, err := chooseConfigs(o)
	if err != nil {
		return 0, err
	}
	b, err := newBench(ctx, o.standIns)
	if err != nil {
		return 0, err
	}
	defer b.close()
	table := rig.Table{heading()}
	var agreeing, withoutLine int
	for _, path := range paths {
		name := configName(o.folder, path)
		fmt.Fprintln(w, name)
		res, err := b.check(ctx, o, path, w)
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		if err != nil {
			fmt.Fprintln(w, "  not checked:", err)
			table.Add(append([]string{name}, slices.Repeat([]string{"-"}, len(table[0])-1)...)...)
			continue
		}
		table.Add(res.row(name)...)
		if res.count(disagreed) == 0 {
			agreeing++
			if res.count(byLine) == 0 {
				withoutLine++
			}
		}
	}
	fmt.Fprintf(w, "\n%v\n%d of %d configs agree, and %d of them need no reported line.\n", table, agreeing, len(paths), withoutLine)
	return min(len(paths)-agreeing, 1), nil
}

func chooseConfigs(o options) (paths []string, err error) {
	paths, err = findConfigs(o.folder)
	if err != nil || o.only == "" && len(paths) > 0 {
		return paths, err
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no configs", o.folder)
	}
	var chosen []string
	for name := range strings.SplitSeq(o.only, ",") {
		i := slices.IndexFunc(paths, func(path string) bool { return configName(o.folder, path) == strings.TrimSuffix(name, ".conf") })
		if i < 0 {
			return nil, fmt.Errorf("%s has no config called %q", o.folder, name)
		}
		chosen = append(chosen, paths[i])
	}
	return chosen, nil
}

func (b *bench) check(ctx context.Context, o options, path string, w io.Writer) (*result, error) {
	scratch, err := b.makeScratch(o.keep, configName(o.folder, path))
	if err != nil {
		return nil, err
	}
	s, err := b.prepare(ctx, path, scratch)
	if err != nil {
		return nil, err
	}
	im, err := s.runImporter(ctx)
	if err != nil {
		return nil, err
	}
	res, err := s.judge(ctx, im)
	if err == nil {
		s.printDetails(w, res, o.verbose)
	}
	return res, err
}

// makeScratch empties a kept folder only if an earlier run made it.
func (b *bench) makeScratch(keep, name string) (string, error) {
	if keep == "" {
		return os.MkdirTemp(b.rig.Dir, "")
	}
	dir, err := filepath.Abs(filepath.Join(keep, name))
	if err != nil {
		return "", err
	}
	mark := filepath.Join(dir, ".nginxdiff")
	if _, err := os.Stat(mark); err == nil {
		if err := os.RemoveAll(dir); err != nil {
			return "", err
		}
	}
	if err := errors.Join(os.MkdirAll(keep, 0o755), os.Mkdir(dir, 0o755)); err != nil {
		return "", err
	}
	return dir, writeFile(mark, "")
}
