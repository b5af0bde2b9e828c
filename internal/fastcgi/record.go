// Package fastcgi is the web server's side of FastCGI 1.0, in the role of a responder,
// with the CGI messages that it carries (RFC 3875). It works on bytes only, and has no
// socket, clock or goroutine. A connection carries one request.
package fastcgi

import "encoding/binary"

const (
	version    = 1
	requestID  = 1
	headerSize = 8
	maxContent = 1<<16 - 1

	roleResponder = 1
)

// The types of records.
const (
	typeBegin  = 1
	typeEnd    = 3
	typeParams = 4
	typeStdin  = 5
	typeStdout = 6
	typeStderr = 7
)

// The protocol statuses of an end record.
const (
	statusComplete   = 0
	statusOverloaded = 2
)

// appendHeader adds no padding, which php-fpm would count against a record's largest size.
func appendHeader(b []byte, kind byte, size int) []byte {
	b = append(b, version, kind, 0, requestID)
	return append(binary.BigEndian.AppendUint16(b, uint16(size)), 0, 0)
}
