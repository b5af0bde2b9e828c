package gateway

import (
	"cmp"
	"crypto/tls"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/acme"
	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/observe/status"
	"example.com/plateau/internal/metric"
	"example.com/plateau/internal/redisconn"
)

// configureACME gives the listeners their certificates from authorities. answerHTTP is nil
// if there are none. Call commit once the listeners serve.
func (g *Gateway) configureACME(cfg *config.Config, listeners []*listener, redis *redisconn.Conn) (answerHTTP func(host, token string) []byte, commit func()) {
	sets, commit := g.acme.Configure(cfg.Listeners, redis)
	for _, l := range listeners {
		if l.ordered = sets[l.config]; l.ordered == nil {
			continue
		}
		answerHTTP = g.acme.AnswerHTTP
		l.tlsConfig.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return l.ordered.Choose(hello, l.certificates)
		}
		l.tlsConfig.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			if !acme.IsTLSChallenge(hello) {
				return nil, nil
			}
			front.EndAfterHandshake(hello)
			return g.acme.AnswerTLS(hello.ServerName)
		}
	}
	return answerHTTP, commit
}

func (g *Gateway) certificateStatus() (all []status.Certificate) {
	for _, l := range *g.listeners.Load() {
		if l.ordered == nil {
			continue
		}
		for _, c := range l.ordered.Status() {
			c.Listener = l.config.Name
			all = append(all, c)
		}
	}
	return all
}

var (
	expiryDesc = prometheus.NewDesc("plateau_certificate_expiry_timestamp_seconds",
		"When a listener's certificate expires. The source is file or acme.", []string{"listener", "name", "source"}, nil)
	acmeFailingDesc = prometheus.NewDesc("plateau_acme_failing",
		"1 while the last order of a name has failed, or its storage does not work.", []string{"listener", "name"}, nil)
)

// certificateMetrics report on the certificates of listeners.
type certificateMetrics struct{ gateway *Gateway }

func (certificateMetrics) Describe(out chan<- *prometheus.Desc) {
	out <- expiryDesc
	out <- acmeFailingDesc
}

func (m certificateMetrics) Collect(out chan<- prometheus.Metric) {
	for _, c := range m.gateway.certificateStatus() {
		out <- metric.Flag(acmeFailingDesc, c.Error != "", c.Listener, c.Name)
		if !c.Expires.IsZero() {
			out <- metric.Gauge(expiryDesc, c.Expires.Unix(), c.Listener, c.Name, "acme")
		}
	}
	for _, l := range *m.gateway.listeners.Load() {
		for name, expires := range l.fileExpiries() {
			out <- metric.Gauge(expiryDesc, expires.Unix(), l.config.Name, name, "file")
		}
	}
}

// fileExpiries goes by each certificate's first name. Of two with the same, the sooner counts.
func (l *listener) fileExpiries() map[string]time.Time {
	if l.certificates == nil {
		return nil
	}
	expiries := map[string]time.Time{}
	for _, pair := range l.certificates.Pairs() {
		leaf := pair.Certificate.Leaf
		name := cmp.Or(cmp.Or(leaf.DNSNames...), leaf.Subject.CommonName)
		if other, seen := expiries[name]; !seen || leaf.NotAfter.Before(other) {
			expiries[name] = leaf.NotAfter
		}
	}
	return expiries
}
