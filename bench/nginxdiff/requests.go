package main

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const (
	forgedAddress = "203.0.113.9"
	// The limit on bodies where nginx has none set, and the largest body that is really sent.
	usualBodyLimit, largestBody = 1 << 20, 4 << 20
	// maxConditions bounds the requests for the conditions that bear on one path.
	maxConditions = 80
	maxBurst      = 200
)

// stranger is a client outside of every range that a config is likely to name.
var stranger = netip.MustParseAddr("198.51.100.7")

// A plan is the requests for a site. The same config always gets the same ones.
type plan struct {
	*site
	requests []*request
	seen     map[string]bool
	// last are the requests after which a gateway may take a server for dead.
	last []request
}

func (s *site) planRequests() []*request {
	p := &plan{site: s, seen: map[string]bool{}}
	for _, server := range s.http().own("server") {
		p.addServer(server)
	}
	for _, r := range p.last {
		p.add(r)
	}
	return p.requests
}

// add adds r with each of the changes in turn, or else as it is, and leaves out repeats.
func (p *plan) add(r request, changes ...change) {
	for _, c := range changes {
		p.add(r.with(c))
	}
	if key := r.String(); changes == nil && !p.seen[key] {
		p.seen[key] = true
		p.append(r)
	}
}

func (p *plan) append(r request) *request {
	r.id = len(p.requests)
	// Without TLS, nginx 1.22 speaks only one version on a port.
	r.http2 = r.to.http2 && (r.http2 || !r.to.tls)
	if !r.http2 || !r.announced && !r.http10 && r.header.Get("Upgrade") == "" {
		p.requests = append(p.requests, &r)
	}
	return &r
}

func hostsOf(server *directive) (hosts []string) {
	for _, d := range server.own("server_name") {
		hosts = append(hosts, sampleHosts(d.args)...)
	}
	if len(hosts) == 0 {
		return []string{"nameless.test"}
	}
	return hosts
}

func basicAuth(password string) change {
	return field("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
}

func (p *plan) addServer(server *directive) {
	var listeners []listener
	for _, d := range server.own("listen") {
		listeners = append(listeners, p.listener(d.arg(0)))
	}
	if listeners == nil {
		return
	}
	// Where a server has both, plain HTTP is often there only to redirect.
	main := listeners[max(0, slices.IndexFunc(listeners, func(l listener) bool { return l.tls }))]
	hosts, places := hostsOf(server), p.places(server)
	root := request{to: main, host: hosts[0], method: http.MethodGet, target: "/", header: http.Header{"User-Agent": {"nginxdiff"}, "Accept": {"*/*"}}}

	for i, at := range places {
		base := root
		if at.isOn("auth_basic") {
			base = base.with(basicAuth(password))
		}
		for _, decoded := range slices.Concat(at.present, at.absent) {
			p.add(base, path(decoded))
		}
		if len(at.absent) == 0 {
			continue
		}
		typical := []request{base.with(path(at.absent[0]))}
		if at.servesFiles() {
			typical = append(typical, base.with(path(at.present[0])))
			p.add(typical[1], field("Range", "bytes=2-9"), field("If-Modified-Since", fileTime.Format(http.TimeFormat)))
		}
		for _, r := range typical {
			p.addOddPaths(r)
			p.addOddRequests(r)
			p.addConditions(r, at)
			p.addClients(r, at)
			p.addAnswers(r, at, places)
		}
		r := typical[len(typical)-1]
		p.addBodies(r, at)
		p.addBurst(r, at)
		for _, l := range listeners {
			p.add(r, func(r *request) { r.to = l })
		}
		for _, name := range spread(hosts, 20) {
			p.add(r, host(name))
		}
		if i == 0 {
			p.addOddHosts(r, listeners)
			p.last = append(p.last, typical[0].with(func(r *request) { r.wish = &wish{hangUp: true} }))
		}
	}
}

func (p *plan) addOddPaths(r request) {
	t := r.target
	cut := strings.LastIndexByte(t, '/')
	folder, name := t[:cut], t[cut+1:]
	p.add(r,
		target(t+"?"), target(t+"?a=1&b=%20+%2F&a=2"), target(toggleSlash(t)), target(toggleSlash(t)+"?a=1"), target(strings.ToUpper(t)),
		target(folder+"/a%20b%3Fc%23d%25e"), target(folder+"/a+b&c=d,e:f@g"), target(t+";v=1"),
		target("/"+t), target(folder+"//"+name), target(folder+"/./"+name), target("/other/.."+t), target(folder+"/other/%2e%2e/"+name),
		target(folder+"/../"+name), target(folder+"/a%2Bb%41"),
	)
	if folder != "" {
		p.add(r, target(folder+"%2F"+name))
	}
	if len(t) > 1 && t[1] != '%' {
		p.add(r, target(fmt.Sprintf("/%%%02X%s", t[1], t[2:])))
	}
}

func (p *plan) addOddRequests(r request) {
	p.add(r,
		method(http.MethodHead), method(http.MethodOptions), method(http.MethodDelete), body(100),
		all(method(http.MethodOptions), field("Origin", "https://"+unknownHost), field("Access-Control-Request-Method", "PUT")),
		all(field("Connection", "Upgrade"), field("Upgrade", "websocket"), field("Sec-WebSocket-Key", webSocketKey), field("Sec-WebSocket-Version", "13")),
		field("X-Forwarded-For", forgedAddress), field("Accept-Encoding", "gzip"), field("Accept", "text/html"),
		all(cookie("session", "1"), field("Authorization", "Bearer token")),
		func(r *request) { r.http2 = r.to.http2 },
	)
}

func (p *plan) addOddHosts(r request, listeners []listener) {
	for _, l := range listeners {
		r.to = l
		p.add(r, host(unknownHost), host("sub."+r.host), host(strings.ToUpper(r.host)), host(r.host+"."), host(r.host+":8"), host(l.address),
			func(r *request) { r.http10 = true })
	}
}

// addConditions tries what bears on a place one thing at a time, and then some at once.
func (p *plan) addConditions(r request, at place) {
	var directives []*directive
	for block := at.directive; block != nil; block = block.parent {
		for _, d := range block.block {
			if !d.is("http", "server", "location", "log_format", "map") {
				directives = append(append(directives, d), d.find()...)
			}
		}
	}
	changes := p.conditions(directives)
	for _, d := range at.inherited("_set_header") {
		// What a client says must not get past what the config sets.
		if name := http.CanonicalHeaderKey(d.arg(0)); name != "Host" && name != "Range" && !isFraming(name) {
			p.add(r, field(name, sampleValue(strings.ToLower(parameterName(name)))))
		}
	}
	if len(changes) == 0 {
		return
	}
	p.add(r, spread(changes, maxConditions)...)
	random := rand.New(rand.NewPCG(1, uint64(at.id)))
	pick := func() change { return changes[random.IntN(len(changes))] }
	for range min(len(changes)-1, maxConditions/4) {
		p.add(r, all(pick(), pick(), pick()))
	}
}

// addClients tries each kind of client that the config tells apart.
func (p *plan) addClients(r request, at place) {
	if first(p.find("auth_basic")) != nil {
		p.add(r, basicAuth(password), basicAuth("wrong"), field("Authorization", ""))
	}
	if at.isOn("ssl_verify_client") {
		p.add(r, func(r *request) { r.noCertificate = true })
	}
	rules := slices.Concat(at.inherited("allow", "deny"), spread(at.inherited("set_real_ip_from"), 2))
	for _, block := range append(at.own("limit_except"), p.find("geo")...) {
		rules = append(rules, block.block...)
	}
	clients := []netip.Addr{stranger}
	for _, prefix := range spread(ranges(rules), 8) {
		addr := prefix.Addr()
		if prefix.Bits() < 31 {
			addr = addr.Next()
		}
		if addr.As4()[0] > 0 && (addr.IsGlobalUnicast() || addr.IsLoopback()) {
			clients = append(clients, addr)
		}
	}
	if len(clients) == 1 {
		return
	}
	forged := at.setting("real_ip_header").arg(0)
	if forged == "" || forged == "proxy_protocol" {
		forged = "X-Real-IP"
	}
	for _, addr := range clients {
		p.add(r.with(from(addr)), all(), body(100), field("Authorization", ""), field(forged, forgedAddress),
			field("X-Forwarded-For", fmt.Sprint(forgedAddress, ", ", clients[1])))
	}
}

func (p *plan) addBodies(r request, at place) {
	if first(at.own("grpc_pass")) != nil {
		p.add(r, all(body(10), field("Content-Type", grpcType), field("Te", "trailers"), func(r *request) { r.http2 = true }))
	}
	limit := usualBodyLimit
	if d := at.setting("client_max_body_size"); d != nil {
		limit = parseSize(d.arg(0))
	}
	chunked := func(r *request) { r.chunked = true }
	p.add(r, all(body(100), field("Content-Type", "text/plain"), chunked))
	if limit == 0 || limit > largestBody {
		p.add(r, body(usualBodyLimit+1))
	} else {
		p.add(r, body(limit), body(limit+1), all(body(limit+1), chunked))
	}
	if limit > largestBody {
		p.add(r.with(func(r *request) { r.announced = true }), body(limit), body(limit+1))
	}
}

func parseSize(text string) int {
	digits := strings.TrimRight(text, "kKmMgG")
	n, _ := strconv.Atoi(digits) // nginx has accepted it
	return n << map[string]int{"k": 10, "m": 20, "g": 30}[strings.ToLower(text[len(digits):])]
}

// addBurst has one client go over a rate limit.
func (p *plan) addBurst(r request, at place) {
	for _, d := range at.inherited("limit_req") {
		burst, _ := strconv.Atoi(d.option("burst")) // none is 0
		r.from = loopback(clientNet, len(p.requests))
		for range min(burst, maxBurst) + 3 {
			p.append(r)
		}
	}
}

// addAnswers has the servers answer in each way, and asks for cacheable answers twice.
func (p *plan) addAnswers(r request, at place, places []place) {
	if first(at.own(append(passes, "try_files")...)) == nil && !at.isOn("auth_request") {
		return
	}
	if at.isOn("auth_request") {
		for _, w := range []*wish{{status: 204}, {status: 403}, {status: 404}, {status: 500}, wishFor(302, "Location", "/sign-in"),
			wishFor(401, "WWW-Authenticate", "Bearer"), wishFor(200, "Set-Cookie", "renewed=1")} {
			p.add(r, func(r *request) { r.wish = w })
		}
		r.wishedCall = 1
	}
	for _, w := range p.wishes(at, places) {
		p.add(r, func(r *request) { r.wish = w })
	}
	// An error page has one URL for all requests, so a cached one would change the results of others.
	if first(p.find("proxy_cache", "fastcgi_cache")) == nil || first(at.own(passes...)) == nil && strings.HasPrefix(at.setting("try_files").arg(-1), "=") {
		return
	}
	plain, signedIn := all(), cookie("session", "1")
	wishes := []*wish{cacheable(200, "max-age=600"), cacheable(200, ""), cacheable(200, "private"), cacheable(404, "")}
	for _, status := range statusesIn(at.inherited("_cache_valid")) {
		wishes = append(wishes, cacheable(status, ""))
	}
	for _, w := range wishes {
		p.addPair(r, w, plain, plain)
	}
	for _, c := range append(p.conditions(at.inherited("_cache_bypass", "_no_cache", "_cache_key")), signedIn, field("Authorization", "Bearer token")) {
		p.addPair(r, wishes[0], plain, c)
		p.addPair(r, wishes[0], c, plain)
	}
	p.addPair(r, cacheable(200, "public, max-age=600"), signedIn, signedIn)
}

func (p *plan) addPair(r request, w *wish, one, other change) {
	r = r.with(query(fmt.Sprint("pair=", len(p.requests))))
	r.wish = w
	earlier := p.append(r.with(one))
	r.follows = earlier
	p.append(r.with(other))
}
