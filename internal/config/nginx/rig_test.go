package nginx_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/fcgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/config/nginx"
	"example.com/plateau/internal/gateway"
	"example.com/plateau/internal/testkit/wait"
)

// Both proxies have the same ports, each on an address that no other test uses.
const nginxIP, plateauIP, downIP = "127.19.0.2", "127.19.0.3", "127.19.0.4"

// reservePort holds a port on another address, so that no other test is given it.
func reservePort(t *testing.T) string {
	_, port, _ := net.SplitHostPort(listen(t).Addr().String())
	return port
}

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

var (
	shownInRequest = regexp.MustCompile(`^(?:X-|Authorization|Cookie|Remote-|Upgrade$)`)
	addedByPlateau = regexp.MustCompile(`^X-Forwarded-(?:For|Proto|Host)$`)
	shownInReply   = regexp.MustCompile(`^(?:X-|Access-Control-|Cache-Control|Set-Cookie|Location|Content-Encoding|Content-Disposition|Strict-|Www-)`)
)

func lines(h http.Header, keep func(name string) bool) (text string) {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		if keep(name) {
			text += fmt.Sprintf("%s: %q\n", name, h[name])
		}
	}
	return text
}

// startServer answers with what it got. A request's Reply-Status and Reply-NAME headers shape the response.
func startServer(t *testing.T, name string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := http.StatusOK
		for key, values := range r.Header {
			if field, ok := strings.CutPrefix(key, "Reply-"); key == "Reply-Status" {
				status, _ = strconv.Atoi(values[0])
			} else if ok {
				w.Header().Set(field, strings.ReplaceAll(values[0], "HOST", r.Host))
			}
		}
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(status)
		fmt.Fprintf(w, "%s got %s %s for %s with %d bytes\n%s", name, r.Method, r.RequestURI, r.Host, len(body), lines(r.Header, func(name string) bool {
			return shownInRequest.MatchString(name) && (!addedByPlateau.MatchString(name) || strings.Contains(r.Header.Get("Show"), name))
		}))
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// startAuth admits the cookie "session=ok".
func startAuth(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("Cookie") {
		case "session=ok":
			w.Header().Set("X-User", "ada")
			w.Header().Set("X-Asked", r.RequestURI+" "+r.Header.Get("X-Original-Uri"))
			w.Header().Set("Set-Cookie", "renewed=1")
		case "session=odd":
			w.WriteHeader(http.StatusNotFound)
		case "session=guest":
			w.WriteHeader(http.StatusForbidden)
		default:
			w.Header().Set("Location", "https://sso.test/start")
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func startFastCGI(t *testing.T) string {
	l := listen(t)
	go func() {
		_ = fcgi.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { // until l is closed
			env := fcgi.ProcessEnv(r)
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprintf(w, "%s ran for %s %s", env["SCRIPT_FILENAME"], r.Method, r.URL)
			for _, name := range []string{"DOCUMENT_URI", "SERVER_NAME", "APP_QUERY", "APP_INFO", "APP_ENV"} {
				fmt.Fprintf(w, " %s=%s", name, env[name])
			}
		}))
	}()
	return l.Addr().String()
}

func writeFile(t *testing.T, name, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

// startNginx runs the part of an http block that is in dir/site.conf.
func startNginx(t *testing.T, program, dir string) {
	main := "daemon off; master_process off; pid nginx.pid; events {} http { access_log off; include site.conf;"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		main += fmt.Sprintf("%s_temp_path temp-%[1]s;", kind)
	}
	writeFile(t, filepath.Join(dir, "main.conf"), main+"}")
	args := []string{"-p", dir, "-c", filepath.Join(dir, "main.conf"), "-e", os.DevNull}
	if out, err := exec.Command(program, append(args, "-t")...).CombinedOutput(); err != nil {
		t.Fatalf("nginx refuses the config: %s", out)
	}
	cmd := exec.Command(program, args...)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // it was killed
	})
	wait.Until(t, "nginx has written its pid", func() bool {
		pid, _ := os.ReadFile(filepath.Join(dir, "nginx.pid"))
		return strings.TrimSpace(string(pid)) == strconv.Itoa(cmd.Process.Pid)
	})
}

func startPlateau(t *testing.T, result *nginx.Result) {
	cfg, err := config.Parse(filepath.Join(t.TempDir(), "plateau.yaml"), result.YAML)
	if err != nil {
		t.Fatal(err)
	}
	g, err := gateway.Start(cfg, gateway.Options{Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Shutdown(context.Background()) })
}

// maxSentBody is the largest body that is sent. A larger one is only announced, and must be
// refused for that: a proxy that closes with much unread may reset its own response.
const maxSentBody = 1 << 20

// exchange sends a request like "POST /a | Host: b | From: 127.0.0.9 | Body: 10 | On: TLS", and describes the response.
func exchange(t *testing.T, ip string, ports map[string]string, request string) string {
	parts := strings.Split(request, " | ")
	own := map[string]string{"Host": "shop.test", "From": "127.0.0.1", "On": "PORT", "Body": "0"}
	head := parts[0] + " HTTP/1.1\r\n"
	for _, line := range parts[1:] {
		if name, value, _ := strings.Cut(line, ": "); own[name] != "" {
			own[name] = value
		} else {
			head += line + "\r\n"
		}
	}
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(own["From"])}}
	conn, err := dialer.Dial("tcp", net.JoinHostPort(ip, ports[own["On"]]))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	origin := "http://" + strings.Split(own["Host"], ":")[0] + ":" + ports[own["On"]]
	if own["On"] == "TLS" {
		conn, origin = tls.Client(conn, &tls.Config{InsecureSkipVerify: true}), "https"+origin[len("http"):]
	}
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	size, _ := strconv.Atoi(own["Body"])
	if size > 0 {
		head += "Content-Length: " + own["Body"] + "\r\n"
	}
	if size > maxSentBody {
		size = 0
	}
	fmt.Fprintf(conn, "%sHost: %s\r\n\r\n%s", head, own["Host"], strings.Repeat("x", size))
	method, _, _ := strings.Cut(request, " ")
	response, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: method})
	if err != nil {
		return "no response"
	}
	body, _ := io.ReadAll(response.Body)
	if isOwn := response.Header.Get("Proxy-Status") != "" && strings.Contains(string(body), "about:blank") || strings.Contains(string(body), "<hr><center>nginx"); isOwn ||
		response.Header.Get("Content-Encoding") != "" {
		body = nil
	}
	if location := response.Header.Get("Location"); strings.HasPrefix(location, "/") {
		response.Header.Set("Location", origin+location)
	} else if location == "" {
		response.Header.Del("Location")
	}
	if _, charset, _ := strings.Cut(response.Header.Get("Content-Type"), "charset="); charset != "utf-8" {
		response.Header.Set("X-Charset", charset)
	} else {
		response.Header.Set("X-Charset", "") // Plateau says so of all text files
	}
	if response.StatusCode == http.StatusUnauthorized {
		response.Header.Del("Location")
		scheme, _, _ := strings.Cut(response.Header.Get("WWW-Authenticate"), ",")
		response.Header.Set("WWW-Authenticate", scheme)
	}
	return fmt.Sprintf("%d\n%s%s", response.StatusCode, lines(response.Header, shownInReply.MatchString), body)
}
