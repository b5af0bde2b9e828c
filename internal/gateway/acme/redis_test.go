package acme_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/plateau/internal/testkit/redistest"
	"example.com/plateau/internal/testkit/wait"
)

func siteOnRedis(t *testing.T) (site, *redistest.Server) {
	s := newSite(t, quarter)
	redis := redistest.Start(t, redistest.Options{})
	s.storage, s.top = "redis", fmt.Sprintf("redis: {url: %q, timeout: 10s}", redis.URL())
	return s, redis
}

// replica starts a gateway with a disk of its own.
func (s site) replica(t *testing.T, dir string) running {
	cfg := s.config(t)
	cfg.Listeners[1].TLS.ACME.Dir = dir
	return start(t, cfg, s.ca.Roots)
}

func TestReplicasShareOneAccountAndOneCertificate(t *testing.T) {
	s, redis := siteOnRedis(t)
	s.hosts = []string{shop, blog}
	first := s.replica(t, t.TempDir())
	for _, name := range s.hosts {
		redis.Await("challenges/"+name, "KEYS", "*")
	}
	// The first holds the locks, and the authority reaches only the second.
	second := s.replica(t, t.TempDir())
	second.answerFor(s.ca)

	forShop, forBlog := first.await(shop, nil), first.await(blog, nil)
	if !second.await(shop, nil).Equal(forShop) || !second.await(blog, nil).Equal(forBlog) {
		t.Error("the replicas have different certificates")
	}
	if s.ca.AccountOf(forShop) != s.ca.AccountOf(forBlog) {
		t.Error("there are two accounts")
	}
	s.replica(t, t.TempDir()).wantAtOnce(shop, forShop)
	wantIssued(t, s.ca, 2)
}

func TestASiteOutlivesItsRedis(t *testing.T) {
	s, redis := siteOnRedis(t)
	dir := t.TempDir()
	g := s.replica(t, dir)
	g.answerFor(s.ca)
	leaf := g.await(shop, nil)
	redis.Kill()
	must(t, g.Reload(s.config(t)))
	g.wantAtOnce(shop, leaf)
	g.stop()

	g = s.replica(t, dir)
	g.wantAtOnce(shop, leaf)
	g.awaitError("redis is down")

	redis.Restart() // empty
	redis.Await("certificates/"+shop, "KEYS", "*")
	wait.Until(t, "the error has gone", func() bool { return !strings.Contains(g.certificates()[0].Error, "redis") })
	wantIssued(t, s.ca, 1)
}

func TestMovingToRedisOrdersNothing(t *testing.T) {
	s, redis := siteOnRedis(t)
	onDisk := s
	onDisk.storage = t.TempDir()
	g := onDisk.serve(t)
	leaf := g.await(shop, nil)
	must(t, g.Reload(s.config(t)))
	redis.Await("certificates/"+shop, "KEYS", "*")
	s.replica(t, t.TempDir()).wantAtOnce(shop, leaf)
	wantIssued(t, s.ca, 1)
}
