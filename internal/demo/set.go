package demo

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/lab/origin"
)

const anyLoopbackPort = "127.0.0.1:0"

// A set is an origin and its callers, perhaps with the gateway between them.
type set struct {
	origin  *origin.Server
	gateway *gateway.Gateway
	callers *load.Generator
	log     messages
}

func newSet(ctx context.Context, settings origin.Settings, calls load.Options, withGateway bool) (_ *set, err error) {
	s := new(set)
	if s.origin, err = origin.Start(anyLoopbackPort, settings, 0); err != nil {
		return nil, fmt.Errorf("cannot start the origin: %w", err)
	}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	url := s.origin.URL
	if withGateway {
		if url, err = s.startGateway(); err != nil {
			return nil, fmt.Errorf("cannot start the gateway: %w", err)
		}
	}
	calls.Targets = []target.Target{{URL: url}}
	if s.callers, err = load.New(ctx, calls); err != nil {
		return nil, err
	}
	return s, nil
}

// startGateway does what plateau serve --listen --to does.
func (s *set) startGateway() (url string, err error) {
	cfg, err := config.FromFlags(config.Flags{Listen: anyLoopbackPort, To: s.origin.URL})
	if err != nil {
		return "", err
	}
	if s.gateway, err = gateway.Start(cfg, gateway.Options{Log: slog.New(&s.log)}); err != nil {
		return "", err
	}
	return "http://" + s.gateway.Addr(cfg.Listeners[0].Name).String(), nil
}

// close waits for no request: nobody is left to hear the reply.
func (s *set) close() {
	if s.callers != nil {
		s.callers.Close()
	}
	if s.gateway != nil {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		_ = s.gateway.Shutdown(now) // it only says that requests were cut short
	}
	s.origin.Close()
}

// messages is a slog.Handler that keeps what was said, without the attributes.
type messages struct {
	mu    sync.Mutex
	lines []string
}

func (m *messages) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (m *messages) WithAttrs([]slog.Attr) slog.Handler               { return m }
func (m *messages) WithGroup(string) slog.Handler                    { return m }

func (m *messages) Handle(_ context.Context, record slog.Record) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lines = append(m.lines, record.Message)
	return nil
}

// take returns the messages since the last call.
func (m *messages) take() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	lines := m.lines
	m.lines = nil
	return lines
}
