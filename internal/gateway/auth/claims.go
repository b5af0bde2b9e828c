package auth

import (
	"bytes"
	"slices"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
)

// claimSet is the Claims of every identity that this package makes.
type claimSet interface {
	attr.Claims
	meets(*requirement) bool
}

type requirement struct {
	config.Requirement
	// isScope says that a string holds several values, with spaces between.
	isScope bool
	refusal *Refusal
}

// scopeClaims are those that issuers fill as in RFC 6749, section 3.3. Splitting
// any other would let the group "not admin" pass for "admin".
var scopeClaims = []string{"scope", "scp", "scopes"}

// newRequirement gives its refusal a Bearer challenge only if the route takes JWTs.
func newRequirement(r config.Requirement, takesJWTs bool) requirement {
	required := requirement{r, slices.Contains(scopeClaims, r.Claim[len(r.Claim)-1]), refuse(insufficient)}
	if !takesJWTs {
		required.refusal = refuse(lacksClaim)
	} else if required.isScope {
		required.refusal = refuseScope(r.All)
	}
	return required
}

func (r *requirement) metBy(identity *attr.Identity) bool { return identity.Claims.(claimSet).meets(r) }

// holds reports whether a claim meets r, given a way to ask for each of its values.
func (r *requirement) holds(has func(wanted string) bool) bool {
	for _, wanted := range r.All {
		if !has(wanted) {
			return false
		}
	}
	return len(r.Any) == 0 || slices.ContainsFunc(r.Any, has)
}

func hasWord(text []byte, wanted string) bool {
	for len(text) > 0 {
		var word []byte
		if word, text, _ = bytes.Cut(text, []byte(" ")); string(word) == wanted {
			return true
		}
	}
	return false
}

// A textIdentity has claims in the form of headers: names match in any case, and commas
// separate the items of a list. Every method but the JWT's yields one.
type textIdentity struct {
	attr.Identity
	claims httpmsg.Fields
}

// newIdentity takes claims in which no name is repeated.
func newIdentity(a *config.Auth, subject []byte, claims httpmsg.Fields) *attr.Identity {
	id := &textIdentity{claims: claims}
	id.Identity = attr.Identity{Issuer: []byte(a.IssuerOf("")), Claims: id}
	if len(subject) > 0 {
		id.Subject = subject
	}
	for _, h := range a.ClaimHeaders {
		if value := id.Claim(h.Claim...); value != nil {
			id.Headers.Add([]byte(h.Name), value)
		}
	}
	return &id.Identity
}

// Claim implements attr.Claims.
func (id *textIdentity) Claim(path ...string) []byte {
	if len(path) != 1 {
		return nil
	}
	if path[0] == "sub" {
		return id.Subject
	}
	if value := id.claims.Get(path[0]); len(value) > 0 {
		return value
	}
	return nil
}

func (id *textIdentity) meets(r *requirement) bool {
	text := id.Claim(r.Claim...)
	return r.holds(func(wanted string) bool {
		// A name is no list, or a user called "x,admin" would pass for admin.
		if bytes.Equal(text, id.Subject) {
			return string(text) == wanted
		}
		for item := range httpmsg.Elements(text) {
			if string(item) == wanted || r.isScope && hasWord(item, wanted) {
				return true
			}
		}
		return false
	})
}

// A jointIdentity is what two methods have found out. Where both have something to say, the first counts.
type jointIdentity struct {
	attr.Identity
	first, second *attr.Identity
}

// join takes a first that may be nil.
func join(first, second *attr.Identity) *attr.Identity {
	if first == nil {
		return second
	}
	id := &jointIdentity{Identity: *first, first: first, second: second}
	if id.Claims, id.Headers = id, slices.Clone(first.Headers); first.Subject == nil {
		id.Subject, id.Issuer = second.Subject, second.Issuer
	}
	for _, field := range second.Headers {
		if first.Headers.Get(string(field.Name)) == nil {
			id.Headers = append(id.Headers, field)
		}
	}
	return &id.Identity
}

func (id *jointIdentity) holderOf(path []string) *attr.Identity {
	if id.first.Claim(path...) != nil {
		return id.first
	}
	return id.second
}

// Claim implements attr.Claims.
func (id *jointIdentity) Claim(path ...string) []byte { return id.holderOf(path).Claim(path...) }

func (id *jointIdentity) meets(r *requirement) bool { return r.metBy(id.holderOf(r.Claim)) }
