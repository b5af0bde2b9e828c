// Command servers is one small service on each of several HTTP stacks, for the
// study in the folder above. Each stack has its defaults, and no logger.
//
// The frameworks are built only with the tag "frameworks", which keeps their
// dependencies out of CI's builds.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"runtime/metrics"

	"example.com/plateau/server"
)

// A service answers GET /v1/things<i>/{id} with the id, for each i below routes,
// behind so many layers of middleware that each set one reply header.
type service struct{ routes, layers int }

func (s service) paths(id string) (paths []string) {
	for i := range s.routes {
		paths = append(paths, fmt.Sprintf("/v1/things%d/%s", i, id))
	}
	return paths
}

func (s service) headers() (names []string) {
	for i := range s.layers {
		names = append(names, fmt.Sprint("X-Layer-", i))
	}
	return names
}

const headerValue = "yes"

type stack func(service, net.Listener) error

func main() {
	var s service
	name := flag.String("stack", "net/http", "what to serve with")
	listen := flag.String("listen", "127.0.0.1:8080", "the service's `address`, which several processes may share")
	stats := flag.String("stats", "127.0.0.1:8081", "the `address` of this process's runtime metrics")
	flag.IntVar(&s.routes, "routes", 1, "number of routes")
	flag.IntVar(&s.layers, "layers", 0, "layers of middleware")
	flag.Parse()

	stacks := frameworks()
	stacks["net/http"] = func(s service, ln net.Listener) error { return http.Serve(ln, s.serveMux()) }
	stacks["server"] = func(s service, ln net.Listener) error {
		// Under a limit of 20,000 descriptors, the default cap would evict some of the study's connections.
		return server.New(s.serveMux(), server.Config{MaxConns: 50_000}).Serve(ln)
	}
	if stacks[*name] == nil {
		log.Fatalf("there is no stack %q; was this built with -tags frameworks?", *name)
	}
	ln, err := server.ListenShared(context.Background(), *listen)
	if err != nil {
		log.Fatal(err)
	}
	go func() { log.Fatal(http.ListenAndServe(*stats, http.HandlerFunc(writeStats))) }()
	log.Fatal(stacks[*name](s, ln))
}

func (s service) serveMux() http.Handler {
	mux := http.NewServeMux()
	for _, path := range s.paths("{id}") {
		mux.HandleFunc("GET "+path, echoID)
	}
	var handler http.Handler = mux
	for _, name := range s.headers() {
		handler = setHeader(name)(handler)
	}
	return handler
}

func echoID(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, r.PathValue("id")) // the generator counts a broken reply
}

func setHeader(name string) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set(name, headerValue)
			next.ServeHTTP(w, r)
		})
	}
}

// writeStats answers with the runtime metric that the path names.
func writeStats(w http.ResponseWriter, r *http.Request) {
	sample := []metrics.Sample{{Name: r.URL.Path}}
	if metrics.Read(sample); sample[0].Value.Kind() != metrics.KindUint64 {
		http.NotFound(w, r)
		return
	}
	fmt.Fprint(w, sample[0].Value.Uint64())
}
