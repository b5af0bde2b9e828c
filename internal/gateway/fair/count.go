package fair

import "sync"

// A Count is how many of something each client holds. It forgets a client that
// holds none, so it is never larger than what is held. The zero value is ready.
type Count[Client comparable] struct {
	mu   sync.Mutex
	held map[Client]int
}

// Add counts one more for client, unless it has limit already.
func (c *Count[Client]) Add(client Client, limit int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held[client] >= limit {
		return false
	}
	if c.held == nil {
		c.held = map[Client]int{}
	}
	c.held[client]++
	return true
}

// Remove undoes an Add that succeeded.
func (c *Count[Client]) Remove(client Client) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held[client]--; c.held[client] == 0 {
		delete(c.held, client)
	}
}

// Clients returns how many clients hold anything.
func (c *Count[Client]) Clients() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.held)
}
