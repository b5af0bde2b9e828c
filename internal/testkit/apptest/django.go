package apptest

import (
	_ "embed" // for the site
	"net"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"example.com/plateau/internal/testkit/testenv"
)

//go:embed site.py
var djangoSite string

// Django is StartDjango for a test.
func Django(tb testing.TB, workers int) *Server {
	tb.Helper()
	s, err := StartDjango(testenv.Program(tb, "gunicorn"), workers)
	return forTest(tb, s, err)
}

// StartDjango runs the site in site.py under gunicorn, with workers that each serve one
// request at a time.
func StartDjango(gunicorn string, workers int) (*Server, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	s, err := newServer(map[string]string{"testsite.py": djangoSite})
	if err != nil {
		return nil, err
	}
	address := listener.Addr().String()
	s.URL = "http://" + address
	process := exec.Command(gunicorn, "--bind=fd://3", "--preload", "--timeout=120", "--graceful-timeout=1",
		"--workers="+strconv.Itoa(workers), "testsite:application")
	process.ExtraFiles = []*os.File{socket}
	return s, s.start(process, "tcp", address)
}
