package certs

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/files"
)

// A Pair is a certificate chain and its key, with the files that they came from.
type Pair struct {
	CertFile, KeyFile string
	Certificate       *tls.Certificate
	// Hosts, in lower case, are served in place of the certificate's own names.
	Hosts []string
}

// Equal reports whether two pairs have the same files and chain. Either may be nil.
func (p *Pair) Equal(other *Pair) bool {
	if p == nil || other == nil {
		return p == other
	}
	return p.CertFile == other.CertFile && p.KeyFile == other.KeyFile &&
		slices.EqualFunc(p.Certificate.Certificate, other.Certificate.Certificate, bytes.Equal)
}

// A Store picks certificates for handshakes, and follows their files. It is
// safe for concurrent use, and a handshake never waits for a file.
type Store struct {
	current atomic.Pointer[certSet]

	refreshing sync.Mutex
	watchers   []files.Watcher // one for each pair
}

// A certSet is one unchanging set of certificates.
type certSet struct {
	pairs []Pair
	// byName has lower-case names, "*.example.com" and IP addresses as keys.
	byName map[string][]*tls.Certificate
	hosts  Hosts
	// fallback has the certificates for AnyHost, or else the first and those for the same
	// names with other keys.
	fallback []*tls.Certificate
}

// NewStore returns a store of one or more pairs from LoadPair. The first serves
// the names that match none.
func NewStore(pairs ...Pair) *Store {
	s := &Store{watchers: make([]files.Watcher, len(pairs))}
	for i, pair := range pairs {
		s.watchers[i] = files.Watcher{Paths: []string{pair.CertFile, pair.KeyFile}, RetryEvery: 1}
	}
	s.current.Store(newCertSet(slices.Clone(pairs)))
	return s
}

func newCertSet(pairs []Pair) *certSet {
	c := &certSet{pairs: pairs, byName: map[string][]*tls.Certificate{}}
	// RSA comes last, since its signatures cost a server many times more.
	var ordered []Pair
	for _, rsa := range []bool{false, true} {
		for _, pair := range pairs {
			if (pair.Certificate.Leaf.PublicKeyAlgorithm == x509.RSA) == rsa {
				ordered = append(ordered, pair)
			}
		}
	}
	c.hosts = HostsOf(ordered...)
	firstNames := names(pairs[0].Certificate)
	for _, pair := range ordered {
		cert, own := pair.Certificate, names(pair.Certificate)
		if slices.Equal(own, firstNames) && slices.Equal(pair.Hosts, pairs[0].Hosts) {
			c.fallback = append(c.fallback, cert)
		}
		if pair.Hosts == nil {
			for _, name := range own {
				c.byName[name] = append(c.byName[name], cert)
			}
		}
	}
	if rest := c.hosts[""]; rest != nil {
		c.fallback = rest.certificates
	}
	return c
}

func names(cert *tls.Certificate) []string {
	var all []string
	for _, name := range cert.Leaf.DNSNames {
		all = append(all, strings.ToLower(name))
	}
	for _, ip := range cert.Leaf.IPAddresses {
		all = append(all, ip.String())
	}
	slices.Sort(all)
	return all
}

// Pairs returns what is being served.
func (s *Store) Pairs() []Pair { return slices.Clone(s.current.Load().pairs) }

// GetCertificate is for tls.Config. It prefers a certificate that the client
// can use and that is within its dates, then an exact name to a wildcard.
func (s *Store) GetCertificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	c := s.current.Load()
	if len(c.pairs) == 1 {
		return c.pairs[0].Certificate, nil
	}
	candidates := c.candidates(hello)
	if len(candidates) == 1 {
		return candidates[0], nil
	}
	anyName := *hello
	anyName.ServerName = "" // the name is settled; ask only about the key
	var lapsed *tls.Certificate
	now := time.Now()
	for _, cert := range candidates {
		if anyName.SupportsCertificate(cert) != nil {
			continue
		}
		if CheckDates(cert, now) == nil {
			return cert, nil
		}
		lapsed = cmp.Or(lapsed, cert)
	}
	return cmp.Or(lapsed, candidates[0]), nil // if none fits, crypto/tls will tell the client why
}

func (c *certSet) candidates(hello *tls.ClientHelloInfo) []*tls.Certificate {
	name := strings.ToLower(hello.ServerName)
	if host := c.hosts.named([]byte(name)); host != nil {
		return host.certificates
	}
	var wildcards []*tls.Certificate
	if _, parent, ok := strings.Cut(name, "."); ok {
		wildcards = c.byName["*."+parent]
	}
	if name == "" && hello.Conn != nil { // clients send no name when they dial an address
		name, _, _ = net.SplitHostPort(hello.Conn.LocalAddr().String())
	}
	if found := slices.Concat(c.byName[name], wildcards); len(found) > 0 {
		return found
	}
	return c.fallback
}

// GetClientCertificate is for tls.Config on the client's side. It shows the first pair.
func (s *Store) GetClientCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	return s.current.Load().pairs[0].Certificate, nil
}

// Refresh loads the pairs whose files have changed, and returns them. While
// nothing changes it costs a stat of each file. A pair that is half written or
// bad leaves the old one serving, and is reported once.
func (s *Store) Refresh() (renewed []Pair, err error) {
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	pairs := s.Pairs()
	for i, old := range pairs {
		if old.CertFile == "" {
			continue // it was given as bytes
		}
		failure := s.watchers[i].Poll(func() error {
			cert, err := loadRenewal(old)
			if cert != nil {
				pairs[i].Certificate = cert
				renewed = append(renewed, pairs[i])
			}
			return err
		})
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("keeping the certificate loaded earlier from %s: %w", old.CertFile, failure))
		}
	}
	if len(renewed) > 0 {
		s.current.Store(newCertSet(pairs))
	}
	return renewed, err
}

// loadRenewal returns nil if the files hold nothing new.
func loadRenewal(old Pair) (*tls.Certificate, error) {
	cert, err := LoadPair(old.CertFile, old.KeyFile)
	if err != nil || slices.EqualFunc(cert.Certificate, old.Certificate.Certificate, bytes.Equal) {
		return nil, err
	}
	now := time.Now()
	if err := CheckDates(cert, now); err != nil && CheckDates(old.Certificate, now) == nil {
		return nil, err
	}
	return cert, nil
}
