package redisconn

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"example.com/plateau/internal/certs"
	"example.com/plateau/internal/config"
)

const (
	bufferSize = 32 << 10 // each way, for each connection
	cacheSize  = 32 << 20 // of client-side caching, for each connection
)

// Dial makes one attempt to connect, as a command needs. Ending ctx stops the
// client from making new connections; the caller still closes it. No error
// holds a password.
func Dial(ctx context.Context, settings *config.Redis) (rueidis.Client, error) {
	client, _, err := dial(ctx, settings)
	return client, err
}

func dial(ctx context.Context, settings *config.Redis) (rueidis.Client, role, error) {
	options := clientOptions(ctx, settings)
	client, err := newClient(options)
	if errors.Is(err, rueidis.ErrNoCache) {
		// Some hosted services and proxies have no client-side caching. DoCache
		// then asks every time.
		options.DisableCache = true
		client, err = newClient(options)
	}
	if err == nil {
		var found role
		if found, err = probe(ctx, client, settings); err == nil {
			return client, found, nil
		}
		client.Close()
	}
	return nil, primary, withoutPasswords(err, settings)
}

func newClient(options rueidis.ClientOption) (rueidis.Client, error) {
	client, err := rueidis.NewClient(options)
	if err != nil && client != nil {
		client.Close()
	}
	return client, err
}

func connectTimeout(settings *config.Redis) time.Duration {
	return max(settings.Timeout, leastPatience)
}

func clientOptions(life context.Context, settings *config.Redis) rueidis.ClientOption {
	dialer := net.Dialer{Timeout: connectTimeout(settings)}
	options := rueidis.ClientOption{
		Username:   settings.Login.Username,
		Password:   settings.Login.Password,
		SelectDB:   settings.Database,
		Dialer:     dialer,
		TLSConfig:  tlsConfig(settings.TLS),
		ClientName: "plateau",
		// A retry would outlast the request, and could charge a budget twice.
		DisableRetry: true,
		// One connection to each server, so that pings vouch for the one in use.
		PipelineMultiplex: -1,
		// Without it a late reply closes the connection, and invalidations wait
		// for the next command.
		AlwaysPipelining:    true,
		ConnWriteTimeout:    2 * connectTimeout(settings),
		ReadBufferEachConn:  bufferSize,
		WriteBufferEachConn: bufferSize,
		CacheSizeEachConn:   cacheSize,
	}
	if settings.Master != "" {
		options.Sentinel = rueidis.SentinelOption{
			MasterSet: settings.Master,
			Username:  settings.SentinelLogin.Username,
			Password:  settings.SentinelLogin.Password,
			Dialer:    dialer,
			TLSConfig: options.TLSConfig,
			// In case the sentinel that announces a failover is the one out of reach.
			TopologyRefreshInterval: 5 * time.Second,
		}
	}
	for _, address := range settings.Addresses {
		options.InitAddress = append(options.InitAddress, address.String())
	}
	options.DialCtxFn = func(ctx context.Context, address string, dialer *net.Dialer, secure *tls.Config) (net.Conn, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		if file, ok := strings.CutPrefix(address, "unix:"); ok {
			return dialer.DialContext(ctx, "unix", file)
		}
		if secure != nil {
			return (&tls.Dialer{NetDialer: dialer, Config: secure}).DialContext(ctx, "tcp", address)
		}
		return dialer.DialContext(ctx, "tcp", address)
	}
	return options
}

func tlsConfig(settings *config.UpstreamTLS) *tls.Config {
	if settings == nil {
		return nil
	}
	secure := settings.Config()
	if settings.ClientCert != nil {
		store := certs.NewStore(*settings.ClientCert)
		secure.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			_, _ = store.Refresh() // a renewal that cannot be read leaves the old certificate in use
			return store.GetClientCertificate(request)
		}
	}
	return secure
}

// withoutPasswords guards against servers that quote a command they do not know,
// as old ones do with HELLO and its login. They may cut the quotation short.
func withoutPasswords(err error, settings *config.Redis) error {
	text, _, quotes := strings.Cut(err.Error(), ", with args beginning with")
	for _, password := range []string{settings.Login.Password, settings.SentinelLogin.Password} {
		if password != "" && strings.Contains(text, password) {
			text, quotes = strings.ReplaceAll(text, password, "..."), true
		}
	}
	if quotes {
		return errors.New(text)
	}
	return err
}

// CanReuseFor reports whether c can be kept when a reload brings these settings,
// which may be nil.
func (c *Conn) CanReuseFor(b *config.Redis) bool {
	a := c.settings
	return b != nil && slices.Equal(a.Addresses, b.Addresses) && a.Login == b.Login && a.Database == b.Database &&
		a.Master == b.Master && a.SentinelLogin == b.SentinelLogin && a.Timeout == b.Timeout && a.TLS.Equal(b.TLS)
}
