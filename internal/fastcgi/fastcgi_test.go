package fastcgi

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"example.com/plateau/internal/httpmsg"
)

func record(kind byte, content string, padding int) string {
	header := appendHeader(nil, kind, len(content))
	header[6] = byte(padding)
	return string(header) + content + strings.Repeat("?", padding)
}

func end(status byte) string { return record(typeEnd, string([]byte{0, 0, 0, 0, status, 0, 0, 0}), 0) }

// read feeds a server's bytes in pieces of a size, and describes what came of them.
func read(stream []byte, size int) string {
	var (
		decoder       Decoder
		parser        HeadParser
		head          httpmsg.Response
		hasHead       bool
		unread, body  []byte
		err, parseErr error
	)
	for piece := range slices.Chunk(stream, size) {
		var output []byte
		var used int
		unread = append(unread, piece...)
		output, used, err = decoder.Decode(unread)
		if unread = unread[used:]; !hasHead {
			if output, hasHead, parseErr = parser.Parse(&head, output, false, httpmsg.Limits{HeadSize: 200, Fields: 5}); parseErr != nil {
				return parseErr.Error()
			}
		}
		body = append(body, output...)
	}
	return fmt.Sprintf("%d %s length %d %s %q stderr %q %v", head.Status, head.Reason, head.Length, head.Fields, body, decoder.Stderr(), err)
}

func says(output string) string {
	return record(typeStdout, output, 3) + record(typeStdout, "", 0) + end(0)
}

var responses = map[string]string{
	says("A: b\r\n\r\nbody"):                               `200  length -1 [{A b}] "body" stderr "" EOF`,
	says("Status: 404 Gone away\nStatus: 200\n\nx\n\ny"):   `404 Gone away length -1 [] "x\n\ny" stderr "" EOF`,
	says("Location: /a\r\n\r\n") + "trailing":              `302  length -1 [{Location /a}] "" stderr "" EOF`,
	says("Location: /a\nstatus: 201\n\n"):                  `201  length -1 [{Location /a}] "" stderr "" EOF`,
	says("Set-Cookie: a\nSet-Cookie : b\n\n"):              `200  length -1 [{Set-Cookie a} {Set-Cookie b}] "" stderr "" EOF`,
	says("Content-Length: 1\nTransfer-Encoding: x\n\na"):   `200  length 1 [] "a" stderr "" EOF`,
	record(typeStdout, "\r\ncut", 0):                       `200  length -1 [] "cut" stderr "" <nil>`,
	record(6, "A:", 1) + record(7, "oh", 7) + says("\n\n"): `200  length -1 [{A }] "" stderr "oh" EOF`,
	end(statusOverloaded):                                  `0  length 0 [] "" stderr "" ` + ErrOverloaded.Error(),
	end(3):                                                 `0  length 0 [] "" stderr "" ` + errRefused.Error(),
	"HTTP/1.1 400 Bad Request\r\n":                         `0  length 0 [] "" stderr "" ` + errRecord.Error(),
	says("Content-Length: 1\nContent-Length: 2\n\n"):       errLengths.Error(),
	says("Content-Length: -1\n\n"):                         errLengths.Error(),
	says("Status: 101\n\n"):                                errStatus.Error(),
	says("Status: OK\n\n"):                                 errStatus.Error(),
	says("<html>\n\n"):                                     errField.Error(),
	says("A: b\rC: d\n\n"):                                 errField.Error(),
	says(strings.Repeat("A: b\n", 6) + "\n"):               httpmsg.ErrTooManyFields.Error(),
	says(strings.Repeat("A", 201)):                         httpmsg.ErrHeadTooLarge.Error(),
}

func TestResponsesReadAlikeInPiecesOfAnySize(t *testing.T) {
	for stream, want := range responses {
		for size := 1; size <= len(stream); size++ {
			if got := read([]byte(stream), size); got != want {
				t.Errorf("%q in pieces of %d:\n got %s\nwant %s", stream, size, got, want)
				break
			}
		}
	}
}

func FuzzResponse(f *testing.F) {
	for stream := range responses {
		f.Add([]byte(stream))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		if whole, bytewise := read(stream, len(stream)+1), read(stream, 1); whole != bytewise {
			t.Errorf("whole: %s\nbyte by byte: %s", whole, bytewise)
		}
	})
}

// readRequest reads each record of params by itself, as php-fpm does.
func readRequest(b []byte) (params map[string]string, body []byte, err error) {
	params = map[string]string{}
	for len(b) > 0 {
		kind, content := b[1], b[headerSize:][:binary.BigEndian.Uint16(b[4:])]
		if b = b[headerSize+len(content):]; kind == typeStdin {
			body = append(body, content...)
		}
		size := func() (n int) {
			if n = int(content[0]); n < 1<<7 {
				content = content[1:]
			} else {
				n, content = int(binary.BigEndian.Uint32(content)&^(1<<31)), content[4:]
			}
			return n
		}
		for kind == typeParams && len(content) > 0 {
			name, value := size(), size()
			if name+value > len(content) {
				return nil, nil, io.ErrUnexpectedEOF
			}
			if _, repeated := params[string(content[:name])]; repeated {
				return nil, nil, errors.New("a param is repeated")
			}
			params[string(content[:name])], content = string(content[name:][:value]), content[name+value:]
		}
	}
	return params, body, nil
}

func fields(pairs ...string) (all httpmsg.Fields) {
	for pair := range slices.Chunk(pairs, 2) {
		all.Add([]byte(pair[0]), []byte(pair[1]))
	}
	return all
}

func TestFieldsBecomeParams(t *testing.T) {
	long, body := strings.Repeat("v", MaxParam-len("HTTP_L1")), bytes.Repeat([]byte("b"), 70_000)
	r := &httpmsg.Request{Method: []byte("POST"), Host: []byte("h:1"), Head: httpmsg.Head{Length: 70_000, Fields: fields(
		"x-foo", "1", "X_Foo", "posing", "X.Foo", "posing", "proxy", "posing", "Content_Length", "posing", "Cookie", "a=1", "X-Foo", "2",
		"cookie", "b=2", "Content-Type", "t", "Script-Filename", "s", "L1", long, "L2", long, "Set", "client's")}}
	given := fields("SCRIPT_FILENAME", "/i.php", "HTTP_SET", "")
	got, gotBody, err := readRequest(AppendBodyEnd(AppendBody(AppendRequest(nil, r, given), body)))
	want := map[string]string{
		"SCRIPT_FILENAME": "/i.php", "REQUEST_METHOD": "POST", "CONTENT_LENGTH": "70000", "CONTENT_TYPE": "t", "HTTP_HOST": "h:1",
		"HTTP_X_FOO": "1, 2", "HTTP_COOKIE": "a=1; b=2", "HTTP_CONTENT_TYPE": "t", "HTTP_CONTENT_LENGTH": "70000",
		"HTTP_SCRIPT_FILENAME": "s", "HTTP_L1": long, "HTTP_L2": long, "HTTP_SET": "",
	}
	if err != nil || !maps.Equal(got, want) || !bytes.Equal(gotBody, body) || !Fits(r, given) {
		t.Errorf("%v, %d bytes of body, %.30q", err, len(gotBody), got)
	}
	if r.Fields.Add([]byte("l1"), nil); Fits(r, given) {
		t.Error("a field fits that is too long once joined")
	}
}
