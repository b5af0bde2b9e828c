package http1

import (
	"errors"

	"example.com/plateau/internal/httpmsg"
)

// ErrIncomplete means that the bytes so far are fine and more are needed.
var ErrIncomplete = errors.New("http1: incomplete message")

var (
	errStatusLine     = &httpmsg.Error{Status: 400, Reason: "the status line is malformed"}
	errVersion        = &httpmsg.Error{Status: 505, Reason: "only HTTP/1.0 and HTTP/1.1 can be sent this way"}
	errLineEnd        = &httpmsg.Error{Status: 400, Reason: "a line does not end in CR LF"}
	errFolded         = &httpmsg.Error{Status: 400, Reason: "a field is folded over several lines"}
	errFieldName      = &httpmsg.Error{Status: 400, Reason: "a field name is malformed"}
	errFieldValue     = &httpmsg.Error{Status: 400, Reason: "a field value holds a control character"}
	errHostCount      = &httpmsg.Error{Status: 400, Reason: "a request needs exactly one Host"}
	errLength         = &httpmsg.Error{Status: 400, Reason: "the Content-Length is not a number"}
	errTwoLengths     = &httpmsg.Error{Status: 400, Reason: "there are two different values of Content-Length"}
	errLengthAndChunk = &httpmsg.Error{Status: 400, Reason: "there is both a Content-Length and a Transfer-Encoding"}
	errEncoding       = &httpmsg.Error{Status: 400, Reason: "the Transfer-Encoding does not end in a single chunked"}
	errCoding         = &httpmsg.Error{Status: 501, Reason: "chunked is the only transfer coding supported"}
	errChunkedHTTP10  = &httpmsg.Error{Status: 400, Reason: "HTTP/1.0 has no Transfer-Encoding"}
	errOptions        = &httpmsg.Error{Status: 400, Reason: "the Connection field names too many options"}
	errChunkSize      = &httpmsg.Error{Status: 400, Reason: "a chunk size is malformed"}
	errChunkEnd       = &httpmsg.Error{Status: 400, Reason: "a chunk does not end in CR LF"}
	errChunkOverhead  = &httpmsg.Error{Status: 400, Reason: "chunk extensions are too long"}
	errTrailers       = &httpmsg.Error{Status: 431, Reason: "the trailers are too large"}
)
