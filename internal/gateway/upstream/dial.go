package upstream

import (
	"crypto/tls"
	"log/slog"
	"net/url"

	"example.com/plateau/internal/certs"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/transport"
)

// dialSettings is the part of an upstream's config that shapes its connections.
// A reload that leaves it alone keeps the same value, and so the same servers.
type dialSettings struct {
	from       *config.Upstream
	clientCert *certs.Store // nil without a client certificate
}

func newDialSettings(settings *config.Upstream) *dialSettings {
	d := &dialSettings{from: settings}
	if pair := settings.TLS.ClientCert; pair != nil {
		d.clientCert = certs.NewStore(*pair)
	}
	return d
}

func (d *dialSettings) canReuseFor(b *config.Upstream) bool {
	a := d.from
	return a.HTTP2 == b.HTTP2 && a.ConnectTimeout == b.ConnectTimeout &&
		a.IdleTimeout == b.IdleTimeout && a.KeepAlive == b.KeepAlive && a.TLS.Equal(&b.TLS)
}

func (d *dialSettings) hasFiles() bool {
	return d.clientCert != nil && d.from.TLS.ClientCert.CertFile != ""
}

// refresh takes up a renewed client certificate.
func (d *dialSettings) refresh(log *slog.Logger) {
	if d.clientCert != nil {
		d.clientCert.RefreshAndLog(log)
	}
}

func (key serverKey) dialer() *transport.Dialer {
	settings := key.dial.from
	dialer := &transport.Dialer{
		Network:     key.address.Network,
		Address:     key.address.Address,
		HTTP2:       key.scheme == config.H2C || (key.scheme == config.HTTPS && settings.HTTP2),
		FastCGI:     key.scheme == config.FastCGI,
		Timeout:     settings.ConnectTimeout,
		ProbeAfter:  settings.KeepAlive,
		IdleTimeout: settings.IdleTimeout,
	}
	if key.scheme != config.HTTPS {
		return dialer
	}
	dialer.TLS = settings.TLS.Config()
	// Sessions are filed by name, and the addresses of one name may not
	// accept each other's. So each server has a cache to itself.
	dialer.TLS.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	if dialer.TLS.ServerName == "" {
		dialer.TLS.ServerName = (&url.URL{Host: key.authority}).Hostname()
	}
	if key.dial.clientCert != nil {
		dialer.TLS.GetClientCertificate = key.dial.clientCert.GetClientCertificate
		dialer.TLS.ClientSessionCache = certifiedSessions{dialer.TLS.ClientSessionCache, key.dial.clientCert}
	}
	return dialer
}

// certifiedSessions files sessions by the client certificate. A resumed session
// goes on standing for the certificate that began it, so a renewal must end it.
type certifiedSessions struct {
	cache tls.ClientSessionCache
	store *certs.Store
}

func (c certifiedSessions) key() string {
	return string(c.store.Pairs()[0].Certificate.Certificate[0])
}

func (c certifiedSessions) Get(string) (*tls.ClientSessionState, bool) { return c.cache.Get(c.key()) }

func (c certifiedSessions) Put(_ string, session *tls.ClientSessionState) {
	c.cache.Put(c.key(), session)
}
