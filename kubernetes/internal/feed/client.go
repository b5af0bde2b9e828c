package feed

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"reflect"
	"strings"
	"time"

	"example.com/plateau/gateway/spec"
)

// A Client follows the Config of one data plane.
type Client struct {
	// Address is the controller's host and port, and Roots verify it.
	Address string
	Roots   *x509.CertPool
	// TokenFile is read for each connection, since the kubelet renews it.
	TokenFile string
	Log       *slog.Logger
}

const minBackoff, maxBackoff = 100 * time.Millisecond, 3 * time.Second

// Follow calls changed with each version of the Config until ctx is done. It connects again whenever it has to.
func (c *Client) Follow(ctx context.Context, changed func(*Config)) {
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: c.Roots}, DisableKeepAlives: true}}
	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		err := c.stream(ctx, client, func(config *Config) {
			backoff = minBackoff
			changed(config)
		})
		if ctx.Err() != nil {
			return
		}
		c.Log.Warn("no connection to the controller; the last configuration stays in force", "error", err)
		select {
		case <-time.After(backoff/2 + rand.N(backoff)):
		case <-ctx.Done():
			return
		}
	}
}

func (c *Client) stream(ctx context.Context, client *http.Client, changed func(*Config)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(patience, func() { cancel(errors.New("it has gone silent")) })
	defer silence.Stop()
	body, err := c.open(ctx, client)
	if err != nil {
		return err
	}
	defer body.Close()
	decoder, config, parts := json.NewDecoder(body), new(Config), map[string]*Part{}
	upstreams := upstreamLists{}
	for {
		var m message
		if err := decoder.Decode(&m); err != nil {
			return err
		}
		silence.Reset(patience)
		for name, part := range m.Parts {
			upstreams.share(part)
			parts[name] = part
		}
		if m.Parts = parts; !m.More && !m.IsEmpty() {
			config, parts = config.With(&m.Config), map[string]*Part{}
			clear(upstreams)
			changed(config)
		}
	}
}

// upstreamLists are those of an update's parts, by their first name.
type upstreamLists map[string][]spec.Upstream

// share lets the many parts for one Service hold one copy of its upstream. p may be nil.
func (l upstreamLists) share(p *Part) {
	if p == nil || len(p.Upstreams) == 0 {
		return
	}
	if name := p.Upstreams[0].Name; reflect.DeepEqual(l[name], p.Upstreams) {
		p.Upstreams = l[name]
	} else {
		l[name] = p.Upstreams
	}
}

func (c *Client) open(ctx context.Context, client *http.Client) (io.ReadCloser, error) {
	token, err := os.ReadFile(c.TokenFile)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+c.Address+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
		return nil, fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(reason)))
	}
	return response.Body, nil
}
