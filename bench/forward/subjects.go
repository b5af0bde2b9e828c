package main

import (
	"context"
	"embed"
	"fmt"
	"path/filepath"
	"strings"
	"text/template"

	"example.com/plateau/bench/internal/rig"
)

// A subject is a server and the way to run it.
type subject struct {
	name string
	// program is looked up in PATH, unless build is set.
	program string
	build   func(context.Context, *rig.Rig) (string, error)
	// optional subjects are left out where they are not installed.
	optional   bool
	versionArg string
	// config names a file in configs. It and args are templates over a server.
	config, args string
	// guarded subjects check credentials.
	guarded bool
}

var (
	nginx   = subject{name: "nginx", program: "nginx", versionArg: "-v", config: "nginx.conf", args: "-e stderr -p . -c {{.File}}"}
	plateau = subject{name: "plateau", build: buildPlateau, config: "plateau.yaml", args: "serve --config {{.File}}"}
	haproxy = subject{name: "haproxy", program: "haproxy", versionArg: "-v", config: "haproxy.cfg", args: "-db -f {{.File}}"}
	caddy   = subject{name: "caddy", program: "caddy", optional: true, versionArg: "version", config: "caddy.json", args: "run --config {{.File}}"}

	subjects = []subject{
		nginx,
		plateau,
		haproxy,
		{name: "reverseproxy", build: buildReverseProxy,
			args: "-plain {{.Plain}} -tls {{.TLS}} -cert {{.CertFile}} -key {{.KeyFile}} -origin {{.Origin}}"},
		caddy,
		{name: "traefik", program: "traefik", optional: true, versionArg: "version", config: "traefik.yaml", args: "--configFile={{.File}}"},
		{name: "traefik-fast", program: "traefik", optional: true, versionArg: "version", config: "traefik.yaml", args: "--configFile={{.File}}"},
	}
)

func (s subject) is(other subject) bool { return s.name == other.name }

func (s subject) isPlateau() bool { return s.config == plateau.config }

func buildPlateau(ctx context.Context, r *rig.Rig) (string, error) { return r.Plateau(ctx, "") }

func buildReverseProxy(ctx context.Context, r *rig.Rig) (string, error) {
	return r.Build(ctx, "./forward/reverseproxy")
}

//go:embed configs
var configFiles embed.FS

var configs = template.Must(template.ParseFS(configFiles, "configs/*"))

// A server is a running subject. Its exported fields fill in the templates.
type server struct {
	Subject string
	Name    string // unique among the servers of a run
	File    string // its config
	Reply   string // the origin's body

	Plain, TLS, Admin, Origin string // addresses
	rig.Certificate
	Tuning
	Auth        *Auth // nil unless the subject checks tokens
	ForwardAuth bool

	*rig.Process
}

func (b *bench) start(ctx context.Context, sc scenario, sub subject, core rig.Core) (_ *server, err error) {
	b.started++
	s := &server{Subject: sub.name, Name: fmt.Sprint(sub.name, "-", b.started), Reply: reply, Origin: b.origin, Certificate: b.cert, Tuning: sc.Tuning}
	for _, addr := range []*string{&s.Plain, &s.TLS, &s.Admin} {
		if *addr, err = b.rig.Addr(); err != nil {
			return nil, err
		}
	}
	if s.ForwardAuth = sub.guarded && sc.session; sub.guarded && !sc.session {
		auth := b.tokens.Auth
		auth.Store, s.Auth = sc.store, &auth
	}
	if sub.config != "" {
		s.File = s.Name + filepath.Ext(sub.config)
		if err := b.writeConfig(s.File, sub.config, s); err != nil {
			return nil, err
		}
	}
	command := rig.Command{Args: []string{sub.program}, Env: b.env(), Core: core, Listens: []string{s.Plain}}
	for arg := range strings.FieldsSeq(sub.args) {
		var filled strings.Builder
		if err := template.Must(template.New("").Parse(arg)).Execute(&filled, s); err != nil {
			return nil, err
		}
		command.Args = append(command.Args, filled.String())
	}
	s.Process, err = b.rig.Start(ctx, command)
	return s, err
}

// startOrigin starts what the subjects of a scenario forward to.
func (b *bench) startOrigin(ctx context.Context, sc scenario) (*server, error) {
	origin := subject{name: "origin", program: nginx.program, config: "origin.conf", args: nginx.args}
	if sc.isGRPC() {
		origin = subject{name: "origin", program: b.grpcOrigin, args: "-listen {{.Plain}}"}
	}
	return b.start(ctx, scenario{Tuning: Tuning{H2COrigin: sc.H2COrigin}}, origin, b.loadCore)
}

func (b *bench) writeConfig(file, config string, s *server) error {
	var text strings.Builder
	if err := configs.ExecuteTemplate(&text, config, s); err != nil {
		return err
	}
	_, err := b.rig.Write(file, text.String())
	return err
}

// env gives every program the same TLS settings, and keeps Caddy's state out
// of the user's home.
func (b *bench) env() []string {
	return []string{
		"OPENSSL_CONF=" + filepath.Join(b.rig.Dir, "openssl.cnf"),
		"XDG_DATA_HOME=" + b.rig.Dir,
		"XDG_CONFIG_HOME=" + b.rig.Dir,
	}
}
