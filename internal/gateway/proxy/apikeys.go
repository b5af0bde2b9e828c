package proxy

import (
	"bytes"
	"slices"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
)

// keyParameters returns the query parameters in which auths find API keys. Those of
// an auth that passes its keys on count only if passed is set.
func keyParameters(auths []*config.Auth, passed bool) (names []string) {
	for _, a := range auths {
		if k := a.Keys; k != nil && k.Query != "" && (passed || !k.Pass) && !slices.Contains(names, k.Query) {
			names = append(names, k.Query)
		}
	}
	return names
}

// takeQueryKeys leaves the keys in the query to authentication alone.
func (x *exchange) takeQueryKeys() {
	if x.keyQuery == nil { // or else a reroute has come before
		_, x.keyQuery, _ = bytes.Cut(x.originalTarget(), []byte("?"))
	}
	x.hideKeys(x.route.hiddenParameters)
}

// hideKeys takes API keys out of the request's targets, so that no later stage can pass one on.
func (x *exchange) hideKeys(parameters []string) {
	x.in.Target, x.sentTarget = x.withoutParameters(x.in.Target, parameters), x.withoutParameters(x.sentTarget, parameters)
}

func (x *exchange) withoutParameters(target []byte, names []string) []byte {
	if bytes.IndexByte(target, '?') < 0 {
		return target
	}
	return x.keep(attr.AppendWithoutParameters(x.scratch, target, names))
}
