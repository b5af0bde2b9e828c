// Package http2 is the HTTP/2 codec (RFC 9113 and RFC 7541): bytes in, bytes out, with
// no socket, clock or goroutine. It checks every rule that needs no knowledge of
// streams. Package multiplex has the streams and their flow control.
//
// A Decoder turns a field block into a Section, which is then read as a request, a
// response or trailers. Field names come out capitalised as is usual in HTTP/1.1, where
// some programs depend on that. The encoder keeps no dynamic table, so a block can be
// encoded before its place on the connection is known.
package http2
