package kube

import (
	"bytes"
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
	"os"
	"time"

	"example.com/plateau/internal/certs"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/files/textfile"
	"example.com/plateau/internal/version"
)

// podFiles is where a pod finds its service account.
var podFiles = "/var/run/secrets/kubernetes.io/serviceaccount/"

const (
	maxTokenFile = 64 << 10
	dialTimeout  = 10 * time.Second
	// pingAfter finds a dead HTTP/2 connection, which would silence all its watches.
	pingAfter = 10 * time.Second
)

var errNoCluster = errors.New("the gateway is not in a pod, as KUBERNETES_SERVICE_HOST is not set; name the cluster with kubernetes: {api_server: URL}")

// withDefaults fills in what a pod is told. Its token goes to no other API server unasked.
func withDefaults(k config.Kubernetes) config.Kubernetes {
	if host := os.Getenv("KUBERNETES_SERVICE_HOST"); k.APIServer == "" && host != "" {
		k.APIServer = "https://" + net.JoinHostPort(host, cmp.Or(os.Getenv("KUBERNETES_SERVICE_PORT"), "443"))
		k.TokenFile, k.CA = cmp.Or(k.TokenFile, podFiles+"token"), cmp.Or(k.CA, podFiles+"ca.crt")
	}
	return k
}

// Check reports what on this machine keeps a service from being followed. It sends no request.
func Check(settings config.Kubernetes, service config.Service) error {
	if settings = withDefaults(settings); settings.APIServer == "" {
		return errNoCluster
	}
	if _, err := readToken(settings); err != nil {
		return err
	}
	if _, err := tlsConfig(settings); err != nil {
		return err
	}
	_, err := namespaceOf(service)
	return err
}

func readToken(settings config.Kubernetes) (string, error) {
	if settings.TokenFile == "" {
		return "", nil
	}
	token, err := textfile.Read(settings.TokenFile, maxTokenFile)
	if err != nil {
		return "", fmt.Errorf("cannot read the token (a pod needs automountServiceAccountToken): %w", err)
	}
	return string(bytes.TrimSpace(token)), nil
}

func tlsConfig(settings config.Kubernetes) (c *tls.Config, err error) {
	c = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	if settings.CA != "" {
		c.RootCAs, err = certs.LoadPool(settings.CA)
	}
	return c, err
}

func namespaceOf(service config.Service) (string, error) {
	if service.Namespace != "" {
		return service.Namespace, nil
	}
	own, err := textfile.Read(podFiles+"namespace", maxTokenFile)
	if err != nil {
		return "", fmt.Errorf("the gateway has no namespace of its own, so write %s.NAMESPACE: %w", service.Name, err)
	}
	return string(bytes.TrimSpace(own)), nil
}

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
			secure, err := tlsConfig(settings)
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
	if c.settings.APIServer == "" {
		return nil, errNoCluster
	}
	token, err := readToken(c.settings)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.settings.APIServer+path+"?"+query.Encode(), nil)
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
	defer resp.Body.Close()
	var refusal status
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxObject)).Decode(&refusal) // a proxy on the way sends no Status
	refusal.Code = resp.StatusCode
	return nil, &refusal
}
