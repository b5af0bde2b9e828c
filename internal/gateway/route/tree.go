package route

import (
	"slices"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/regex"
)

// A tree finds the endpoint for a host and a path.
type tree struct {
	hosts     children
	wildcards children // by suffix, such as ".example.com"
	stems     children // of names such as git.*, with their dot
	regexes   []regexHost
	anyHost   node
	// named means that some route has a host.
	named bool
}

type regexHost struct {
	text string
	expr *regex.Expr
	root *node
}

// A node stands for the segments that lead to it.
type node struct {
	literals      children
	wildcard      *node
	exact, prefix endpoint
	extras        *extras // nil in a simple table
}

func (t *tree) rootsFor(hosts []string) []*node {
	roots := make([]*node, 0, max(1, len(hosts)))
	for _, host := range orAny(hosts) {
		roots = append(roots, t.rootFor(host))
	}
	return roots
}

var anyHost = []string{""}

func orAny(hosts []string) []string {
	if len(hosts) == 0 {
		return anyHost
	}
	return hosts
}

// rootFor takes a route's host, or "" for any.
func (t *tree) rootFor(host string) *node {
	if host == "" {
		return &t.anyHost
	}
	t.named = true
	switch {
	case host[0] == '~':
		i := slices.IndexFunc(t.regexes, func(h regexHost) bool { return h.text == host })
		if i < 0 {
			expr, _ := regex.Parse(host[1:]) // the config is checked
			i, t.regexes = len(t.regexes), append(t.regexes, regexHost{host, expr.Lowered(), new(node)})
		}
		return t.regexes[i].root
	case host[0] == '*':
		return t.wildcards.ensure(host[1:])
	case strings.HasSuffix(host, ".*"):
		return t.stems.ensure(strings.TrimSuffix(host, "*"))
	}
	return t.hosts.ensure(host)
}

func (n *node) endpointFor(pattern config.Pattern) *endpoint {
	for _, segment := range pattern.Segments {
		if !segment.Wildcard {
			n = n.literals.ensure(segment.Literal)
			continue
		}
		if n.wildcard == nil {
			n.wildcard = &node{}
		}
		n = n.wildcard
	}
	if !pattern.IsSegments() {
		if n.extras == nil {
			n.extras = new(extras)
		}
		return n.extras.endpointFor(pattern)
	}
	if pattern.Prefix {
		return &n.prefix
	}
	return &n.exact
}

// find returns the best endpoint, and the number of bytes that its pattern leaves unmatched.
func (t *tree) find(host, path []byte) (e *endpoint, rest int) {
	if !t.named {
		return t.anyHost.find(path)
	}
	t.eachRoot(host, func(root *node) bool {
		e, rest = root.find(path)
		return e == nil
	})
	return e, rest
}

// eachRoot visits the roots that take a host, best first, until visit returns false.
func (t *tree) eachRoot(host []byte, visit func(*node) bool) {
	if !t.named {
		visit(&t.anyHost)
		return
	}
	// No configured name fills the buffer, so the end of a longer one can
	// match only the wildcards that the whole would.
	var buffer [256]byte
	name := attr.WithoutPort(host)
	for len(name) > 0 && name[len(name)-1] == '.' {
		name = name[:len(name)-1]
	}
	name = name[max(0, len(name)-len(buffer)):]
	for i, c := range name {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		buffer[i] = c
	}
	lower := buffer[:len(name)]

	if root := t.hosts.get(lower); root != nil && !visit(root) {
		return
	}
	for i := 1; i < len(lower) && !t.wildcards.empty(); i++ {
		if lower[i] != '.' {
			continue
		}
		if root := t.wildcards.get(lower[i:]); root != nil && !visit(root) {
			return
		}
	}
	if len(lower) == len(buffer) { // its start may be missing
		lower = nil
	}
	for i := len(lower) - 1; i > 0 && !t.stems.empty(); i-- {
		if lower[i-1] != '.' {
			continue
		}
		if root := t.stems.get(lower[:i]); root != nil && !visit(root) {
			return
		}
	}
	for _, h := range t.regexes {
		if lower != nil && h.expr.Match(lower) && !visit(h.root) {
			return
		}
	}
	visit(&t.anyHost)
}

// find returns the best endpoint beneath n for a path that is empty or starts
// with a slash, and the number of bytes that its pattern leaves unmatched.
func (n *node) find(path []byte) (e *endpoint, rest int) {
	if len(path) == 0 && n.exact.choices != nil {
		return &n.exact, 0
	}
	if len(path) > 0 && (!n.literals.empty() || n.wildcard != nil) {
		end, escaped := 1, false
		for ; end < len(path) && path[end] != '/'; end++ {
			escaped = escaped || path[end] == '%'
		}
		var child *node
		if escaped {
			child = n.escapedLiteral(path[1:end])
		} else {
			child = n.literals.get(path[1:end])
		}
		if child != nil {
			if e, rest = child.find(path[end:]); e != nil {
				return e, rest
			}
		}
		if n.wildcard != nil && end > 1 {
			if e, rest = n.wildcard.find(path[end:]); e != nil {
				return e, rest
			}
		}
	}
	if n.prefix.choices == nil {
		return nil, 0
	}
	return &n.prefix, len(path)
}

// escapedLiteral looks a segment up by its decoded text, as http.ServeMux does.
func (n *node) escapedLiteral(segment []byte) *node {
	var buffer [config.MaxSegment]byte
	length := 0
	for i := 0; i < len(segment); i++ {
		if length == len(buffer) {
			return nil
		}
		buffer[length] = segment[i]
		if c, ok := httpmsg.EscapeAt(segment, i); ok {
			buffer[length] = c
			i += 2
		}
		length++
	}
	return n.literals.get(buffer[:length])
}
