//go:build unix

package cli_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/plateau/internal/testkit/acmetest"
	"example.com/plateau/internal/testkit/wait"
)

func TestSIGUSR1ReopensTheAccessLog(t *testing.T) {
	s := serve(t, "access_log: access.log")
	sent := 0
	send := func() {
		s.match(s.get(s.front, "/"), "^200")
		sent++
	}
	send()
	s.must(os.Rename(s.file("access.log"), s.file("access.log.1")))
	s.configure("two", "access_log: other.log") // which only a reload would read
	s.signal(syscall.SIGUSR1)
	wait.Until(t, "the new file has a line", func() bool {
		send()
		return s.read("access.log") != ""
	})

	s.must(os.Rename(s.file("access.log"), s.file("access.log.2")))
	s.must(os.Mkdir(s.file("access.log"), 0o700))
	s.signal(syscall.SIGUSR1)
	s.logged("cannot reopen the access log")
	send()
	s.signal(syscall.SIGTERM)
	s.exited()
	if lines := strings.Count(s.read("access.log.1")+s.read("access.log.2"), "\n"); lines != sent {
		t.Errorf("%d requests left %d lines", sent, lines)
	}
}

func TestServeADomain(t *testing.T) {
	s := prepare(t)
	ca := acmetest.Start(t, 90*24*time.Hour, "shop.test", "www.shop.test")
	s.launch("--domain", "shop.test,www.shop.test", "--to", s.origin.URL, "--admin", "127.0.0.1:0",
		"--listen", "127.0.0.1:0", "--listen-http", "127.0.0.1:0",
		"--acme-directory", ca.Directory, "--acme-ca", ca.CAFile, "--acme-storage", "acme", "--acme-email", "ops@shop.test")
	secure, plain := s.logged(`address=(\S+) listener=https `), s.logged(`address=(\S+) listener=http `)
	ca.TLS.LeadTo(secure)
	ca.HTTP.LeadTo(plain)
	s.logged(`(?s)certificate obtained.*certificate obtained`)

	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: ca.Roots},
		Dial: func(network, address string) (net.Conn, error) {
			if strings.HasSuffix(address, ":80") {
				return net.Dial(network, plain)
			}
			return net.Dial(network, secure)
		},
	}}
	visit := func() {
		response, err := client.Get("http://www.shop.test/a?b=c")
		s.must(err)
		response.Body.Close()
		s.match(fmt.Sprint(response.StatusCode, " ", response.Request.URL), `^200 https://www.shop.test/a\?b=c$`)
	}
	visit()
	s.run("status", 0, `www.shop.test +https +ok +20`)

	ca.Stop()
	s.run("upgrade", 0)
	s.exited()
	visit()
}
