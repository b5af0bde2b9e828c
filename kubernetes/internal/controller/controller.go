// Package controller watches a cluster, and serves each data plane its configuration.
// Every replica does that. The elected one also makes the data planes and writes status.
package controller

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"example.com/plateau/kubernetes/internal/feed"
	"example.com/plateau/kubernetes/internal/kube"
	"example.com/plateau/kubernetes/internal/objects"
	"example.com/plateau/kubernetes/internal/provision"
	"example.com/plateau/kubernetes/internal/translate"
)

// These are as in deploy/controller.yaml. name is that of the Service, the Secret and the Lease.
const (
	name     = "plateau-controller"
	feedPort = "9443"
)

// reviewsPerSecond bounds the requests to the API server that anyone in the cluster can cause.
const reviewsPerSecond = 50

// Options say which pod the controller is.
type Options struct {
	Namespace, Pod, Address string
	Log                     *slog.Logger
}

type controller struct {
	Options
	client *kube.Client
	self   provision.Controller
	feed   *feed.Server

	wake   chan struct{}
	result atomic.Pointer[translate.Result]

	mu    sync.Mutex
	store *objects.Store
	// writer is nil unless this replica leads. touched are the objects that it has yet to be told of.
	writer  *writer
	touched map[objects.Key]bool
}

// Run returns once ctx is done. It listens, and so is ready, only once it has read the whole cluster.
func Run(ctx context.Context, client *kube.Client, options Options) error {
	reviews := rate.NewLimiter(reviewsPerSecond, reviewsPerSecond)
	c := &controller{
		Options: options, client: client, wake: make(chan struct{}, 1), store: translate.NewStore(), touched: map[objects.Key]bool{},
		feed: &feed.Server{Log: options.Log, Identify: func(ctx context.Context, token string) (string, error) {
			if err := reviews.Wait(ctx); err != nil {
				return "", err
			}
			return client.Identify(ctx, token)
		}},
	}
	certificate, err := c.introduce(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	if c.watch(ctx); ctx.Err() != nil {
		return nil
	}
	c.refresh()
	c.Log.Info("the cluster is read", "data_planes", len(c.result.Load().Planes))
	group.Go(func() error { return c.serve(ctx, certificate) })
	group.Go(func() error {
		(&kube.Election{Client: client, Namespace: c.Namespace, Name: name, Identity: c.Pod, Log: c.Log}).Run(ctx, c.lead)
		return nil
	})
	for {
		select {
		case <-c.wake:
			c.refresh()
		case <-ctx.Done():
			return group.Wait()
		}
	}
}

// refresh brings the data planes up to date, and only then tells the writer.
func (c *controller) refresh() {
	old := c.result.Load()
	result := old
	c.mu.Lock()
	if c.store.Changed() {
		result = translate.Translate(c.store, c.Namespace)
		c.result.Store(result)
	}
	writer, touched := c.writer, c.touched
	c.touched = map[objects.Key]bool{}
	c.mu.Unlock()

	if result != old {
		configs := make(map[string]*feed.Config, len(result.Planes))
		for _, plane := range result.Planes {
			configs[plane.User] = plane.Config
		}
		c.feed.Publish(configs)
	}
	if writer == nil {
		return
	}
	for key := range touched {
		writer.add(key)
	}
	if result != old {
		for _, key := range result.Since(old) {
			writer.add(key)
		}
	}
}

func (c *controller) peek(key objects.Key) objects.Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.store.Peek(key)
}

func (c *controller) serve(ctx context.Context, certificate tls.Certificate) error {
	server := &http.Server{
		Addr: net.JoinHostPort(c.Address, feedPort), Handler: c.feed,
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13},
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 10 * time.Second, MaxHeaderBytes: 32 << 10,
		ErrorLog: slog.NewLogLogger(c.Log.Handler(), slog.LevelDebug),
	}
	// A data plane loses nothing by a closed stream. It goes on serving, and connects to another replica.
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.ListenAndServeTLS("", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
