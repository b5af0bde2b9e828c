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
	c.add(name, n)
	return n
}

func (c *children) add(name string, n *node) {
	if len(c.few) < maxFew {
		c.few = append(c.few, child{shared(name), n})
		return
	}
	if c.many == nil {
		c.many = map[string]*node{}
	}
	c.many[name] = n
}

// without returns a copy that lacks some names, and shares the other nodes.
func (c *children) without(names map[string]bool) children {
	rest := children{many: make(map[string]*node, len(c.many))}
	for _, each := range c.few {
		if !names[each.name] {
			rest.add(each.name, each.node)
		}
	}
	for name, n := range c.many {
		if !names[name] {
			rest.add(name, n)
		}
	}
	if len(rest.many) == 0 {
		rest.many = nil
	}
	return rest
}

// shared makes the many repeats of a word, such as GET, point at the same bytes,
// which then stay in the cache.
func shared(word string) string { return unique.Make(word).Value() }
