package front

import (
	"bytes"
	"io"
	"time"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

// Detach returns a copy of the request's head that has no client, and can outlive r. Its
// response is discarded. The caller must Release it.
func (r *Request) Detach() *Request {
	peer, now := *r.Peer, mono.Now()
	peer.Certificate = bytes.Clone(peer.Certificate)
	return &Request{
		Request: r.Clone(), Protocol: r.Protocol, Peer: &peer, Start: now, Received: now,
		Client: noClient{}, usage: usage{conn: new(conn)},
	}
}

// Release closes what was attached to a detached request.
func (r *Request) Release() {
	if a := r.Attachment(); a != nil {
		a.Close()
	}
}

// noClient sends no body, takes any response, and never leaves.
type noClient struct{}

func (noClient) WholeBody() ([]byte, bool)            { return nil, true }
func (noClient) Read([]byte) (int, error)             { return 0, io.EOF }
func (noClient) Trailers() httpmsg.Fields             { return nil }
func (noClient) InterruptRead()                       {}
func (noClient) LimitWrites(mono.Time, time.Duration) {}
func (noClient) Interim(*httpmsg.Response) error      { return nil }
func (noClient) Start(*httpmsg.Response)              {}
func (noClient) Write([]byte) error                   { return nil }
func (noClient) Flush() error                         { return nil }
func (noClient) End(httpmsg.Fields) error             { return nil }
func (noClient) Break()                               {}
func (noClient) Watch(Aborter)                        {}
func (noClient) HungUp() bool                         { return false }
func (noClient) interrupt(error)                      {}
func (noClient) bodyReceived() bool                   { return true }
func (noClient) buffered() int                        { return 0 }
