package config

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"net/mail"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/certs"
)

// DefaultACMEDirectory is that of Let's Encrypt.
const DefaultACMEDirectory = "https://acme-v02.api.letsencrypt.org/directory"

// ACME is how a listener gets certificates from an authority.
type ACME struct {
	// Names are sorted. They are the hosts of the listener's routes, but for those that
	// its other certificates cover and those that the authority cannot validate.
	Names     []string
	Email     string
	Directory string
	// RootCAs verify the authority's server. Nil means the system's.
	RootCAs *x509.CertPool
	// InRedis stores the account and the certificates in the config's Redis.
	InRedis bool
	// Dir stores them otherwise. With InRedis it holds copies of the certificates, and may be empty.
	Dir string
}

// Has reports whether name is among the Names.
func (a *ACME) Has(name string) bool {
	_, found := slices.BinarySearch(a.Names, name)
	return found
}

func (b *builder) acme(s *spec.ACME) *ACME {
	if s == nil {
		return nil
	}
	a := &ACME{
		Email:     parse(b, &s.Email, "", parseEmail),
		Directory: parse(b, &s.Directory, DefaultACMEDirectory, parseACMEDirectory),
		RootCAs:   b.pool(&s.CA, &s.CAPEM),
		InRedis:   s.Storage == "redis",
		Dir:       defaultACMEDir(),
	}
	b.acmeFields[a] = b.at(s)
	if !a.InRedis {
		a.Dir = parse(b, &s.Storage, a.Dir, b.parseACMEStorage)
		if a.Dir == "" {
			b.at(s).require(&s.Storage, "this user has no home folder, so name a folder for the certificates")
		}
	} else if b.spec.Redis == nil {
		b.at(&s.Storage).fail("storage is redis, but the config has no redis; add that section, or name a folder")
	}
	return a
}

// defaultACMEDir is not beside the config or in the working folder, which a route
// may serve as files, and a repository may hold.
func defaultACMEDir() string {
	if dir := systemStateDir(); dir != "" {
		return filepath.Join(dir, "acme")
	}
	if dir, err := os.UserConfigDir(); err == nil {
		return filepath.Join(dir, "plateau", "acme")
	}
	return ""
}

func (b *builder) parseACMEStorage(text string) (string, error) {
	if strings.Contains(text, "://") {
		return "", errors.New("is a URL; name a folder, or write redis and put the URL in the config's redis section")
	}
	dir, err := b.parseFile(text)
	if info, statErr := os.Stat(dir); statErr == nil && !info.IsDir() {
		return "", errors.New("is a file; name a folder")
	}
	return dir, err
}

func parseEmail(text string) (string, error) {
	if address, err := mail.ParseAddress(text); err != nil || address.Address != text {
		return "", errors.New("is not an email address; write one, like ops@example.com")
	}
	return text, nil
}

func parseACMEDirectory(text string) (string, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" || u.User != nil || !isHostName(u.Hostname()) && !isIP(u.Hostname()) {
		return "", errors.New("is not an https URL; give the authority's directory, like https://ca.example.com/directory")
	}
	return text, nil
}

// completeACME fills in what depends on other sections.
func (b *builder) completeACME(c *Config) {
	for _, l := range c.Listeners {
		if l.TLS == nil || l.TLS.ACME == nil {
			continue
		}
		a, at := l.TLS.ACME, b.acmeFields[l.TLS.ACME]
		if a.InRedis && a.Dir != "" && c.Redis != nil {
			// Copies from one Redis must not find their way into another.
			a.Dir = filepath.Join(a.Dir, fmt.Sprintf("redis-%.4x", sha256.Sum256(fmt.Append(nil, c.Redis, c.Redis.Database))))
		}
		hosts := hostsOn(l, c.Routes)
		var firstProblem error
		for _, host := range hosts {
			if l.TLS.Covers(host) {
				continue
			}
			if err := checkACMEName(host, a.Directory); err != nil {
				firstProblem = cmp.Or(firstProblem, fmt.Errorf("host %s %w", quote(host), err))
				at.warn("acme leaves out host %s, which %v", quote(host), err)
			} else {
				a.Names = append(a.Names, host)
			}
		}
		report := at.warn
		if len(l.TLS.Certificates) == 0 && b.fromFile() { // a program may have no routes yet
			report = at.fail
		}
		switch {
		case len(a.Names) > maxKeyPairs:
			at.fail("acme would order %d certificates; the limit is %d", len(a.Names), maxKeyPairs)
		case len(a.Names) > 0 || len(b.errors.list) > 0:
		case firstProblem != nil:
			report("acme has no name to get a certificate for: %v", firstProblem)
		case len(hosts) > 0:
			report("acme has nothing to do, since the listener's certificates cover all its hosts")
		default:
			report("acme has no name to get a certificate for; give the listener's routes a host, such as host: example.com")
		}
	}
}

func hostsOn(l *Listener, routes []*Route) (hosts []string) {
	for _, r := range routes {
		if r.IsOn(l.Name) {
			hosts = append(hosts, r.Hosts...)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// Covers reports whether one of the Certificates is for a route's host, which may be a wildcard.
func (t *ListenerTLS) Covers(host string) bool {
	return slices.ContainsFunc(t.Certificates, func(pair KeyPair) bool {
		if pair.Hosts != nil {
			return certs.HostsOf(pair).Names(host)
		}
		return pair.Certificate.Leaf.VerifyHostname(host) == nil
	})
}

// privateSuffixes are top-level domains that are not on the internet.
var privateSuffixes = []string{"arpa", "corp", "example", "home", "internal", "invalid", "lan", "local", "localdomain", "localhost", "test"}

func checkACMEName(host, directory string) error {
	_, notAddress := netip.ParseAddr(strings.Trim(host, "[]"))
	dot := strings.LastIndexByte(host, '.')
	switch {
	case notAddress == nil:
		return errors.New("is an address; use a name, or give it a certificate from a file")
	case !isHostName(host):
		return errors.New("is a wildcard, and only a DNS challenge can prove that; list the names, or give it a certificate from a file")
	case directory == DefaultACMEDirectory && (dot < 0 || slices.Contains(privateSuffixes, host[dot+1:])):
		return errors.New("is not a public name; name a private authority's directory, or give it a certificate from a file")
	}
	return nil
}
