package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/textproto"
	"strconv"
	"strings"

	"golang.org/x/net/http2"
)

// net/http's servers for HTTP/1 and FastCGI refuse odd targets, and hide some fields and parameters.

func (r *recorder) serveHTTP1(conn peekedConn, c call) {
	for {
		if err := readHTTP1(conn, &c); err != nil {
			return
		}
		a := r.record(c)
		if a.hangUp {
			return
		}
		if c.upgrade() != "" {
			fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: %s\r\n\r\n", webSocketAccept)
			_, _ = io.Copy(conn, conn) // echoes until the client leaves
			return
		}
		if a.status != http.StatusNoContent {
			a.header.Set("Content-Length", strconv.Itoa(len(a.body)))
		}
		closes := strings.EqualFold(c.field("Connection"), "close")
		if closes {
			a.header.Set("Connection", "close") // or nginx's keepalive would use the connection again
		}
		if _, err := conn.Write(a.encode("HTTP/1.1", c)); err != nil || closes {
			return
		}
	}
}

func readHTTP1(conn peekedConn, c *call) error {
	in := textproto.NewReader(conn.in)
	line, err := in.ReadLine()
	if err != nil {
		return err
	}
	c.method, c.target, _ = strings.Cut(line[:max(0, strings.LastIndexByte(line, ' '))], " ")
	fields, err := in.ReadMIMEHeader()
	c.fields = http.Header(fields)
	if err != nil {
		return err
	}
	if c.field("Expect") != "" {
		fmt.Fprint(conn, "HTTP/1.1 100 Continue\r\n\r\n")
	}
	if c.field("Transfer-Encoding") != "" {
		c.body, err = digest(httputil.NewChunkedReader(conn.in))
		if err == nil {
			_, err = in.ReadMIMEHeader()
		}
		return err
	}
	length, _ := strconv.ParseInt(c.field("Content-Length"), 10, 64) // none is 0
	body := &io.LimitedReader{R: conn, N: length}
	c.body, err = digest(body)
	if body.N > 0 {
		return io.ErrUnexpectedEOF
	}
	return err
}

// encode writes the status after start, and then the fields and the body.
func (a answer) encode(start string, to call) []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "%s %d %s\r\n", start, a.status, http.StatusText(a.status))
	_ = a.header.Write(&b) // a buffer does not fail
	b.WriteString("\r\n")
	if to.method != http.MethodHead && a.status != http.StatusNoContent {
		b.WriteString(a.body)
	}
	return b.Bytes()
}

func (r *recorder) serveHTTP2(conn peekedConn, onConn call) {
	//nolint:staticcheck // net/http serves only listeners, and this connection is already accepted
	new(http2.Server).ServeConn(conn, &http2.ServeConnOpts{Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		c := onConn
		c.method, c.target, c.fields = req.Method, req.RequestURI, req.Header.Clone()
		c.fields.Set("Host", req.Host)
		var err error
		if c.body, err = digest(req.Body); err != nil {
			return
		}
		a := r.record(c)
		if a.hangUp {
			panic(http.ErrAbortHandler)
		}
		maps.Copy(w.Header(), a.header)
		if c.field("Content-Type") == grpcType {
			w.Header().Set("Content-Type", grpcType)
			w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
			a.body = grpcMessage(a.body)
		}
		w.WriteHeader(a.status)
		fmt.Fprint(w, a.body)
	})})
}

const grpcType = "application/grpc"

func grpcMessage(text string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(text)))) + text
}

const fastCGIVersion = 1

// The kinds of FastCGI record.
const (
	beginRecord  = 1
	endRecord    = 3
	paramsRecord = 4
	stdinRecord  = 5
	stdoutRecord = 6
)

type recordHead struct {
	Version, Kind uint8
	ID, Length    uint16
	Padding, _    uint8
}

func (r *recorder) serveFastCGI(conn peekedConn, c call) {
	streams := map[uint8][]byte{}
	for {
		var head recordHead
		if binary.Read(conn, binary.BigEndian, &head) != nil {
			return
		}
		content := make([]byte, int(head.Length)+int(head.Padding))
		if _, err := io.ReadFull(conn, content); err != nil {
			return
		}
		streams[head.Kind] = append(streams[head.Kind], content[:head.Length]...)
		if head.Kind != stdinRecord || head.Length > 0 {
			continue
		}
		c.fields = readParams(streams[paramsRecord])
		c.method, c.target = joined(c.fields, "REQUEST_METHOD"), joined(c.fields, "REQUEST_URI")
		c.body, _ = digest(bytes.NewReader(streams[stdinRecord])) // memory does not fail
		a := r.record(c)
		if a.hangUp {
			return
		}
		var out []byte
		write := func(kind uint8, content []byte) {
			out, _ = binary.Append(out, binary.BigEndian, recordHead{Version: fastCGIVersion, Kind: kind, ID: head.ID, Length: uint16(len(content))})
			out = append(out, content...)
		}
		write(stdoutRecord, a.encode("Status:", c))
		write(stdoutRecord, nil)
		write(endRecord, make([]byte, 8))
		begin := streams[beginRecord]
		if _, err := conn.Write(out); err != nil || len(begin) < 3 || begin[2]&1 == 0 {
			return // the gateway did not ask to keep the connection
		}
		clear(streams)
	}
}

// readParams keeps the last of a repeated parameter, as PHP does.
func readParams(b []byte) http.Header {
	length := func() (n int) {
		if len(b) >= 4 && b[0] >= 0x80 {
			n, b = int(binary.BigEndian.Uint32(b)&^(1<<31)), b[4:]
		} else if len(b) > 0 {
			n, b = int(b[0]), b[1:]
		}
		return n
	}
	params := http.Header{}
	for len(b) > 0 {
		name, value := length(), length()
		if name+value > len(b) {
			break
		}
		params[string(b[:name])], b = []string{string(b[name : name+value])}, b[name+value:]
	}
	return params
}
