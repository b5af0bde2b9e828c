package main

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/GehirnInc/crypt/apr1_crypt"

	"example.com/plateau/bench/internal/rig"
)

// The one account in every htpasswd file.
const user, password = "ann", "open sesame"

// A site is a copy of a config that runs in a scratch folder, and reaches nothing but loopback.
type site struct {
	*bench
	*config
	source, scratch string
	// imported is the file under conf that the importer gets: a part as it is, where that is enough.
	imported string
	isPart   bool
	includes int
	// hosts has the loopback address that took the place of each server's name.
	hosts       map[string]string
	certificate tls.Certificate
	// notes say where the copy does less than the original.
	notes []string
}

func (s *site) inScratch(names ...string) string {
	return filepath.Join(s.scratch, filepath.Join(names...))
}

func (s *site) note(format string, args ...any) {
	s.notes = unique(append(s.notes, fmt.Sprintf(format, args...)))
}

func (s *site) place(d *directive) string { return fmt.Sprintf("%s:%d", s.name(d.file), d.line) }

func (s *site) save() (err error) {
	s.config, err = s.saveTo(s.dir)
	return err
}

func (b *bench) prepare(ctx context.Context, source, scratch string) (s *site, err error) {
	s = &site{bench: b, source: source, scratch: scratch, hosts: map[string]string{}}
	if err := s.gather(); err != nil {
		return nil, err
	}
	if s.config, err = loadConfig(s.inScratch("conf")); err != nil {
		return nil, err
	}
	if first(s.http().own("server")) == nil {
		return nil, errors.New("it has no server")
	}
	for _, step := range []func(){s.addListens, s.moveListens, s.moveServers, s.moveFiles, s.addZones, s.fixRates} {
		step()
		if err := s.save(); err != nil {
			return nil, err
		}
	}
	if err := s.writeCredentials(); err != nil {
		return nil, err
	}
	if err := s.suitNginx(ctx); err != nil {
		return nil, err
	}
	return s, s.fillRoots()
}

// moveFiles points every name of a file at the scratch folder, and drops what is about the machine.
func (s *site) moveFiles() {
	for _, d := range s.all {
		switch {
		case d.isEntry() || len(d.args) == 0 && d.inside == 0:
		case d.is("stream", "mail"):
			s.note("%s: dropped %s, which is not HTTP", s.place(d), d.name)
			d.drop()
		case d.is("user", "pid", "daemon", "master_process", "load_module", "lock_file", "working_directory", "worker_rlimit_nofile",
			"thread_pool", "aio", "ssl_dhparam", "ssl_stapling", "ssl_stapling_file", "ssl_engine", "ssl_session_ticket_key",
			"_password_file", "_temp_path", "proxy_bind"):
			d.drop()
		case d.is("ssl_crl", "_ssl_crl", "ssl_ocsp", "proxy_store", "fastcgi_store", "dav_methods"):
			s.note("%s: dropped %s", s.place(d), d.name)
			d.drop()
		case d.is("_certificate"):
			d.setArg(0, s.inScratch("cert.pem"))
		case d.is("_certificate_key"):
			d.setArg(0, s.inScratch("key.pem"))
		case d.is("auth_basic_user_file"):
			d.setArg(0, s.inScratch("htpasswd"))
		case d.is("access_log", "error_log") && !d.has("off"):
			d.setArg(0, s.inScratch(d.name))
			if format := d.arg(1); d.is("access_log") && format != "" && format != "combined" && !s.declares("log_format", format) {
				d.setArg(1, "combined")
			}
		case d.is("_cache_path"):
			d.setArg(0, s.inScratch("cache", strconv.Itoa(d.id)))
		case d.is("root", "alias") && !strings.HasPrefix(d.arg(0), "$document_root"):
			d.setArg(0, s.underRoots(d.arg(0)))
		case d.is("fastcgi_param") && slices.Contains([]string{"SCRIPT_FILENAME", "DOCUMENT_ROOT"}, d.arg(0)) && filepath.IsAbs(d.arg(1)):
			d.setArg(1, s.underRoots(d.arg(1)))
		case d.is("if") && fileTest.MatchString(d.arg(0)) && filepath.IsAbs(d.arg(1)):
			d.setArg(1, s.underRoots(d.arg(1)))
		}
	}
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		s.http().begin(fmt.Sprintf("%s_temp_path %s;", kind, s.inScratch("temp-"+kind)))
	}
	if first(s.http().own("access_log")) == nil {
		s.http().begin("access_log off;")
	}
}

var fileTest = regexp.MustCompile(`^\(!?-[fdex]$`)

func (s *site) underRoots(path string) string {
	return s.inScratch("roots") + "/" + strings.TrimPrefix(strings.ReplaceAll(path, "../", ""), "/")
}

// declares reports whether a directive of that name introduces the format or zone.
func (s *site) declares(directiveName, name string) bool {
	return slices.ContainsFunc(s.find(directiveName), func(d *directive) bool {
		zone, _, _ := strings.Cut(d.option("zone")+d.option("keys_zone"), ":")
		return zone == name || d.arg(0) == name
	})
}

// define adds to the http block what a part relies on. The importer must then see that block too.
func (s *site) define(text string) {
	s.http().begin(text)
	s.imported = "nginx.conf"
}

func (s *site) addZones() {
	var missing []string
	for _, d := range s.find("limit_req", "limit_conn", "proxy_cache", "fastcgi_cache") {
		switch zone := d.option("zone"); {
		case d.is("limit_req") && !s.declares("limit_req_zone", zone):
			missing = append(missing, fmt.Sprintf("limit_req_zone $binary_remote_addr zone=%s:1m rate=1r/s;", zone))
		case d.is("limit_conn") && !s.declares("limit_conn_zone", d.arg(0)):
			missing = append(missing, fmt.Sprintf("limit_conn_zone $binary_remote_addr zone=%s:1m;", d.arg(0)))
		case d.is("_cache") && d.arg(0) != "off" && !variable.MatchString(d.arg(0)) && !s.declares(d.name+"_path", d.arg(0)):
			missing = append(missing, fmt.Sprintf("%s_path %s keys_zone=%s:1m;", d.name, s.inScratch("cache", d.arg(0)), d.arg(0)))
		}
	}
	for _, text := range unique(missing) {
		s.define(text)
	}
}

const slowRate, fastRate = "rate=1r/m", "rate=1000000r/s"

// fixRates takes time out of the result. A limit for each address hardly refills, so that its
// burst can be counted. One that delays requests, or that they would share, is never reached.
func (s *site) fixRates() {
	for _, zone := range s.find("limit_req_zone") {
		name, _, _ := strings.Cut(zone.option("zone"), ":")
		delays := slices.ContainsFunc(s.find("limit_req"), func(d *directive) bool {
			return d.option("zone") == name && d.option("burst") != "" && !d.has("nodelay")
		})
		rate := slowRate
		if delays || !strings.Contains(zone.arg(0), "remote_addr") {
			rate = fastRate
		}
		if i := slices.Index(zone.args, "rate="+zone.option("rate")); i >= 0 {
			zone.setArg(i, rate)
		}
	}
}

// writeCredentials makes the htpasswd file, and the one certificate of every server, client and CA.
func (s *site) writeCredentials() (err error) {
	var names []string
	for _, address := range s.hosts {
		names = append(names, address)
	}
	for _, d := range s.find("upstream", "_ssl_name", "server_name") {
		names = append(names, sampleHosts(d.args)...)
	}
	var key crypto.Signer
	if slices.ContainsFunc(s.find("ssl_ciphers"), func(d *directive) bool {
		return strings.Contains(d.arg(0), "RSA") && !strings.Contains(d.arg(0), "ECDSA")
	}) {
		key, err = rsa.GenerateKey(rand.Reader, 2048)
	} else {
		key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	}
	if err != nil {
		return err
	}
	made, err := s.rig.CertificateFor(key, unique(names)...)
	if err != nil {
		return err
	}
	for name, from := range map[string]string{"cert.pem": made.CertFile, "key.pem": made.KeyFile} {
		text, err := os.ReadFile(from)
		if err := errors.Join(err, writeFile(s.inScratch(name), string(text))); err != nil {
			return err
		}
	}
	if s.certificate, err = tls.LoadX509KeyPair(made.CertFile, made.KeyFile); err != nil {
		return err
	}
	hash, err := apr1_crypt.New().Generate([]byte(password), nil)
	return errors.Join(err, writeFile(s.inScratch("htpasswd"), user+":"+hash+"\n"), os.MkdirAll(s.inScratch("cache"), 0o755))
}

// nginxCommand returns the command that runs the nginx.conf of a folder in one process.
func (s *site) nginxCommand(dir string, args ...string) rig.Command {
	return rig.Command{Args: append([]string{s.nginxPath, "-p", s.dir + "/", "-c", filepath.Join(dir, "nginx.conf"), "-e", "stderr",
		"-g", fmt.Sprintf("daemon off; master_process off; user root root; pid %s;", s.inScratch("nginx.pid"))}, args...)}
}

var (
	unknownDirective = regexp.MustCompile(`\[emerg\].* unknown directive "(.*)" in (.*):(\d+)`)
	unknownParameter = regexp.MustCompile(`\[emerg\].* invalid (?:parameter|value) "(.*)" in (.*):(\d+)`)
	unknownVariable  = regexp.MustCompile(`\[emerg\].* unknown "(\w+)" variable`)
)

// suitNginx takes out what the installed nginx does not know, until it accepts the config.
func (s *site) suitNginx(ctx context.Context) error {
	for {
		_, err := s.rig.Run(ctx, s.nginxCommand(s.dir, "-t"))
		if err == nil {
			return nil
		}
		before := s.text()
		s.repair(err.Error())
		if err := s.save(); err != nil {
			return err
		}
		if s.text() == before {
			_, complaint, _ := strings.Cut(err.Error(), "\n")
			return fmt.Errorf("nginx refuses the copy: %s", strings.TrimSpace(complaint))
		}
	}
}

func (c *config) text() (all string) {
	for _, f := range c.files {
		all += f.text
	}
	return all
}

func (s *site) repair(complaint string) {
	if match := unknownVariable.FindStringSubmatch(complaint); match != nil && len(s.definitions(match[1])) == 0 {
		text, ok := s.standIns.Variables[match[1]]
		if !ok {
			s.note("$%s is not defined, and was left empty", match[1])
			text = fmt.Sprintf(`map $uri $%s { default ""; }`, match[1])
		}
		s.define(strings.ReplaceAll(text, "\n", " "))
	}
	if match := unknownDirective.FindStringSubmatch(complaint); match != nil {
		for _, d := range s.find(match[1]) {
			s.note("dropped %s, which this nginx lacks", d.name)
			d.drop()
		}
	}
	if match := unknownParameter.FindStringSubmatch(complaint); match != nil {
		line, _ := strconv.Atoi(match[3]) // it is digits
		for _, d := range s.at(match[2], line) {
			if i := slices.Index(d.args, match[1]); i > 0 {
				s.note("dropped %s from %s, which this nginx lacks", match[1], d.name)
				d.setArg(i, "")
			}
		}
	}
}
