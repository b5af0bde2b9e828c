package kube

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/version"
)

const (
	dialTimeout = 10 * time.Second
	// pingAfter finds a dead HTTP/2 connection, which would silence all its watches.
	pingAfter = 10 * time.Second
)

// A client asks one API server. It reads the token for each request and the CA for each
// connection, since both are rotated.
type client struct {
	settings config.Kubernetes
	http     http.Client
	// ctx ends when a reload replaces the client.
	ctx    context.Context
	cancel context.CancelFunc
}

func newClient(settings config.Kubernetes) *client {
	c := &client{settings: settings}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	dialer := &net.Dialer{Timeout: dialTimeout}
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c.http.Transport = &http.Transport{
		DialContext: dialer.DialContext,
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			a, err := accessBy(settings)
			if err != nil {
				return nil, err
			}
			secure, err := a.tlsConfig()
			if err != nil {
				return nil, err
			}
			return (&tls.Dialer{NetDialer: dialer, Config: secure}).DialContext(ctx, network, address)
		},
		ForceAttemptHTTP2: true,
		HTTP2:             &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingAfter / 2},
		IdleConnTimeout:   time.Minute,
	}
	return c
}

func (c *client) close() {
	c.cancel()
	c.http.CloseIdleConnections()
}

// A status is how the API server reports a failure, in a response or within a watch.
type status struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (s *status) Error() string {
	return fmt.Sprintf("the API server says %d: %.400s", s.Code, cmp.Or(s.Message, http.StatusText(s.Code)))
}

func hasCode(err error, code int) bool {
	s, ok := errors.AsType[*status](err)
	return ok && s.Code == code
}

// get returns the body of a 200.
func (c *client) get(ctx context.Context, path string, query url.Values) (io.ReadCloser, error) {
	a, err := accessBy(c.settings)
	if err != nil {
		return nil, err
	}
	token, err := a.readToken()
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, a.server+path+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "plateau/"+version.Get().Release)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	if resp.StatusCode == http.StatusUnauthorized {
		defer c.http.CloseIdleConnections() // a renewed client certificate needs a new connection
	}
	defer resp.Body.Close()
	var refusal status
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxObject)).Decode(&refusal) // a proxy on the way sends no Status
	refusal.Code = resp.StatusCode
	return nil, &refusal
}
