package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/certs"
)

// Flags are the options of plateau serve that stand for a config.
type Flags struct {
	// An empty Admin means no admin listener.
	Listen, To, Admin string
	// Files come before To, and either may be empty. Fallback is their page for what is not found.
	Files, Fallback string
	// Domains make Listen serve HTTPS, with certificates from ACME.
	Domains []string
	// ListenHTTP redirects to it, unless it is "off".
	ListenHTTP string
	ACME       spec.ACME
}

// flagChecks run before the Spec's own, so that messages name flags and not fields.
type flagChecks struct {
	builder
	mistakes []error
	bound    []Address
	boundBy  []string
}

func (c *flagChecks) check(flag, text string, err error) {
	if err != nil {
		c.mistakes = append(c.mistakes, fmt.Errorf("%s %s %w", flag, quote(text), err))
	}
}

// checkFlag passes a flag that is not given.
func checkFlag[T any](c *flagChecks, flag, text string, convert parser[T]) {
	if text != "" {
		_, err := convert(text)
		c.check(flag, text, err)
	}
}

func (c *flagChecks) bind(flag, text string) {
	address, err := c.parseListenAddress(text)
	for i, other := range c.bound {
		if err == nil && address.Overlaps(other) {
			err = fmt.Errorf("is taken by %s; choose another port", c.boundBy[i])
		}
	}
	c.check(flag, text, err)
	c.bound, c.boundBy = append(c.bound, address), append(c.boundBy, flag)
}

// FromFlags returns the config of a gateway for one folder, one server or both.
func FromFlags(f Flags) (*Config, error) {
	if len(f.Domains) > 0 {
		f.Listen, f.ListenHTTP = cmp.Or(f.Listen, ":443"), cmp.Or(f.ListenHTTP, ":80")
	}
	s := &spec.Spec{
		Listeners: []spec.Listener{{Address: f.Listen}},
		Routes:    []spec.Route{{Name: "default", Path: []string{"/"}}},
	}
	var checks flagChecks
	checks.bind("--listen", f.Listen)
	if f.To != "" {
		checkFlag(&checks, "--to", f.To, checks.parseServer)
		s.Upstreams = []spec.Upstream{{Name: "default", Servers: []spec.Server{{URL: f.To}}}}
		s.Routes[0].Upstream, s.Upstreams[0].FastCGI = "default", checks.fastCGI(f)
	}
	if f.Files != "" {
		checks.files(f)
		s.Routes[0].Files = &spec.Files{Root: f.Files, Fallback: f.Fallback}
	}
	if len(f.Domains) > 0 {
		checks.site(f)
		addHTTPS(s, f, checks.bound[0])
	}
	if f.Admin != "" {
		s.Admin = &spec.Admin{Address: f.Admin}
		checks.bind("--admin", f.Admin)
		_, err := AdminTokenFromEnv()
		checks.mistakes = append(checks.mistakes, err)
	}
	if err := errors.Join(checks.mistakes...); err != nil {
		return nil, err
	}
	c, err := Build(s, Options{})
	if err == nil && f.Admin != "" && c.Admin.lockedOut() {
		c.Warnings = []string{"--admin " + quote(f.Admin) + " " + lockedOutAdvice + "set " + AdminTokenVariable}
	}
	return c, err
}

func (c *flagChecks) files(f Flags) {
	checkFlag(c, "--files", f.Files, c.parseRoot)
	if _, err := os.Stat(f.Files); errors.Is(err, fs.ErrNotExist) {
		c.check("--files", f.Files, errors.New("does not exist; name a folder or a file"))
	} else if f.Fallback != "" {
		path, err := parseFallback(f.Fallback)
		c.check("--fallback", f.Fallback, cmp.Or(err, findFallback(f.Files, path)))
	}
}

// fastCGI has a FastCGI server run the index.php of the folder that is served.
func (c *flagChecks) fastCGI(f Flags) *spec.FastCGI {
	if server, err := c.parseServer(f.To); err != nil || !server.speaksFastCGI() {
		return nil
	}
	if f.Files == "" {
		c.check("--to", f.To, errors.New("needs the scripts' folder; name it with --files, or use --config if only the server has it"))
	}
	return &spec.FastCGI{Root: f.Files}
}

func (c *flagChecks) site(f Flags) {
	if !isNone(f.ListenHTTP) {
		c.bind("--listen-http", f.ListenHTTP)
	}
	for _, domain := range f.Domains {
		host, err := parseDomain(domain)
		if err == nil {
			err = checkACMEName(host, cmp.Or(f.ACME.Directory, DefaultACMEDirectory))
		}
		c.check("--domain", domain, err)
	}
	checkFlag(c, "--acme-email", f.ACME.Email, parseEmail)
	checkFlag(c, "--acme-directory", f.ACME.Directory, parseACMEDirectory)
	checkFlag(c, "--acme-storage", f.ACME.Storage, c.parseACMEStorage)
	if f.ACME.Storage == "redis" {
		c.check("--acme-storage", "redis", errors.New("needs a config file with a redis section; name a folder, or use --config"))
	} else if f.ACME.Storage == "" && defaultACMEDir() == "" {
		c.mistakes = append(c.mistakes, errors.New("this user has no home folder; name a folder for the certificates with --acme-storage"))
	}
	if len(f.ACME.CA) > 0 {
		if _, err := certs.LoadPool(f.ACME.CA...); err != nil {
			c.mistakes = append(c.mistakes, fmt.Errorf("--acme-ca: %w", err))
		}
	}
}

func parseDomain(text string) (string, error) {
	if _, port, _ := net.SplitHostPort(text); port != "" && port[0] != '/' {
		return "", errors.New("has a port; give the name alone, and the port with --listen")
	}
	return ParseHost(text)
}

// addHTTPS makes the one listener and route of s serve the domains, and redirects to them.
func addHTTPS(s *spec.Spec, f Flags, listen Address) {
	s.Listeners[0].Name, s.Listeners[0].TLS = "https", &spec.ListenerTLS{ACME: &f.ACME}
	s.Routes[0].Listeners, s.Routes[0].Host = []string{"https"}, f.Domains
	if isNone(f.ListenHTTP) {
		return
	}
	to := "https://{request.host}"
	if _, port, err := net.SplitHostPort(listen.Address); err == nil && listen.Network == "tcp" && port != "443" && port != "0" {
		to += ":" + port
	}
	s.Listeners = append(s.Listeners, spec.Listener{Name: "http", Address: f.ListenHTTP})
	s.Routes = append(s.Routes, spec.Route{
		Name: "to-https", Listeners: []string{"http"}, Host: f.Domains, Path: []string{"/"},
		Redirect: &spec.Redirect{To: to + "/", Status: http.StatusPermanentRedirect},
	})
}
