package gateway_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"example.com/plateau/gateway"
	"example.com/plateau/gateway/spec"
)

func Example() {
	orders := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "orders got ", r.URL.Path)
	}))
	defer orders.Close()

	s := &spec.Spec{
		Listeners: []spec.Listener{{Name: "web", Address: "127.0.0.1:0"}},
		Upstreams: []spec.Upstream{{Name: "orders", Servers: []spec.Server{{URL: orders.URL}}}},
		Routes:    []spec.Route{{Path: []string{"/orders/"}, Upstream: "orders"}},
	}
	g, err := gateway.Start(s, gateway.Options{})
	if err != nil {
		log.Print(err)
		return
	}
	show("http://" + g.Addr("web").String() + "/orders/7")

	s.Routes[0].StripPrefix = new(true)
	if err := g.Apply(s); err != nil {
		log.Print(err)
	}
	show("http://" + g.Addr("web").String() + "/orders/7")

	s.Routes[0].Upstream = "order"
	fmt.Println(g.Apply(s))
	if err := g.Shutdown(context.Background()); err != nil {
		log.Print(err)
	}
	// Output:
	// orders got /orders/7
	// orders got /7
	// Routes[0].Upstream: upstream "order" is not defined; did you mean "orders"?
}

func show(url string) {
	response, err := http.Get(url)
	if err != nil {
		log.Print(err)
		return
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	fmt.Println(string(body))
}
