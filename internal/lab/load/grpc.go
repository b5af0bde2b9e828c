package load

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/code"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/transport"
)

// grpcPrefix starts the cause of a call that failed, as in "grpc_unavailable".
const grpcPrefix = "grpc_"

var errNoGRPCStatus = errors.New("the reply had no grpc-status")

func grpcCause(c code.Code) Cause { return Cause(grpcPrefix + strings.ToLower(c.String())) }

// judgeCall returns why a gRPC call failed, if it did. Its HTTP status is 200
// either way. The real one is in the trailers, or in the head if there is no message.
func judgeCall(protocol target.Protocol, x *transport.Exchange, body []byte) (Cause, error) {
	fields := x.Response.Fields
	switch {
	case fields.Get("Grpc-Status") != nil:
	case protocol == target.GRPC:
		fields = x.Trailers()
	case protocol == target.GRPCWebText:
		fields = webTrailers(decodeWebText(body))
	default:
		fields = webTrailers(body)
	}
	status, ok := httpmsg.ParseDecimal(fields.Get("Grpc-Status"))
	switch {
	case !ok:
		return grpcCause(code.Code_UNKNOWN), errNoGRPCStatus
	case status == 0:
		return "", nil
	case status > int64(code.Code_UNAUTHENTICATED):
		status = int64(code.Code_UNKNOWN)
	}
	message := string(fields.Get("Grpc-Message"))
	if unescaped, err := url.PathUnescape(message); err == nil {
		message = unescaped
	}
	return grpcCause(code.Code(status)), errors.New(message)
}

// webTrailers finds the frame in which gRPC-Web sends its trailers.
func webTrailers(body []byte) (fields httpmsg.Fields) {
	const headSize, trailerFlag = 5, 0x80
	for len(body) >= headSize && body[0]&trailerFlag == 0 {
		body = body[min(headSize+int64(binary.BigEndian.Uint32(body[1:])), int64(len(body))):]
	}
	for line := range bytes.Lines(body[min(headSize, len(body)):]) {
		name, value, _ := bytes.Cut(line, []byte(":"))
		fields.Add(name, bytes.TrimSpace(value))
	}
	return fields
}

// decodeWebText goes by groups of four, since each frame may end in padding.
func decodeWebText(text []byte) (body []byte) {
	for group := range slices.Chunk(text, 4) {
		body, _ = base64.StdEncoding.AppendDecode(body, group) // what is damaged yields no status
	}
	return body
}
