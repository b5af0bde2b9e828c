package load

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/transport"
)

const (
	// probeTimeout bounds the first lookup, and then the first connection.
	probeTimeout = 4 * time.Second
	// answerLife is how long new connections go by one answer from DNS.
	answerLife = 5 * time.Second
	// parallelDials is how many connections are opened at once outside a run.
	parallelDials = 64
)

// A host opens connections to one origin, taking its addresses in turn.
type host struct {
	origin  target.Origin
	options *Options
	tls     *tls.Config // nil for plain HTTP
	log     *dialLog

	// What the probe found. Addresses that failed it are never used.
	multiplexed bool
	failed      []netip.Addr
	warnings    []string

	mu        sync.Mutex
	addresses []netip.Addr
	lookedUp  mono.Time
	turn      int
	// spares are the probe's connections, which are used before new ones.
	spares []*transport.Conn
}

func newHost(origin target.Origin, options *Options, log *dialLog) *host {
	h := &host{origin: origin, options: options, log: log}
	if !origin.Secure() {
		return h
	}
	h.tls = cmp.Or(options.TLS, new(tls.Config)).Clone()
	h.tls.ServerName = cmp.Or(h.tls.ServerName, origin.Host)
	if !options.NoResumption {
		h.tls.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	}
	h.tls.VerifyConnection = log.noteVersion
	return h
}

// responseWindow is as wide as a browser's, so that flow control adds nothing to a latency.
const responseWindow = 6 << 20

func (h *host) offersHTTP2() bool {
	return h.options.HTTP2 && !h.origin.WebSocket() || h.origin.Scheme == "h2c" || h.origin.Scheme == "h2"
}

// probe connects to each address. It fails if none answers.
func (h *host) probe(ctx context.Context) error {
	addresses, err := h.lookUp(ctx)
	if err != nil {
		return explainLookup(h.origin, err)
	}
	conns, errs := make([]*transport.Conn, len(addresses)), make([]error, len(addresses))
	var dials sync.WaitGroup
	for i, address := range addresses {
		dials.Go(func() { conns[i], errs[i] = h.dialAddress(ctx, address, i, probeTimeout, h.log) })
	}
	dials.Wait()

	h.lookedUp = mono.Now()
	for i, address := range addresses {
		if errs[i] != nil {
			h.failed = append(h.failed, address)
			continue
		}
		h.addresses, h.spares = append(h.addresses, address), append(h.spares, conns[i])
		h.multiplexed = h.multiplexed || conns[i].HTTP2()
	}
	if len(h.addresses) == 0 {
		// An address that got as far as TLS has the more telling error.
		telling := slices.IndexFunc(errs, func(err error) bool { return causeOf(err) == CauseTLS })
		return explainDial(h.origin, errs[max(telling, 0)])
	}
	for i, address := range addresses {
		// Many servers and networks have only one of IPv4 and IPv6.
		sameFamily := func(other netip.Addr) bool { return other.Is4() == address.Is4() }
		if errs[i] != nil && slices.ContainsFunc(h.addresses, sameFamily) {
			h.warnings = append(h.warnings, fmt.Sprintf("The address %v got no load: %v.", address, explainDial(h.origin, errs[i])))
		}
	}
	h.turn = len(h.addresses)
	return nil
}

var errNoUsableAddress = errors.New("it has no address that can be reached from the source addresses")

// lookUp returns the addresses that can be dialled, of which there is at least one.
func (h *host) lookUp(ctx context.Context) ([]netip.Addr, error) {
	literal, err := netip.ParseAddr(h.origin.Host)
	found := []netip.Addr{literal}
	if err != nil {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		started := mono.Now()
		if h.options.Lookup != nil {
			found, err = h.options.Lookup(ctx, h.origin.Host)
		} else {
			found, err = net.DefaultResolver.LookupNetIP(ctx, "ip", h.origin.Host)
		}
		if err != nil {
			return nil, err
		}
		h.log.noteLookup(mono.Now().Sub(started))
	}
	var usable []netip.Addr
	for _, address := range found {
		address = address.Unmap()
		if _, ok := h.source(address, 0); ok && !slices.Contains(h.failed, address) {
			usable = append(usable, address)
		}
	}
	if len(usable) == 0 {
		return nil, errNoUsableAddress
	}
	slices.SortFunc(usable, netip.Addr.Compare)
	return slices.Compact(usable), nil
}

// source picks the local address for a turn, which is nil when there is no
// list of them. It fails when none is of the family of remote.
func (h *host) source(remote netip.Addr, turn int) (net.Addr, bool) {
	sources := h.options.Sources
	for i := range sources {
		if local := sources[(turn+i)%len(sources)]; local.Is4() == remote.Is4() {
			return net.TCPAddrFromAddrPort(netip.AddrPortFrom(local, 0)), true
		}
	}
	return nil, len(sources) == 0
}

func checkSources(sources []netip.Addr) error {
	for _, source := range sources {
		bound, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(source, 0)))
		if err != nil {
			return fmt.Errorf("cannot connect from %v, which must be an address of this machine: %s", source, detailOf(err))
		}
		bound.Close()
	}
	return nil
}

func (h *host) takeSpare() *transport.Conn {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.spares) == 0 {
		return nil
	}
	conn := h.spares[0]
	h.spares = h.spares[1:]
	return conn
}

// dial opens a connection to the next address, and notes it in log.
func (h *host) dial(ctx context.Context, deadline mono.Time, log *dialLog) (*transport.Conn, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline.Wall())
	defer cancel()
	h.refresh(ctx)
	h.mu.Lock()
	turn := h.turn
	address := h.addresses[turn%len(h.addresses)]
	h.turn++
	h.mu.Unlock()
	return h.dialAddress(ctx, address, turn, 0, log)
}

// refresh has one caller look the name up again when the answer is old. If
// that fails, the old answer stays.
func (h *host) refresh(ctx context.Context) {
	h.mu.Lock()
	now := mono.Now()
	stale := now.Sub(h.lookedUp) > answerLife
	if stale {
		h.lookedUp = now
	}
	h.mu.Unlock()
	if !stale {
		return
	}
	if addresses, err := h.lookUp(ctx); err == nil {
		h.mu.Lock()
		h.addresses = addresses
		h.mu.Unlock()
	}
}

func (h *host) dialAddress(ctx context.Context, address netip.Addr, turn int, timeout time.Duration, log *dialLog) (*transport.Conn, error) {
	dialer := transport.Dialer{
		Network: "tcp",
		Address: netip.AddrPortFrom(address, h.origin.Port).String(),
		TLS:     h.tls,
		HTTP2:   h.offersHTTP2(),
		Window:  responseWindow,
		Timeout: timeout,
	}
	dialer.LocalAddr, _ = h.source(address, turn)
	conn, err := dialer.Dial(ctx)
	if err == nil {
		log.noteConn(dialer.Address, conn, h.tls != nil)
	}
	return conn, err
}

// A dialLog collects what opening connections took, until a result takes it.
type dialLog struct {
	mu                      sync.Mutex
	dns, connect, handshake hist.Recorder
	addresses               map[string]int64
	resumed                 int64
	version                 uint16
}

func (l *dialLog) noteLookup(took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dns.Record(took)
}

func (l *dialLog) noteVersion(state tls.ConnectionState) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.version = state.Version
	return nil
}

func (l *dialLog) noteConn(address string, conn *transport.Conn, secure bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.addresses = addCounts(l.addresses, map[string]int64{address: 1})
	l.connect.Record(conn.ConnectTime)
	if secure {
		l.handshake.Record(conn.HandshakeTime)
	}
	if conn.Resumed {
		l.resumed++
	}
}

func (l *dialLog) moveTo(r *Result) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r.Phases.DNS, r.Phases.Connect, r.Phases.TLS = l.dns.Histogram(), l.connect.Histogram(), l.handshake.Histogram()
	r.Connections.Opened, r.Connections.Addresses, r.Connections.Resumed = r.Phases.Connect.Count(), l.addresses, l.resumed
	if l.version != 0 {
		r.Connections.TLSVersion = tls.VersionName(l.version)
	}
	l.dns.Reset()
	l.connect.Reset()
	l.handshake.Reset()
	l.addresses, l.resumed = nil, 0
}
