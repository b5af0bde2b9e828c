package cli

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/plateau/internal/files/textfile"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/rpc"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/lab/scenario"
)

const (
	maxPEMSize = 4 << 20
	maxSources = 1 << 16
)

// requestFlags say what to send and how to connect. Every command that sends
// load takes them.
type requestFlags struct {
	method, body, bodyFile string
	headers, form          []string
	targets, tokens        string
	scenario               string
	expect, encoding       string
	grpc, protoset, await  string
	stream                 target.Stream
	// timeout is zero unless the user set it.
	timeout            time.Duration
	http2, noKeepAlive bool
	sources            []string

	insecure, noResumption    bool
	ca, cert, key, serverName string
}

func (f *requestFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.method, "method", "m", "", "request `method` (default GET, or POST with a body)")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "add a header, as `'Name: value'`; may be repeated")
	flags.StringVar(&f.body, "body", "", "request body, as `text`")
	flags.StringVar(&f.bodyFile, "body-file", "", "request body, from a `file`")
	flags.StringArrayVarP(&f.form, "form", "F", nil, "multipart `field`, as name=value or name=@file; may be repeated")
	flags.StringVar(&f.targets, "targets", "", "`file` of requests to send in turn, in either of vegeta's formats; - is stdin")
	flags.StringVar(&f.scenario, "scenario", "", "YAML `file` of flows to send, with the URL as the base of its paths; rates and counts are then of flows")
	flags.StringVar(&f.grpc, "grpc", "", "call this gRPC `method`, as in shop.Orders/Get, with a JSON body")
	flags.StringVar(&f.protoset, "protoset", "", "descriptor set `file` for gRPC calls (default server reflection)")
	flags.StringVar((*string)(&f.stream.Format), "stream-format", "", "time a reply's events, in this `format`: sse or lines (default by its Content-Type, with the other --stream- flags)")
	flags.Int64Var(&f.stream.Events, "stream-events", 0, "leave a stream, as a success, after this `number` of events")
	flags.Var((*durationValue)(&f.stream.Duration), "stream-duration", "leave a stream, as a success, after this long")
	flags.StringVar(&f.await, "await", "", "on a WebSocket, the reply is the next message that holds this `text` (default the next message)")
	flags.StringVar(&f.tokens, "tokens", "", "`file` of bearer tokens to use in turn; read again when it changes")
	flags.StringVar(&f.encoding, "accept-encoding", "gzip", "the `codings` to ask for where a request names none, or none")
	flags.StringVar(&f.expect, "expect-status", "2xx", "the `statuses` that are ok, as in 200,3xx,400-404")
	flags.Var((*durationValue)(&f.timeout), "timeout", fmt.Sprintf("how long after it was due a reply may end (default %v)", load.DefaultTimeout))
	flags.BoolVar(&f.http2, "http2", false, "use HTTP/2: negotiated for https, by prior knowledge for http")
	flags.BoolVar(&f.noKeepAlive, "no-keepalive", false, "open a new connection for every request")
	flags.StringSliceVar(&f.sources, "source", nil, "local `addresses` or prefixes to connect from, in turn")
	flags.BoolVar(&f.insecure, "insecure", false, "do not verify the server's certificate")
	flags.StringVar(&f.ca, "cacert", "", "trust the certificates in this PEM `file` instead of the system's")
	flags.StringVar(&f.cert, "cert", "", "client certificate, from a PEM `file`")
	flags.StringVar(&f.key, "key", "", "the client certificate's key, if it is in another `file`")
	flags.StringVar(&f.serverName, "server-name", "", "`name` to ask for and verify in TLS (default the URL's host)")
	flags.BoolVar(&f.noResumption, "no-tls-resumption", false, "make every TLS handshake a full one")
	cmd.SetFlagErrorFunc(hintAtFlag)
}

// options reads the files that the flags name and checks the requests. The url
// is empty when --targets stands in for it. Its errors are usage errors.
func (f *requestFlags) options(cmd *cobra.Command, url string) (load.Options, error) {
	options, err := f.build(cmd, url)
	if err == nil {
		err = options.Check()
	}
	if err != nil {
		return load.Options{}, usageErrorf("%w", err)
	}
	return options, nil
}

// repeatEncoding asks for what an earlier run did, unless the user chose, since
// compressing can cost a server more than all the rest.
func repeatEncoding(cmd *cobra.Command, options *load.Options, earlier load.Setup) {
	if !cmd.Flags().Changed("accept-encoding") {
		options.AcceptEncoding = earlier.AcceptEncoding
	}
}

func (f *requestFlags) build(cmd *cobra.Command, url string) (o load.Options, err error) {
	o = load.Options{Timeout: f.timeout, HTTP2: f.http2, NoKeepAlive: f.noKeepAlive, NoResumption: f.noResumption}
	if o.Targets, err = f.readTargets(cmd, url); err != nil {
		return o, err
	}
	if f.scenario != "" {
		if o.Scenario, err = scenario.Read(f.scenario); err != nil {
			return o, err
		}
	}
	if f.protoset != "" {
		if o.Schema, err = rpc.ReadSchema(f.protoset); err != nil {
			return o, err
		}
	}
	if !strings.EqualFold(f.encoding, "none") {
		o.AcceptEncoding = f.encoding
	}
	if o.Expect, err = load.ParseStatuses(f.expect); err != nil {
		return o, fmt.Errorf("--expect-status: %w", err)
	}
	if o.Sources, err = parseSources(f.sources); err != nil {
		return o, fmt.Errorf("--source: %w", err)
	}
	if f.tokens != "" {
		if o.Tokens, err = target.ReadTokens(f.tokens); err != nil {
			return o, err
		}
	}
	o.TLS, err = f.tlsConfig()
	return o, err
}

func (f *requestFlags) readTargets(cmd *cobra.Command, url string) ([]target.Target, error) {
	defaults, err := f.defaults()
	if err != nil {
		return nil, err
	}
	targets := []target.Target{{URL: url}}
	switch {
	case f.scenario != "" && (url == "" || f.targets != ""):
		return nil, errors.New("--scenario needs a URL, as the base of its paths, and takes the place of --targets")
	case f.scenario != "" && (f.method != "" || len(defaults.Body)+len(defaults.Form) > 0):
		return nil, errors.New("with --scenario, each step has its own method and body")
	case f.scenario != "" && (f.grpc != "" || f.await != "" || f.stream != target.Stream{}):
		return nil, errors.New("with --scenario, each step has its own grpc, stream and await")
	case f.grpc != "" && url == "":
		return nil, errors.New("--grpc needs the server's URL; for several methods, write a scenario")
	case f.protoset != "" && f.grpc == "" && f.scenario == "":
		return nil, errors.New("--protoset needs --grpc or --scenario")
	case url == "" && f.targets == "":
		return nil, errors.New("give a URL, or a file of requests with --targets")
	case url != "" && f.targets != "":
		return nil, errors.New("give a URL or --targets, not both")
	case f.targets != "":
		if targets, err = target.ReadFile(f.targets, cmd.InOrStdin()); err != nil {
			return nil, err
		}
	}
	for i, t := range targets {
		t.Call, t.Stream, t.Await = f.grpc, f.stream, f.await
		targets[i] = t.WithDefaults(defaults)
	}
	return targets, nil
}

// defaults returns what the flags say of every request.
func (f *requestFlags) defaults() (t target.Target, err error) {
	t = target.Target{Method: f.method, Body: []byte(f.body)}
	for _, line := range f.headers {
		field, err := target.ParseField(line)
		if err != nil {
			return t, fmt.Errorf("--header: %w", err)
		}
		t.Header = append(t.Header, field)
	}
	for _, text := range f.form {
		part, err := target.ParsePart(text)
		if err != nil {
			return t, fmt.Errorf("--form: %w", err)
		}
		t.Form = append(t.Form, part)
	}
	switch {
	case f.body != "" && f.bodyFile != "":
		err = errors.New("give --body or --body-file, not both")
	case f.bodyFile != "":
		t.Body, err = target.ReadBody(f.bodyFile)
	case strings.HasPrefix(f.body, "@"):
		err = errors.New("--body is sent as written; to send a file, or text that starts with @, use --body-file")
	}
	return t, err
}

func (f *requestFlags) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: f.insecure, ServerName: f.serverName}
	if f.ca != "" {
		roots, err := textfile.Read(f.ca, maxPEMSize)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, fmt.Errorf("%s: there is no PEM certificate in it", f.ca)
		}
	}
	if f.cert == "" {
		if f.key != "" {
			return nil, errors.New("--key needs --cert")
		}
		return config, nil
	}
	cert, err := textfile.Read(f.cert, maxPEMSize)
	key := cert
	if err == nil && f.key != "" {
		key, err = textfile.Read(f.key, maxPEMSize)
	}
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.cert, err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

func parseSources(texts []string) ([]netip.Addr, error) {
	var sources []netip.Addr
	for _, text := range texts {
		// Package netip would take a prefix's length for part of a zone.
		if address, err := netip.ParseAddr(text); err == nil && !strings.Contains(text, "/") {
			sources = append(sources, address.Unmap())
			continue
		}
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, fmt.Errorf("%q is not an address or a prefix such as 127.0.1.0/24", text)
		}
		// The ends of an IPv4 subnet are its network and broadcast addresses.
		skipEnds := prefix.Addr().Is4() && prefix.Bits() < 31
		first := prefix.Masked().Addr()
		for address := first; prefix.Contains(address); address = address.Next() {
			if skipEnds && (address == first || !prefix.Contains(address.Next())) {
				continue
			}
			if sources = append(sources, address.Unmap()); len(sources) > maxSources {
				return nil, errors.New("there may be at most 65,536 addresses")
			}
		}
	}
	return sources, nil
}
