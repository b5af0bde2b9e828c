package cache

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"example.com/plateau/internal/gateway/admin"
	"example.com/plateau/internal/httpmsg"
)

// Invalidate removes what the response to an unsafe request has outdated: its own URL, and
// those in Location and Content-Location if they are on the same host (RFC 9111, section 4.4).
func (s *Store) Invalidate(method, host, target []byte, response *httpmsg.Response) {
	switch string(method) {
	case "GET", "HEAD", "OPTIONS", "TRACE":
		return
	}
	if response.Status >= http.StatusBadRequest {
		return
	}
	var room [256]byte
	s.purgeURL(appendURL(room[:0], host, target))
	for _, field := range response.Fields {
		if !among(field.Name, "Location", "Content-Location") {
			continue
		}
		base, err := url.Parse("http://" + string(host) + string(target))
		if err != nil {
			return
		}
		if other, err := base.Parse(string(field.Value)); err == nil && sameAuthority(base, other) {
			s.purgeURL(appendURL(nil, host, []byte(other.RequestURI())))
		}
	}
}

func sameAuthority(a, b *url.URL) bool {
	usual := func(u *url.URL) bool { return u.Port() == "" || u.Port() == "80" || u.Port() == "443" }
	return strings.EqualFold(a.Hostname(), b.Hostname()) && (a.Port() == b.Port() || (usual(a) && usual(b)))
}

// purgeURL also removes what routes that ignore the query have stored. It overwrites url.
func (s *Store) purgeURL(url []byte) int {
	purged := s.purgeExact(url)
	path, _ := cutQuery(url)
	return purged + s.purgeExact(append(path, anyQuery...))
}

func (s *Store) purgeExact(url []byte) (purged int) {
	sh := s.shardOf(url)
	sh.mu.RLock()
	_, found := sh.byURL[string(url)]
	sh.mu.RUnlock()
	if !found {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	sh.mu.Lock()
	defer sh.mu.Unlock()
	for r := sh.byURL[string(url)]; r != nil; r = sh.byURL[string(url)] {
		purged += s.purge(r)
	}
	return purged
}

func (s *Store) purgePrefix(prefix string) (purged int) {
	for i := range s.shards {
		sh := &s.shards[i]
		s.mu.Lock()
		sh.mu.Lock()
		for _, r := range sh.byKey {
			if strings.HasPrefix(r.url, prefix) {
				purged += s.purge(r)
			}
		}
		sh.mu.Unlock()
		s.mu.Unlock()
	}
	return purged
}

// purge needs s.mu and the shard's lock.
func (s *Store) purge(r *resource) (entries int) {
	for ; len(r.entries) > 0; entries++ {
		s.drop(r.entries[0])
	}
	r.remove()
	return entries
}

// A PurgeOrder names what to remove from the store, in exactly one of its fields.
type PurgeOrder struct {
	URL    string `json:"url"`
	Prefix string `json:"prefix"`
	Host   string `json:"host"`
	All    bool   `json:"all"`
}

// Package url would escape a target, which must stay as clients send it.
var (
	absoluteURL = regexp.MustCompile(`^(?i:https?)://([^/?#\s*@]+)([/?][^#\s]*)?(?:#.*)?$`)
	hostOnly    = regexp.MustCompile(`^[^/?#\s*@]+$`)
)

// Purge returns how many responses it removed. Those that are being fetched are not stored.
func (s *Store) Purge(order PurgeOrder) (int, error) {
	key := func(text string) ([]byte, error) {
		parts := absoluteURL.FindStringSubmatch(text)
		if parts == nil {
			return nil, fmt.Errorf("%q is not a whole URL; write it like https://example.com/news/", text)
		}
		return appendURL(nil, []byte(parts[1]), []byte("/"+strings.TrimPrefix(parts[2], "/"))), nil
	}
	switch order {
	case PurgeOrder{All: true}:
		return s.purgePrefix(""), nil
	case PurgeOrder{}:
	case PurgeOrder{Host: order.Host}:
		if !hostOnly.MatchString(order.Host) {
			return 0, fmt.Errorf("%q is not a host; write it like example.com", order.Host)
		}
		return s.purgePrefix(string(appendURL(nil, []byte(order.Host), []byte("/")))), nil
	case PurgeOrder{URL: order.URL}:
		url, err := key(order.URL)
		if err != nil {
			return 0, err
		}
		return s.purgeURL(url), nil
	case PurgeOrder{Prefix: order.Prefix}:
		prefix, err := key(order.Prefix)
		if err != nil {
			return 0, err
		}
		return s.purgePrefix(string(prefix)), nil
	}
	return 0, errors.New(`give exactly one of "url", "prefix", "host" and "all", like {"url": "https://example.com/news"}`)
}

// ServePurge is the admin listener's route for Purge.
func (s *Store) ServePurge(w http.ResponseWriter, r *http.Request) {
	var order PurgeOrder
	body := json.NewDecoder(r.Body)
	body.DisallowUnknownFields()
	if err := body.Decode(&order); err != nil {
		http.Error(w, "cannot read the body as JSON: "+err.Error(), http.StatusBadRequest)
	} else if purged, err := s.Purge(order); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	} else {
		s.log.Info("cache purged", "order", fmt.Sprintf("%+v", order), "responses", purged)
		admin.WriteJSON(w, map[string]int{"purged": purged})
	}
}
