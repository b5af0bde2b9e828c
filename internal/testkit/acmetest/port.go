package acmetest

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// A Port passes the authority's validations to a listener, as a load balancer would.
// They wait until it has been told where.
type Port struct {
	listener net.Listener
	target   atomic.Pointer[string]
	known    chan struct{}
	once     sync.Once
}

func openPort(t testing.TB) *Port {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Port{listener: listener, known: make(chan struct{})}
	t.Cleanup(func() {
		listener.Close()
		p.Block()
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go p.pass(conn)
		}
	}()
	return p
}

func (p *Port) number() int { return p.listener.Addr().(*net.TCPAddr).Port }

// LeadTo sends connections to an address.
func (p *Port) LeadTo(address string) {
	p.target.Store(&address)
	p.once.Do(func() { close(p.known) })
}

// Block closes connections unanswered.
func (p *Port) Block() { p.LeadTo("") }

func (p *Port) pass(from net.Conn) {
	defer from.Close()
	<-p.known
	target := *p.target.Load()
	if target == "" {
		return
	}
	to, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(to, from) // the validation reports what went wrong
		to.Close()
	}()
	_, _ = io.Copy(from, to)
}
