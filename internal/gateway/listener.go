package gateway

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"

	"example.com/plateau/internal/certs"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/acme"
	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/socket"
)

// A listener is an open socket as one config uses it.
type listener struct {
	*front.Listener
	socket *boundSocket
	config *config.Listener
	// quic is nil unless HTTP/3 is or has been on.
	quic *front.QUICPort

	// These are nil without TLS.
	tlsConfig *tls.Config
	// certificates are those that the config gives, and ordered those from ACME. One may be nil.
	certificates *certs.Store
	ordered      *acme.Set
	// tickets holds the session ticket keys. It outlives a reload, so that
	// clients can still resume.
	tickets *tls.Config
	// sharedKeys is nil unless the keys come from a file.
	sharedKeys *certs.TicketKeys
}

// openListener keeps the socket of the config in force, if that has the address.
func (g *Gateway) openListener(settings *config.Listener, next *resources) (l *listener, err error) {
	l = &listener{config: settings}
	key, current := socketKey(settings.Name, settings.Address), *g.listeners.Load()
	if i := slices.IndexFunc(current, func(old *listener) bool { return old.socket.key == key }); i >= 0 {
		l.Listener, l.socket, l.quic = current[i].Listener, current[i].socket, current[i].quic
		if current[i].sharedKeys == nil {
			l.tickets = current[i].tickets
		}
		if l.socket.shared != settings.ReusePort {
			g.log.Warn("a change of reuse_port takes a restart", "listener", settings.Name)
		}
		err = g.openQUIC(l, next)
	} else {
		err = g.openPorts(l, key, next)
	}
	if err == nil && settings.TLS != nil {
		err = l.configureTLS(settings.TLS)
	}
	return l, err
}

// portTries is how often port 0 is drawn to find a number that is free for UDP too.
const portTries = 8

// openPorts binds the sockets of a new listener.
func (g *Gateway) openPorts(l *listener, key string, next *resources) (err error) {
	address := l.config.Address
	for try := 1; ; try++ {
		if l.socket, err = g.bind(key, address, l.config.ReusePort); err != nil {
			return err
		}
		if l.Listener, err = g.clients.Listen(l.socket.Listener); err != nil {
			return err
		}
		if err = g.openQUIC(l, next); err == nil {
			next.undo = append(next.undo, l.Close)
			return nil
		}
		if l.Close(); try == portTries || !strings.HasSuffix(address.Address, ":0") {
			return err
		}
	}
}

// A boundSocket is a listening socket, which may outlast many configs.
type boundSocket struct {
	net.Listener
	key    string
	shared bool
}

// socketKey is the same for two listeners if one can go on with the other's
// socket. It passes from one version to the next at an upgrade.
func socketKey(name string, address config.Address) string {
	key := address.Bound().String()
	if address.Network == "tcp" && strings.HasSuffix(key, ":0") {
		key += " " + name // port 0 can be given many times
	}
	return key
}

func (g *Gateway) bind(key string, address config.Address, shared bool) (*boundSocket, error) {
	bound := &boundSocket{g.inherited.Sockets[key], key, shared}
	if bound.Listener != nil {
		delete(g.inherited.Sockets, key)
		return bound, nil
	}
	var err error
	if bound.Listener, err = socket.ListenNet(address.Network, address.Address, shared); err == nil {
		return bound, nil
	}
	for _, open := range g.sockets() {
		if held := (config.Address{Network: open.Addr().Network(), Address: open.Addr().String()}); held.Overlaps(address) {
			return nil, fmt.Errorf("%s overlaps %s, which is still open; remove that in one reload and add this in the next, or restart", address, held)
		}
	}
	return nil, err
}

// sockets returns those of the config in force.
func (g *Gateway) sockets() (all []*boundSocket) {
	for _, l := range *g.listeners.Load() {
		all = append(all, l.socket)
	}
	if current := g.admin.Load(); current != nil {
		all = append(all, current.socket)
	}
	return all
}

func (l *listener) configureTLS(settings *config.ListenerTLS) (err error) {
	if l.tickets == nil || settings.TicketKeysFile != "" {
		l.tickets = new(tls.Config)
	}
	if settings.TicketKeysFile != "" {
		if l.sharedKeys, err = certs.FollowTicketKeys(settings.TicketKeysFile, l.tickets); err != nil {
			return err
		}
	}
	l.tlsConfig = &tls.Config{
		MinVersion:       settings.MinVersion,
		MaxVersion:       settings.MaxVersion,
		CipherSuites:     settings.CipherSuites,
		CurvePreferences: settings.Curves,
		NextProtos:       []string{"http/1.1", "http/1.0"},
		WrapSession:      l.tickets.EncryptTicket,
		UnwrapSession:    l.tickets.DecryptTicket,
		ClientCAs:        settings.ClientCAs,
	}
	if len(settings.Certificates) > 0 {
		l.certificates = certs.NewStore(settings.Certificates...)
		l.tlsConfig.GetCertificate = l.certificates.GetCertificate
	}
	if l.config.HTTP2 {
		l.tlsConfig.NextProtos = slices.Insert(l.tlsConfig.NextProtos, 0, "h2")
	}
	switch {
	case settings.ClientCAs == nil:
	case settings.ClientCertUnverified:
		l.tlsConfig.ClientAuth = tls.RequestClientCert
	case settings.ClientCertOptional:
		l.tlsConfig.ClientAuth = tls.VerifyClientCertIfGiven
	default:
		l.tlsConfig.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return nil
}

func (l *listener) refreshFiles(log *slog.Logger) {
	if l.tlsConfig == nil {
		return
	}
	log = log.With("listener", l.config.Name)
	if l.certificates != nil {
		l.certificates.RefreshAndLog(log)
	}
	if l.sharedKeys == nil {
		return
	}
	if changed, err := l.sharedKeys.Refresh(); err != nil {
		log.Warn("cannot use the changed ticket keys; keeping the old ones", "error", err)
	} else if changed {
		log.Info("session ticket keys renewed")
	}
}

// ports returns the port that each TCP listener is bound to.
func ports(listeners []*listener) map[*config.Listener]int {
	bound := map[*config.Listener]int{}
	for _, l := range listeners {
		if addr, ok := l.Addr().(*net.TCPAddr); ok {
			bound[l.config] = addr.Port
		}
	}
	return bound
}
