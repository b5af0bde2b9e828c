package proxy

import (
	"bytes"
	"errors"
	"hash/crc32"
	"slices"
	"strconv"

	"example.com/plateau/internal/cgi"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/fastcgi"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/observe/logs"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// prepareFastCGI chooses the script for a prepared request, and describes both in params.
func (x *exchange) prepareFastCGI() record.Cause {
	out, settings := &x.out, x.target.Config.FastCGI
	if x.isExtendedConnect() {
		return x.refuseTunnel()
	}
	out.Upgrade, out.GRPC, x.call = nil, false, nil // FastCGI has no tunnels and no gRPC

	site := settings.SiteFor(x.route.FastCGI)
	path, query, _ := bytes.Cut(out.Target, []byte("?"))
	script, err := site.Find(string(path))
	if err != nil {
		if x.Err = err; errors.Is(err, cgi.ErrNoScript) {
			return record.NoRoute
		}
		return record.BadRequest
	}
	if x.skipsProtection(&site, script) {
		return record.AmbiguousPath
	}

	out.Params, out.ScriptLog = out.Params[:0], x
	x.scratch = site.AppendParams(&out.Params, x.scratch, script, x.scriptTarget(), query)
	x.describeConnection()
	x.setParams(settings.Params)
	if x.route.FastCGI != nil {
		x.setParams(x.route.FastCGI.Params)
	}
	if !fastcgi.Fits(&out.Request, out.Params) {
		return record.HeadTooLarge
	}
	return record.OK
}

// describeConnection adds the params that say who asked whom.
func (x *exchange) describeConnection() {
	scheme, host := x.scheme(), x.hostToSend()
	if len(host) == 0 {
		host = x.Host // no server is chosen yet
	}
	name := attr.WithoutPort(host)
	x.addParam("SERVER_NAME", name)
	switch port := bytes.TrimPrefix(host[len(name):], []byte(":")); {
	case len(port) > 0:
		x.addParam("SERVER_PORT", port)
	case scheme == "https":
		x.addTextParam("SERVER_PORT", "443")
	default:
		x.addTextParam("SERVER_PORT", "80")
	}
	if x.addTextParam("REQUEST_SCHEME", scheme); scheme == "https" {
		x.addTextParam("HTTPS", "on")
	}
	protocol := append(x.scratch, x.Protocol...)
	if x.in.Multiplexed() {
		protocol = append(protocol, ".0"...)
	}
	x.addParam("SERVER_PROTOCOL", x.keep(protocol))
	x.addParam("REMOTE_ADDR", x.keep(x.Client.AppendTo(x.scratch)))
	x.describeSocket()
	if user := x.identity.Claim("sub"); user != nil {
		x.addParam("REMOTE_USER", user)
	}
}

// describeSocket leaves empty what it cannot know, since PHP warns of a missing param.
func (x *exchange) describeSocket() {
	local, remote := x.root().in.SocketAddresses()
	x.addParam("SERVER_ADDR", x.keep(local.AppendTo(x.scratch)))
	port := x.scratch
	if remote.Addr() == x.Client {
		port = strconv.AppendUint(port, uint64(remote.Port()), 10)
	}
	x.addParam("REMOTE_PORT", x.keep(port))
}

func (x *exchange) addParam(name string, value []byte) {
	x.out.Params.Add(x.keep(append(x.scratch, name...)), value)
}

func (x *exchange) addTextParam(name, value string) {
	x.addParam(name, x.keep(append(x.scratch, value...)))
}

// setParams replaces the params of the same names.
func (x *exchange) setParams(params []config.Param) {
	for _, param := range params {
		x.out.Params = slices.DeleteFunc(x.out.Params, func(old httpmsg.Field) bool { return string(old.Name) == param.Name })
		x.addParam(param.Name, x.fill(param.Value, variable.Plain))
	}
}

// scriptTopics is how many of an upstream's messages are throttled apart, so that one
// frequent notice does not hide every other error.
const scriptTopics = 16

// LogScript implements transport.ScriptLog.
func (x *exchange) LogScript(text []byte) {
	const message = "script error"
	topic := strconv.Itoa(int(crc32.ChecksumIEEE(text) % scriptTopics))
	if log := x.site.proxy.throttled(logs.Topic{Message: message, Where: x.Upstream, Cause: topic}); log != nil {
		if len(x.RequestID) > 0 {
			log = log.With("request_id", string(x.RequestID))
		}
		log.Warn(message, "route", x.Route, "upstream", x.Upstream, "server", x.Server, "text", string(bytes.TrimSpace(text)))
	}
}
