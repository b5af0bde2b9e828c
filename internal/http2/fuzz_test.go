package http2_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	xhttp2 "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"example.com/plateau/internal/http1"
	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/httpmsg"
)

// These compare the codec with that of golang.org/x/net.

func FuzzFrame(f *testing.F) {
	for _, c := range goodFrames {
		f.Add(unhex(c.bytes))
	}
	for _, c := range badFrames {
		f.Add(unhex(c.bytes))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		var ours http2.Frame
		size, err := ours.Parse(b)
		in := bytes.NewReader(b)
		framer := xhttp2.NewFramer(nil, in)
		framer.AllowIllegalReads = true // the order of frames is not the codec's business
		framer.SetMaxReadFrameSize(http2.MaxPayload)
		theirs, theirErr := framer.ReadFrame()

		switch {
		case err != nil:
			if theirErr == nil && !refusedLater(theirs) {
				t.Fatalf("x/net reads %v; we say %v", theirs, err)
			}
		case size == 0:
			if !errors.Is(theirErr, io.EOF) && !errors.Is(theirErr, io.ErrUnexpectedEOF) {
				t.Fatalf("x/net reads %v, %v; we want more bytes", theirs, theirErr)
			}
		case theirErr != nil:
			if !weRefuseLater(&ours) && ours.Type <= http2.Continuation {
				t.Fatalf("x/net says %v; we read %s", theirErr, describe(&ours))
			}
		case describe(&ours) != describeTheirs(theirs) || size != len(b)-in.Len():
			t.Fatalf("x/net reads %s and leaves %d; we read %s and leave %d", describeTheirs(theirs), in.Len(), describe(&ours), len(b)-size)
		}
	})
}

// refusedLater reports whether x/net leaves a fault of f to its server.
func refusedLater(f xhttp2.Frame) bool {
	switch f := f.(type) {
	case *xhttp2.HeadersFrame:
		return f.Priority.StreamDep == f.StreamID
	case *xhttp2.PriorityFrame:
		return f.StreamDep == f.StreamID
	}
	return f.Header().Type == xhttp2.FramePushPromise
}

func weRefuseLater(f *http2.Frame) bool {
	return (f.Type == http2.WindowUpdate && f.Number() == 0) || (f.Type == http2.Settings && strings.Contains(describe(f), "invalid"))
}

func describeTheirs(f xhttp2.Frame) string {
	h := f.Header()
	text := fmt.Sprintf("type %d flags %#x stream %d size %d", h.Type, h.Flags, h.StreamID, h.Length)
	switch f := f.(type) {
	case *xhttp2.DataFrame:
		text += fmt.Sprintf(" %q", f.Data())
	case interface{ HeaderBlockFragment() []byte }:
		text += fmt.Sprintf(" %q", f.HeaderBlockFragment())
	case *xhttp2.PingFrame:
		text += fmt.Sprintf(" %q", f.Data[:])
	case *xhttp2.RSTStreamFrame:
		text += fmt.Sprintf(" code %d", f.ErrCode)
	case *xhttp2.GoAwayFrame:
		text += fmt.Sprintf(" last %d code %d", f.LastStreamID, f.ErrCode)
	case *xhttp2.WindowUpdateFrame:
		text += fmt.Sprintf(" adds %d", f.Increment)
	case *xhttp2.SettingsFrame:
		for i := range f.NumSettings() {
			s := f.Setting(i)
			if text += fmt.Sprintf(" %d=%d", s.ID, s.Val); s.ID <= http2.EnableConnectProtocol && s.Valid() != nil {
				text += " invalid"
			}
		}
	}
	return text
}

func FuzzHuffman(f *testing.F) {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	for _, seed := range [][]byte{everyByte, unhex("f1e3c2e5f23a6ba0ab90f4ff"), unhex("ffffffff"), unhex("1fff"), unhex("18")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		for _, coded := range [][]byte{b, hpack.AppendHuffmanString(nil, string(b))} {
			ours, err := http2.AppendHuffman([]byte("kept"), coded)
			theirs, theirErr := hpack.HuffmanDecodeToString(coded)
			if (err == nil) != (theirErr == nil) || (err == nil && string(ours) != "kept"+theirs) {
				t.Fatalf("%x: x/net reads %q, %v; we read %q, %v", coded, theirs, theirErr, ours, err)
			}
		}
	})
}

// FuzzBlocks decodes the blocks of one connection into one Section.
func FuzzBlocks(f *testing.F) {
	for _, e := range examples {
		f.Add(unhex(e.steps[0].block), unhex(e.steps[1].block), unhex(e.steps[2].block))
	}
	e := newEncoder()
	large := "x-large: " + strings.Repeat("a", 2000)
	f.Add(e.block("a: 1", large, "cookie: b"), e.block("a: 2", large+"b", "Bad: \n"), e.block(large, "a: 1", "Bad: \n"))
	f.Add(unhex("3f45 400161 0131 7e 0132"), unhex("7f00 0133 be bf"), unhex("20 3f45 400162 00 be"))
	f.Fuzz(func(t *testing.T, first, second, third []byte) {
		var ours http2.Decoder
		var s http2.Section
		theirs := hpack.NewDecoder(http2.TableSize, nil)
		for _, block := range [][]byte{first, second, third} {
			err := ours.Decode(&s, block, limits)
			fields, theirErr := decodeTheirs(theirs, block)
			if err != nil && theirErr == nil && !stricterThanTheirs(err) {
				t.Fatalf("%x: x/net reads %q; we say %v", block, theirLines(fields), err)
			}
			if err != nil {
				return
			}
			if theirErr != nil {
				t.Fatalf("%x: x/net says %v; we accept it", block, theirErr)
			}
			wantSameTable(t, &ours, theirs)
			wantSameFields(t, &s, fields)
		}
	})
}

// decodeTheirs gives x/net each leading size update as a block of its own. RFC 7541,
// section 4.2, allows two in a row, which x/net takes only if its table is empty.
func decodeTheirs(d *hpack.Decoder, block []byte) ([]hpack.HeaderField, error) {
	for len(block) > 0 && block[0]&0xe0 == 0x20 {
		size := 1
		if block[0] == 0x3f {
			size = 2 + slices.IndexFunc(block[1:], func(c byte) bool { return c < 0x80 })
		}
		if _, err := d.DecodeFull(block[:size]); err != nil {
			return nil, err
		}
		block = block[size:]
	}
	return d.DecodeFull(block)
}

// stricterThanTheirs is for limits of our own, and for a size update after a field, which
// x/net takes if its table is empty.
func stricterThanTheirs(err error) bool {
	return slices.ContainsFunc([]string{"integer", "after a field", "expands"}, func(word string) bool { return strings.Contains(err.Error(), word) })
}

func wantSameTable(t *testing.T, ours *http2.Decoder, theirs *hpack.Decoder) {
	table := ours.Table()
	for age := range len(table) + 1 {
		index := []byte{0x80 | byte(62+age)}
		if 62+age >= 0x7f {
			index = []byte{0xff, byte(62 + age - 0x7f)}
		}
		entry, err := theirs.DecodeFull(index)
		if age == len(table) && err != nil {
			_ = theirs.Close() // ends the failed block
			return
		}
		if age == len(table) || err != nil || !httpmsg.EqualFold(table[age].Name, entry[0].Name) || string(table[age].Value) != entry[0].Value {
			t.Fatalf("entry %d: x/net has %v, %v; our table is %q", age, entry, err, table)
		}
	}
}

// wantSameFields reads s as each kind of message, and compares those that are accepted.
func wantSameFields(t *testing.T, s *http2.Section, theirs []hpack.HeaderField) {
	var want, crumbs []string
	pseudo := map[string]string{}
	for _, f := range theirs {
		if value := strings.Trim(f.Value, " \t"); f.IsPseudo() {
			pseudo[f.Name] = value
		} else if httpmsg.KindOf([]byte(f.Name)) == httpmsg.EndToEnd {
			if want = append(want, f.Name+": "+value); f.Name == "cookie" && value != "" {
				crumbs = append(crumbs, value)
			}
		}
	}
	compare := func(what string, fields httpmsg.Fields, alsoSame bool) {
		var got []string
		for _, f := range fields {
			got = append(got, strings.ToLower(string(f.Name))+": "+string(f.Value))
		}
		if !slices.Equal(got, want) || !alsoSame {
			t.Fatalf("x/net reads %q; we read %s with %q", theirLines(theirs), what, got)
		}
	}
	if trailers, err := s.Trailers(false); err == nil {
		compare("trailers", trailers, len(pseudo) == 0)
	}
	var response httpmsg.Response
	if _, err := s.Response(&response, false, false); err == nil {
		compare(fmt.Sprint("status ", response.Status), response.Fields, fmt.Sprint(response.Status) == pseudo[":status"])
	}
	var r httpmsg.Request
	if _, err := s.Request(&r, false); err == nil {
		isCookie := func(line string) bool { return strings.HasPrefix(line, "cookie: ") }
		if i := slices.IndexFunc(want, isCookie); i >= 0 {
			want = slices.Insert(slices.DeleteFunc(want, isCookie), i, "cookie: "+strings.Join(crumbs, "; "))
		}
		authority, hasAuthority := pseudo[":authority"]
		compare(fmt.Sprintf("%s %s %s", r.Method, r.Host, r.Target), r.Fields,
			(string(r.Method) == pseudo[":method"] || len(r.Upgrade) > 0) && string(r.Upgrade) == pseudo[":protocol"] &&
				string(r.Target) == pseudo[":path"] && (!hasAuthority || string(r.Host) == authority))
	}
}

// FuzzRequest checks that an accepted request cannot be read as another one, or as two,
// once it is passed on in either protocol. Fields are separated by "|".
func FuzzRequest(f *testing.F) {
	for _, c := range requests {
		f.Add(strings.Join(c.lines, "|"), c.ended)
	}
	f.Fuzz(func(t *testing.T, text string, ended bool) {
		var r httpmsg.Request
		var s http2.Section
		if new(http2.Decoder).Decode(&s, newEncoder().block(strings.Split(text, "|")...), limits) != nil {
			return
		}
		if _, err := s.Request(&r, ended); err != nil {
			return
		}
		head := http1.AppendRequest(nil, &r)
		var again httpmsg.Request
		size, err := new(http1.Decoder).ParseRequest(&again, head, httpmsg.ResponseLimits)
		if err != nil || size != len(head) || describeRequest(&again) != describeRequest(&r) {
			t.Fatalf("%s\nis written as %q, of which %d bytes read as\n%s, %v", describeRequest(&r), head, size, describeRequest(&again), err)
		}

		fields, err := hpack.NewDecoder(0, nil).DecodeFull(http2.AppendRequest(nil, &r, true))
		if err != nil {
			t.Fatal(err)
		}
		var d http2.Decoder
		var forwarded http2.Section
		if err = d.Decode(&forwarded, newEncoder().block(theirLines(fields)...), httpmsg.ResponseLimits); err == nil {
			_, err = forwarded.Request(&again, ended)
		}
		if err != nil || describeRequest(&again) != describeRequest(&r) {
			t.Fatalf("%s\nis written as %q, which reads as\n%s, %v", describeRequest(&r), theirLines(fields), describeRequest(&again), err)
		}
	})
}

// FuzzEncoder has x/net read what we write.
func FuzzEncoder(f *testing.F) {
	f.Add("Content-Type", "text/plain", uint16(200), uint32(5), false)
	f.Add("X-"+strings.Repeat("Long", 40), " "+strings.Repeat("v", 127), uint16(304), uint32(0), true)
	f.Add("ETAG", "", uint16(404), uint32(1<<31), false)
	f.Fuzz(func(t *testing.T, name, value string, status uint16, length uint32, sensitive bool) {
		if !httpmsg.IsToken([]byte(name)) {
			return
		}
		r := httpmsg.Response{Status: int(status), Head: httpmsg.Head{Length: int64(length), Sensitive: sensitive}}
		r.Fields.Add([]byte(name), []byte(value))
		want := []string{fmt.Sprint(":status: ", status), strings.ToLower(name) + ": " + strings.Trim(value, " \t")}
		if status >= 200 && status != 204 {
			want = append(want, fmt.Sprint("content-length: ", length))
		}
		fields, err := hpack.NewDecoder(0, nil).DecodeFull(http2.AppendResponse(nil, &r))
		if err != nil || !slices.Equal(theirLines(fields), want) || fields[1].Sensitive != sensitive || string(r.Fields[0].Name) != name {
			t.Fatalf("x/net reads %v, %v; want %q", fields, err, want)
		}
	})
}
