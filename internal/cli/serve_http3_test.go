//go:build unix

package cli_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/quic-go/quic-go/http3"

	"example.com/plateau/internal/testkit/certstest"
	"example.com/plateau/internal/testkit/porttest"
	"example.com/plateau/internal/testkit/wait"
)

func TestUpgradeHandsTheUDPPortOver(t *testing.T) {
	ca := certstest.NewCA(t)
	leaf := ca.Server()
	listener := fmt.Sprintf("listeners: {name: main, address: %q, tls: {cert: %q, key: %q}, http3: ", porttest.Reserve(t), leaf.CertFile, leaf.KeyFile)
	s := serve(t, listener+"false}")
	transport := &http3.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool}}
	defer transport.Close()
	get := func(path string) string {
		resp, err := (&http.Client{Transport: transport, Timeout: servePatience}).Get("https://" + s.front + path)
		if err != nil {
			return err.Error()
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		return fmt.Sprint(resp.StatusCode, " ", string(body), " ", err)
	}
	hold := func() <-chan string {
		outcome := make(chan string, 1)
		go func() { outcome <- get("/held") }()
		wait.Receive(t, s.arrived, "the request")
		return outcome
	}
	upgrade := func(label string) {
		old := s.pid()
		s.configure(label, listener+"true}")
		s.run("upgrade", 0)
		s.notified(fmt.Sprint("MAINPID=", s.pid()))
		s.logged(fmt.Sprint("old_pid=", old))
	}

	// The first handover is that of a program without HTTP/3.
	upgrade("two")
	s.match(get("/"), "^200 two")

	held := hold()
	upgrade("three")
	s.release <- struct{}{}
	s.match(<-held, "^200 two")
	wait.Until(t, "the new process serves", func() bool { return get("/") == "200 three <nil>" })

	// A request that would keep the port from the new process is cut short.
	held = hold()
	upgrade("four")
	s.match(<-held, "^503 ")
	s.match(get("/"), "^200 four")
}
