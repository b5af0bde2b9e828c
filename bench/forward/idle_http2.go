package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// browserTableSize is the size of HPACK table that Chrome lets a server fill.
const browserTableSize = 64 << 10

// useHTTP2Once opens conn as a browser does, and fetches a page or opens the scenario's
// WebSockets. It works with frames, since net/http's client cannot open those.
func useHTTP2Once(sc scenario, conn net.Conn) error {
	c, err := greet(conn)
	if err != nil {
		return err
	}
	if sc.driver != idleTunnels {
		return c.fetch(sc)
	}
	if !c.extendedConnect {
		return errors.New("the server does not offer WebSockets over HTTP/2")
	}
	for range sc.streams {
		err := c.request(false, ":method: CONNECT", ":protocol: websocket", ":path: /socket", "sec-websocket-version: 13")
		if err != nil {
			return err
		}
	}
	return nil
}

// An http2Client waits for one response at a time. Its bodies must fit HTTP/2's first window.
type http2Client struct {
	framer          *http2.Framer
	encoder         *hpack.Encoder
	block           bytes.Buffer
	nextStream      uint32
	extendedConnect bool // the server allows it
}

func greet(conn net.Conn) (*http2Client, error) {
	c := &http2Client{framer: http2.NewFramer(conn, conn), nextStream: 1}
	c.framer.ReadMetaHeaders = hpack.NewDecoder(browserTableSize, nil)
	c.encoder = hpack.NewEncoder(&c.block)
	if _, err := io.WriteString(conn, http2.ClientPreface); err != nil {
		return nil, err
	}
	err := c.framer.WriteSettings(
		http2.Setting{ID: http2.SettingHeaderTableSize, Val: browserTableSize},
		http2.Setting{ID: http2.SettingEnablePush, Val: 0})
	if err != nil {
		return nil, err
	}
	settings, err := await[*http2.SettingsFrame](c)
	if err != nil {
		return nil, err
	}
	allowed, _ := settings.Value(http2.SettingEnableConnectProtocol)
	c.extendedConnect = allowed == 1
	return c, c.framer.WriteSettingsAck()
}

func (c *http2Client) fetch(sc scenario) error {
	fields := []string{":method: GET", ":path: /" + sc.path}
	for _, field := range browserFields {
		switch name, value, _ := strings.Cut(field, ": "); name {
		case "Connection": // forbidden in HTTP/2
		case "Cookie":
			for crumb := range strings.SplitSeq(value, "; ") {
				fields = append(fields, "cookie: "+crumb)
			}
		default:
			fields = append(fields, field)
		}
	}
	if err := c.request(true, fields...); err != nil {
		return err
	}
	var body []byte
	for ended := false; !ended; {
		data, err := await[*http2.DataFrame](c)
		if err != nil {
			return err
		}
		body, ended = append(body, data.Data()...), data.StreamEnded()
	}
	if string(body) != sc.wantBody() {
		return fmt.Errorf("got the body %.100q", body)
	}
	return nil
}

// request opens a stream with fields of the form "name: value", and waits for a 200 that leaves it open.
func (c *http2Client) request(endStream bool, fields ...string) error {
	c.block.Reset()
	for _, field := range append([]string{":scheme: http", ":authority: localhost"}, fields...) {
		name, value, _ := strings.Cut(field, ": ")
		if err := c.encoder.WriteField(hpack.HeaderField{Name: strings.ToLower(name), Value: value}); err != nil {
			return err
		}
	}
	stream := c.nextStream
	c.nextStream += 2
	err := c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: c.block.Bytes(), EndHeaders: true, EndStream: endStream})
	if err != nil {
		return err
	}
	head, err := await[*http2.MetaHeadersFrame](c)
	if err != nil {
		return err
	}
	if status := head.PseudoValue("status"); status != "200" || head.StreamID != stream || head.StreamEnded() {
		return fmt.Errorf("stream %d: got status %s in %v", stream, status, head.FrameHeader)
	}
	return nil
}

// await returns the next frame of type F. It skips only those that concern no request.
func await[F http2.Frame](c *http2Client) (none F, err error) {
	for {
		frame, err := c.framer.ReadFrame()
		if err != nil {
			return none, err
		}
		switch frame := frame.(type) {
		case F:
			return frame, nil
		case *http2.SettingsFrame, *http2.WindowUpdateFrame:
		case *http2.PingFrame:
			if err := c.framer.WritePing(true, frame.Data); err != nil {
				return none, err
			}
		default:
			return none, fmt.Errorf("got %v, want a %T", frame.Header(), none)
		}
	}
}
