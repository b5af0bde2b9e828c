//go:build frameworks

package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/middleware/adaptor"
	"github.com/labstack/echo/v5"
	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"

	"example.com/plateau/server"
)

type middleware = func(http.Handler) http.Handler

// A work function is a handler's body. A zero status means that it gives up without a reply.
type work func(context.Context) (status int, body string)

func (do work) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if status, body := do(r.Context()); status != 0 {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func (do work) gin(c *gin.Context) {
	if status, body := do(c.Request.Context()); status != 0 {
		c.String(status, body)
	}
}

func (do work) echo(c *echo.Context) error {
	if status, body := do(c.Request().Context()); status != 0 {
		return c.String(status, body)
	}
	return nil
}

// budgeted holds each way to put the middleware around a framework's handler.
var budgeted = map[string]func(net.Listener, middleware, work) error{
	"net/http": func(ln net.Listener, budget middleware, do work) error { return http.Serve(ln, budget(do)) },
	"chi": func(ln net.Listener, budget middleware, do work) error {
		mux := chi.NewRouter()
		mux.Use(budget)
		mux.Get("/", do.ServeHTTP)
		return http.Serve(ln, mux)
	},
	"around Gin": func(ln net.Listener, budget middleware, do work) error {
		engine := gin.New()
		engine.GET("/", do.gin)
		return http.Serve(ln, budget(engine))
	},
	"inside Gin": func(ln net.Listener, budget middleware, do work) error {
		engine := gin.New()
		engine.GET("/", gin.WrapH(budget(do)))
		return http.Serve(ln, engine)
	},
	"around Echo": func(ln net.Listener, budget middleware, do work) error {
		e := echo.New()
		e.GET("/", do.echo)
		return http.Serve(ln, budget(e))
	},
	"inside Echo": func(ln net.Listener, budget middleware, do work) error {
		e := echo.New()
		e.Use(echo.WrapMiddleware(budget))
		e.GET("/", do.echo)
		return http.Serve(ln, e)
	},
	"fasthttp": func(ln net.Listener, budget middleware, do work) error {
		return fasthttp.Serve(ln, fasthttpadaptor.NewFastHTTPHandler(budget(do)))
	},
	"Fiber": func(ln net.Listener, budget middleware, do work) error {
		app := fiber.New()
		app.Get("/", adaptor.HTTPHandler(budget(do)))
		return app.Listener(ln, fiber.ListenConfig{DisableStartupMessage: true})
	},
}

func TestBudgetUnderEachFramework(t *testing.T) {
	gin.SetMode(gin.ReleaseMode)
	const short = 10 * time.Millisecond
	for framework, serve := range budgeted {
		for name, c := range map[string]struct {
			budget             time.Duration
			status, wantStatus int
			body, wantBody     string
		}{
			"late and silent":  {budget: short, wantStatus: 504, wantBody: "the request budget of 10ms ran out\n"},
			"late with a body": {budget: short, status: 200, body: "stale", wantStatus: 200, wantBody: "stale"},
			"late with a 503":  {budget: short, status: 503, wantStatus: 503},
			"timely, silent":   {budget: time.Hour, wantStatus: 200},
			"timely":           {budget: time.Hour, status: 201, body: "made", wantStatus: 201, wantBody: "made"},
		} {
			t.Run(framework+"/"+name, func(t *testing.T) {
				ln, err := net.Listen("tcp", "127.0.0.1:0")
				if err != nil {
					t.Fatal(err)
				}
				defer ln.Close()
				go serve(ln, server.Budget(c.budget), func(ctx context.Context) (int, string) { //nolint:errcheck // it ends with the listener
					if c.budget == short {
						<-ctx.Done()
					}
					return c.status, c.body
				})
				client := http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}
				reply, err := client.Get("http://" + ln.Addr().String())
				if err != nil {
					t.Fatal(err)
				}
				defer reply.Body.Close()
				if body, err := io.ReadAll(reply.Body); err != nil || reply.StatusCode != c.wantStatus || string(body) != c.wantBody {
					t.Errorf("got %d %q, %v; want %d %q", reply.StatusCode, body, err, c.wantStatus, c.wantBody)
				}
			})
		}
	}
}
