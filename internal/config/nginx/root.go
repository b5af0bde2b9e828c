package nginx

import (
	"errors"
	"slices"
	"strings"

	"example.com/plateau/internal/variable"
)

// documentRoot returns the root or the alias in effect.
func (im *importer) documentRoot(st state) (value, error) {
	d := st.scope.get("root", "alias")
	if d == nil {
		return literal(under(im.prefix, "html")), nil
	}
	root, err := im.expand(st.with("document_root", bound(nil, errors.New("the root depends on itself"))), d.Args[0])
	if d.Name == "root" && len(root) > 0 && last(root).Kind == variable.Literal {
		root = concat(root[:len(root)-1], literal(strings.TrimSuffix(last(root).Text, "/")))
	}
	if start(root) != "" {
		root = concat(literal(under(im.prefix, start(root))), root[1:])
	}
	return root, err
}

// aliased returns the location whose alias is in effect, or nil.
func (st state) aliased() *location {
	d := st.scope.get("root", "alias")
	if d == nil || d.Name == "root" {
		return nil
	}
	for _, e := range st.server.entries {
		if slices.Contains(e.own["alias"], d) {
			return e.location
		}
	}
	return nil
}

// pathUnderRoot returns what follows the document root in a file's name.
func (im *importer) pathUnderRoot(st state) (state, value) {
	switch l := st.aliased(); {
	case l == nil:
		return st, st.uri
	case l.kind != prefix:
		return st, nil
	default:
		own := st.location
		st.location = l
		st, rest := im.afterLocation(st)
		st.location = own
		return st, rest
	}
}

// fileName is $request_filename.
func (im *importer) fileName(st state) (value, error) {
	root, err := im.documentRoot(st)
	st.pathless = true // the state is not passed on, so it can gain no captures
	_, rest := im.pathUnderRoot(st)
	return concat(root, rest), err
}
