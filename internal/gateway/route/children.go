package route

import "unique"

// children finds nodes by name. Most nodes have a few, and then a short list
// beats a map: nothing is hashed, and in a large table fewer reads miss the cache.
type children struct {
	few  []child
	many map[string]*node // those that came after few was full
}

type child struct {
	name string
	node *node
}

const maxFew = 4

func (c *children) empty() bool { return len(c.few) == 0 }

func (c *children) get(name []byte) *node {
	for _, each := range c.few {
		if each.name == string(name) {
			return each.node
		}
	}
	return c.many[string(name)]
}

// ensure returns the named node, adding it if it is new.
func (c *children) ensure(name string) *node {
	if n := c.get([]byte(name)); n != nil {
		return n
	}
	n := &node{}
	if len(c.few) < maxFew {
		c.few = append(c.few, child{shared(name), n})
		return n
	}
	if c.many == nil {
		c.many = map[string]*node{}
	}
	c.many[name] = n
	return n
}

// shared makes the many repeats of a word, such as GET, point at the same bytes,
// which then stay in the cache.
func shared(word string) string { return unique.Make(word).Value() }
