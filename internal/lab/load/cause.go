package load

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/transport"
)

// A Cause is why a request was not ok.
type Cause string

// Causes of failed, timed out and unsent requests. A status is "status_503", and
// a gRPC status "grpc_resource_exhausted".
const (
	CauseRefused        Cause = "connection_refused"
	CauseUnreachable    Cause = "unreachable"
	CauseTLS            Cause = "tls"
	CauseReset          Cause = "connection_reset"
	CauseClosed         Cause = "connection_closed"
	CauseBadReply       Cause = "bad_reply"
	CauseCheck          Cause = "failed_check"
	CauseBadMessage     Cause = "bad_message"
	CauseTimeout        Cause = "timeout"
	CauseConnectTimeout Cause = "connect_timeout"
	CauseBacklog        Cause = "not_sent_in_time"
	CausePorts          Cause = "out_of_ports"
	CauseDescriptors    Cause = "out_of_descriptors"
)

var causePhrases = map[Cause]string{
	CauseRefused:        "had the connection refused",
	CauseUnreachable:    "could not connect",
	CauseTLS:            "failed in TLS",
	CauseReset:          "had the connection reset",
	CauseClosed:         "were cut off before the reply was whole",
	CauseBadReply:       "got a malformed reply",
	CauseCheck:          "failed a check",
	CauseBadMessage:     "could not be encoded",
	CauseTimeout:        "timed out",
	CauseConnectTimeout: "timed out while connecting",
	CauseBacklog:        "could not be sent in time",
	CausePorts:          "found no free local port",
	CauseDescriptors:    "found no free file descriptor",
}

// Phrase completes a sentence about some requests: "timed out".
func (c Cause) Phrase() string {
	if code, ok := strings.CutPrefix(string(c), "status_"); ok {
		status, _ := strconv.Atoi(code)
		return strings.TrimSpace("got " + code + " " + http.StatusText(status))
	}
	if name, ok := strings.CutPrefix(string(c), grpcPrefix); ok {
		return "got gRPC status " + strings.ToUpper(name)
	}
	return cmp.Or(causePhrases[c], string(c))
}

func statusCause(status int) Cause { return Cause("status_" + strconv.Itoa(status)) }

// errnoCauses has Winsock's numbers too, which package syscall does not name.
var errnoCauses = map[syscall.Errno]Cause{
	syscall.ECONNREFUSED: CauseRefused, 10061: CauseRefused,
	syscall.ECONNRESET: CauseReset, 10054: CauseReset,
	syscall.EPIPE: CauseReset, 10053: CauseReset,
	syscall.EADDRNOTAVAIL: CausePorts, 10055: CausePorts,
	syscall.EADDRINUSE: CausePorts, 10048: CausePorts,
	syscall.EMFILE: CauseDescriptors, 10024: CauseDescriptors,
	syscall.ENFILE: CauseDescriptors,
}

func causeOf(err error) Cause {
	if errno, ok := errors.AsType[syscall.Errno](err); ok && errnoCauses[errno] != "" {
		return errnoCauses[errno]
	}
	switch transport.AsError(err).Fault {
	case transport.Unreachable:
		return CauseUnreachable
	case transport.ConnectTimeout:
		return CauseConnectTimeout
	case transport.BadTLS:
		return CauseTLS
	case transport.Timeout, transport.PastDeadline:
		return CauseTimeout
	case transport.Malformed:
		return CauseBadReply
	}
	return CauseClosed
}

// innermost returns err without what its cause already says.
func innermost(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return cmp.Or(transport.AsError(err).Err, err)
}

func detailOf(err error) string { return format.Printable(fmt.Sprintf("%.300s", innermost(err))) }

func explainLookup(origin target.Origin, err error) error {
	if failed, ok := errors.AsType[*net.DNSError](err); ok {
		err = errors.New(failed.Err)
	}
	return fmt.Errorf("cannot look up %s: %w", origin.Host, err)
}

// explainDial says in one line why a first connection failed, and what may help.
func explainDial(origin target.Origin, err error) error {
	_, unknownSigner := errors.AsType[x509.UnknownAuthorityError](err)
	_, wrongName := errors.AsType[x509.HostnameError](err)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	detail := strings.NewReplacer("tls: failed to verify certificate: ", "", "x509: ", "").Replace(detailOf(err))
	switch cause := causeOf(err); {
	case errors.Is(err, context.Canceled):
		return fmt.Errorf("interrupted while connecting to %v", origin)
	case unknownSigner:
		return fmt.Errorf("the certificate of %v is signed by an unknown authority; trust it with --cacert, or use --insecure", origin)
	case wrongName:
		return fmt.Errorf("the certificate of %v is for another name: %s; use --server-name or --insecure", origin, detail)
	case badCertificate:
		return fmt.Errorf("the certificate of %v is not valid: %s; use --insecure to go on anyway", origin, detail)
	case notTLS:
		return fmt.Errorf("%v does not speak TLS; should the URL start with http://?", origin)
	case cause == CauseTLS:
		return fmt.Errorf("the TLS handshake with %v failed: %s", origin, detail)
	case cause == CauseConnectTimeout:
		return fmt.Errorf("cannot connect to %v: no answer within %v", origin, probeTimeout)
	}
	return fmt.Errorf("cannot connect to %v: %s", origin, detail)
}
