package httpmsg

import (
	"crypto/rand"
	"crypto/sha1" //nolint:gosec // RFC 6455 asks for it, and nothing secret depends on it
	"encoding/base64"
	"slices"
)

// The fields with which an HTTP/1.1 server shows that it has understood a WebSocket's
// handshake. HTTP/2 has neither (RFC 8441, section 5).
const (
	WebSocketKey    = "Sec-WebSocket-Key"
	WebSocketAccept = "Sec-WebSocket-Accept"
)

// IsWebSocket reports whether WebSocket is the one protocol that is offered or switched to.
func (h *Head) IsWebSocket() bool { return EqualFold(h.Upgrade, "websocket") }

// NewWebSocketKey returns a random value for WebSocketKey.
func NewWebSocketKey() []byte {
	var nonce [16]byte
	rand.Read(nonce[:])
	return base64.StdEncoding.AppendEncode(nil, nonce[:])
}

// AcceptWebSocket returns the value of WebSocketAccept for a key (RFC 6455, section 4.2.2).
func AcceptWebSocket(key []byte) []byte {
	sum := sha1.Sum(append(slices.Clip(key), "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"...)) //nolint:gosec // as above
	return base64.StdEncoding.AppendEncode(nil, sum[:])
}
