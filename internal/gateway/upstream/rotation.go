package upstream

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/plateau/internal/sys/mono"
)

// A server is taken out of rotation by a name: its address, or the host that the
// config gives, which stands for all its addresses. The name is remembered, so it
// holds through reloads and changes in DNS.

func (s *Server) hasName(name string) bool { return name == s.Name || name == string(s.Authority) }

// TakeOut sends no more requests to a server. Those under way finish.
func (u *Upstream) TakeOut(name string) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	found, othersLeft := false, false
	for _, s := range u.servers {
		found = found || s.hasName(name)
		othersLeft = othersLeft || (!s.hasName(name) && !s.takenOut.Load())
	}
	if !found {
		return u.noSuchServer(name)
	}
	if !othersLeft {
		return fmt.Errorf("%s is the last server of %s in rotation; put another back first", name, u.Name)
	}
	u.takeOut(name)
	return nil
}

// KeepOut is TakeOut for a decision that another process has made and checked.
func (u *Upstream) KeepOut(name string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.takeOut(name)
}

func (u *Upstream) takeOut(name string) {
	if !slices.Contains(u.takenOut, name) {
		u.takenOut = append(u.takenOut, name)
	}
	for _, s := range u.servers {
		u.updateRotation(s)
	}
	u.log.Warn("server taken out of rotation", "server", name)
}

// PutBack undoes TakeOut. The server gets its share by a slow start.
func (u *Upstream) PutBack(name string) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	found := slices.Contains(u.takenOut, name)
	u.takenOut = slices.DeleteFunc(u.takenOut, func(out string) bool { return out == name })
	for _, s := range u.servers {
		if s.hasName(name) {
			found, u.takenOut = true, slices.DeleteFunc(u.takenOut, s.hasName)
		}
	}
	if !found {
		return u.noSuchServer(name)
	}
	for _, s := range u.servers {
		u.updateRotation(s)
	}
	u.log.Info("server put back in rotation", "server", name)
	return nil
}

// TakenOut returns the names that were taken out.
func (u *Upstream) TakenOut() []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.takenOut)
}

// updateRotation needs the Upstream's lock.
func (u *Upstream) updateRotation(s *Server) {
	out := slices.ContainsFunc(u.takenOut, s.hasName)
	if !out && s.takenOut.Load() {
		s.backAt.Store(max(int64(mono.Now()), s.backAt.Load()))
	}
	s.takenOut.Store(out)
}

func (u *Upstream) noSuchServer(name string) error {
	known := map[string]bool{}
	for _, s := range u.servers {
		known[s.Name] = true
	}
	return fmt.Errorf("%s has no server %q; it has: %s", u.Name, name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
}
