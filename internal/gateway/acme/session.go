package acme

import (
	"crypto/tls"
	"net/http"
	"time"

	protocol "github.com/mholt/acmez/v3/acme"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/format/retryafter"
	"example.com/plateau/internal/version"
)

const (
	requestTimeout = 30 * time.Second
	maxRetryAfter  = 24 * time.Hour
	// maxResponse is a hundred times a long chain.
	maxResponse = 1 << 20
)

// A session is the requests of one order or one question, made one at a time.
type session struct {
	client    *protocol.Client
	transport *http.Transport
	// notBefore is the Retry-After of the last refusal, which the client does not pass on.
	notBefore time.Time
}

func newSession(settings *config.ACME) *session {
	s := &session{transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: settings.RootCAs}}}
	s.client = &protocol.Client{
		Directory:  settings.Directory,
		HTTPClient: &http.Client{Transport: s, Timeout: requestTimeout},
		UserAgent:  "plateau/" + version.Get().Release,
	}
	return s
}

func (s *session) close() { s.transport.CloseIdleConnections() }

// RoundTrip implements http.RoundTripper.
func (s *session) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := s.transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusTooManyRequests || response.StatusCode == http.StatusServiceUnavailable {
		s.notBefore = time.Now().Add(retryafter.Delay(response.Header, maxRetryAfter))
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxResponse)
	return response, nil
}
