package translate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/api"
	"example.com/plateau/kubernetes/internal/objects"
)

// A policyAuth is the auth of a RoutePolicy.
type policyAuth struct {
	spec.Auth
	require []spec.Requirement
	// service is nil unless the auth is Forward.
	service *backend
}

func (t *translation) auth(policy objects.Key, name string, from *api.Auth) (_ *policyAuth, mistake string) {
	a := &policyAuth{Auth: spec.Auth{Name: name}}
	var s spec.Spec
	switch {
	case from.JWT != nil:
		mistake = t.readJWT(&a.Auth, policy.Namespace, from.JWT)
	case from.Basic != nil:
		a.Basic = &spec.BasicAuth{Realm: from.Basic.Realm}
		a.Basic.Htpasswd, mistake = t.secretEntry(policy.Namespace, from.Basic.SecretName, api.HtpasswdEntry)
	case from.APIKeys != nil:
		a.Keys = &spec.APIKeys{Header: from.APIKeys.Header}
		a.Keys.Content, mistake = t.secretEntry(policy.Namespace, from.APIKeys.SecretName, api.APIKeysEntry)
	case from.Forward != nil:
		a.service = t.backendRef(policy, from.Forward.BackendRef, backendOptions{})
		s.Upstreams, mistake = []spec.Upstream{a.service.upstream}, a.readForward(from.Forward)
	default:
		mistake = "it needs one of jwt, basic, apiKeys and forward"
	}
	if mistake != "" {
		return nil, mistake
	}
	for _, header := range slices.Sorted(maps.Keys(from.ClaimHeaders)) {
		a.ClaimHeaders = append(a.ClaimHeaders, spec.ClaimHeader{Name: header, Claim: []string{from.ClaimHeaders[header]}})
	}
	for _, r := range from.Require {
		a.require = append(a.require, spec.Requirement{Claim: []string{r.Claim}, All: nilIfEmpty(r.All), Any: nilIfEmpty(r.Any)})
	}
	s.Auth = []spec.Auth{a.Auth}
	s.Routes = []spec.Route{{Path: []string{"/"}, Respond: &spec.Respond{}, Auth: []string{name}, Require: a.require}}
	return a, mistakeIn(s)
}

func (t *translation) readJWT(a *spec.Auth, namespace string, from *api.JWT) (mistake string) {
	a.Audience, a.JWKSURL, a.Cookie = nilIfEmpty(from.Audiences), from.JWKSURL, from.Cookie
	if from.Issuer != "" {
		a.Issuer = []string{from.Issuer}
	}
	if from.SecretName == "" {
		return ""
	}
	secret, mistake := t.secretEntry(namespace, from.SecretName, api.JWTSecretEntry)
	a.Secret = []string{strings.TrimRight(string(secret), "\r\n")}
	return mistake
}

func (a *policyAuth) readForward(from *api.Forward) (mistake string) {
	if a.service.problem != nil {
		return a.service.problem.message
	}
	a.Forward = &spec.ForwardAuth{
		Upstream: a.service.upstream.Name, URL: cmp.Or(from.Path, "/"), CopyHeaders: nilIfEmpty(from.CopyHeaders), SignIn: from.SignIn,
	}
	ttl, err := duration(from.Cache)
	if err != nil {
		return fmt.Sprint("cache: ", err)
	}
	if ttl > 0 {
		a.Forward.Cache = &spec.DecisionCache{TTL: ttl}
	}
	return ""
}

func (b *builder) usePolicyAuth(r *spec.Route, a *policyAuth) *problem {
	if a.service != nil {
		if _, p := b.useBackend(a.service); p != nil {
			return problemf(gwv1.RouteReasonUnsupportedValue, "%s", p.message)
		}
	}
	b.useAuth(r, a.Auth)
	r.Require = append(slices.Clip(r.Require), a.require...)
	return nil
}
