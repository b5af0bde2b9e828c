package feed

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	path = "/v1/config"
	// heartbeat is how often an idle stream carries an empty update, and patience how long either side waits for the other.
	heartbeat = 5 * time.Second
	patience  = 4 * heartbeat
	// maxTokenSize is several times that of a service account's token.
	maxTokenSize = 16 << 10
	// maxWaiting is how many requests from one address may wait to be identified. All share one queue, which any pod can join.
	maxWaiting = 8
	// identifyEvery is how long a stream outlasts its token.
	identifyEvery = time.Minute
)

// A Server streams to each data plane its own Config.
type Server struct {
	// Identify returns the user to whom a bearer token belongs.
	Identify func(ctx context.Context, token string) (user string, err error)
	Log      *slog.Logger

	mu      sync.Mutex
	configs map[string]*Config
	changed chan struct{}  // closed by the next Publish
	waiting map[string]int // by IP address
}

// Publish replaces all configs. They are by the user who may read them.
func (s *Server) Publish(configs map[string]*Config) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed != nil {
		close(s.changed)
	}
	s.configs, s.changed = configs, make(chan struct{})
}

func (s *Server) current(user string) (*Config, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.configs[user], s.changed
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet || r.URL.Path != path {
		http.NotFound(w, r)
		return
	}
	token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !isBearer || len(token) > maxTokenSize {
		http.Error(w, "send a service account's token", http.StatusUnauthorized)
		return
	}
	user, err := s.identifyInTurn(r, token)
	if errors.Is(err, errTooMany) {
		http.Error(w, err.Error(), http.StatusTooManyRequests)
		return
	} else if err != nil {
		if r.Context().Err() == nil {
			s.Log.Warn("cannot identify a data plane", "address", r.RemoteAddr, "error", err)
		}
		http.Error(w, "the token could not be verified", http.StatusUnauthorized)
		return
	}
	if config, _ := s.current(user); config == nil {
		http.Error(w, user+" is not a data plane's service account", http.StatusForbidden)
		return
	}
	s.Log.Info("a data plane connected", "user", user, "address", r.RemoteAddr)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	go func() {
		defer cancel()
		if err := s.awaitExpiry(ctx, token); ctx.Err() == nil {
			s.Log.Info("a data plane must connect again", "user", user, "error", err)
		}
	}()
	s.stream(ctx, w, user)
}

var errTooMany = errors.New("too many requests from this address are waiting")

func (s *Server) identifyInTurn(r *http.Request, token string) (user string, err error) {
	ip, _, _ := net.SplitHostPort(r.RemoteAddr)
	defer s.addWaiting(ip, -1)
	if s.addWaiting(ip, 1) > maxWaiting {
		return "", errTooMany
	}
	return s.Identify(r.Context(), token)
}

func (s *Server) addWaiting(ip string, change int) (total int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		s.waiting = map[string]int{}
	}
	total = s.waiting[ip] + change
	if s.waiting[ip] = total; total == 0 {
		delete(s.waiting, ip)
	}
	return total
}

// awaitExpiry returns once a token cannot be verified. So a revoked one gets no more Secrets, and a replica
// that has lost the API server, and with it all news, gives up its data planes to another.
func (s *Server) awaitExpiry(ctx context.Context, token string) error {
	for {
		select {
		case <-time.After(identifyEvery):
		case <-ctx.Done():
			return ctx.Err()
		}
		if _, err := s.Identify(ctx, token); err != nil {
			return err
		}
	}
}

// stream sends the difference between what it last sent and what holds now, so a slow reader skips versions and queues nothing.
func (s *Server) stream(ctx context.Context, w http.ResponseWriter, user string) {
	response, encoder := http.NewResponseController(w), json.NewEncoder(w)
	send := func(m message) bool {
		return response.SetWriteDeadline(time.Now().Add(patience)) == nil && encoder.Encode(m) == nil && (m.More || response.Flush() == nil)
	}
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for sent := new(Config); ; {
		config, changed := s.current(user)
		if config == nil {
			return
		}
		for m := range messages(config.Since(sent)) {
			if !send(m) {
				return
			}
		}
		sent = config
		select {
		case <-changed:
		case <-beat.C:
			if !send(message{}) {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

// A message is one line of a stream. An update has one for each part, so that neither side holds all of it as text.
type message struct {
	Config
	// More says that the update goes on.
	More bool `json:",omitempty"`
}

func messages(update *Config) iter.Seq[message] {
	return func(yield func(message) bool) {
		for name, part := range update.Parts {
			if !yield(message{Config{Parts: map[string]*Part{name: part}}, true}) {
				return
			}
		}
		if !update.IsEmpty() {
			yield(message{Config: Config{Base: update.Base, Servers: update.Servers}})
		}
	}
}
