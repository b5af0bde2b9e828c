package auth

import (
	"net/http"
	"slices"
	"strings"

	"example.com/plateau/internal/httpmsg"
)

// A Refusal is why a request is not admitted. Requests share it, and must not change it.
type Refusal struct {
	// Status is 400, 401, 403 or 503, unless the refusal is relayed.
	Status int
	// Fields go into the response.
	Fields httpmsg.Fields
	// Relayed says that Status, Fields and Body make the whole response, by an auth service's word.
	Relayed bool
	Body    []byte
	// Cookies are the service's Set-Cookie fields, which also go with an error page.
	Cookies []SetCookie
	// Failure is what kept an auth service from deciding, or nil. It is for the log, and never for the client.
	Failure error
	// ErrorStatus, unless it is zero, is sent for that failure in place of 503.
	ErrorStatus int

	reason reason
}

// Error is fit for the client, and needs no escaping in JSON or in a header.
func (r *Refusal) Error() string { return reasons[r.reason].detail }

// AboutPath reports whether the request's target is at fault, and not its credentials.
func (r *Refusal) AboutPath() bool { return r.reason == ambiguousPath }

// isMalformed reports whether no other method may admit the request either.
func (r *Refusal) isMalformed() bool { return r.Status == http.StatusBadRequest && !r.Relayed }

// asksToSignIn reports whether the request was refused only for having no credentials.
func (r *Refusal) asksToSignIn() bool {
	if r.Relayed {
		return r.Status == http.StatusUnauthorized || r.Status/100 == 3
	}
	return r.reason == missing || r.reason == missingPassword || r.reason == missingKey
}

// rank is highest for the refusal that tells a client most, when all of a route's methods refuse.
func (r *Refusal) rank() int {
	switch {
	case r.Status == http.StatusServiceUnavailable:
		return 5
	case r.Relayed && r.asksToSignIn():
		return 3
	case r.reason == missingPassword: // ahead of a service's 403, or a browser would never ask for one
		return 2
	case r.Relayed:
		return 1
	case r.asksToSignIn():
		return 0
	}
	return 4 // the request has credentials of this kind, and they are wrong
}

var challengeName = []byte("WWW-Authenticate")

func (r Refusal) withChallenge(challenge string) *Refusal {
	r.Fields = httpmsg.Fields{{Name: challengeName, Value: []byte(challenge)}}
	return &r
}

// withChallengesOf adds the other ways to sign in.
func (r Refusal) withChallengesOf(others []*Refusal) *Refusal {
	r.Fields = slices.Clone(r.Fields)
	for _, other := range others {
		for _, field := range other.Fields {
			isNew := !slices.ContainsFunc(r.Fields, func(f httpmsg.Field) bool { return string(f.Value) == string(field.Value) })
			if isNew && httpmsg.EqualFold(field.Name, challengeName) {
				r.Fields = append(r.Fields, field)
			}
		}
	}
	return &r
}

func (r Refusal) because(failure error) *Refusal {
	r.Failure = failure
	return &r
}

type reason uint8

// The reasons up to insufficient are in the order in which a JWT meets them.
const (
	missing reason = iota
	severalTokens
	crossSite
	malformed
	wrongIssuer
	wrongAudience
	wrongType
	boundToKey
	noExpiry
	expired
	notYetValid
	wrongAlgorithm
	unknownKey
	badSignature
	keysUnavailable
	wrongCookie
	unlisted
	revoked
	listsUnavailable
	insufficient

	lacksClaim
	missingPassword
	wrongPassword
	passwordsBusy
	missingKey
	wrongKey
	ambiguousPath
	serviceRefused
	serviceUnavailable
	reasonCount
)

var reasons = [reasonCount]struct {
	label  string
	status int
	detail string
}{
	missing:          {"missing", 401, "this route needs a bearer token"},
	severalTokens:    {"several_tokens", 400, "the request has more than one token"},
	crossSite:        {"cross_site", 403, "the cookie is not accepted from a page of another origin"},
	malformed:        {"malformed", 401, "the token is not a well-formed JWT"},
	wrongIssuer:      {"wrong_issuer", 401, "the token is from an issuer that this route does not accept"},
	wrongAudience:    {"wrong_audience", 401, "the token is meant for another audience"},
	wrongType:        {"wrong_type", 401, "the token is not of a type that grants access"},
	boundToKey:       {"bound_to_key", 401, "the token is bound to a key, so it is not a bearer token"},
	noExpiry:         {"no_expiry", 401, "the token has no expiry"},
	expired:          {"expired", 401, "the token has expired"},
	notYetValid:      {"not_yet_valid", 401, "the token is not valid yet"},
	wrongAlgorithm:   {"wrong_algorithm", 401, "the token is signed with an algorithm that is not accepted"},
	unknownKey:       {"unknown_key", 401, "the token is signed with an unknown key"},
	badSignature:     {"bad_signature", 401, "the signature of the token is wrong"},
	keysUnavailable:  {"keys_unavailable", 503, "the keys that verify tokens cannot be had"},
	wrongCookie:      {"wrong_cookie", 401, "the token is not accepted in this cookie"},
	unlisted:         {"not_allowed", 401, "the token is not on the allow-list"},
	revoked:          {"revoked", 401, "the token has been revoked"},
	listsUnavailable: {"lists_unavailable", 503, "whether the token has been revoked cannot be checked"},
	insufficient:     {"insufficient_scope", 403, "the token lacks a scope or a claim that this route requires"},

	lacksClaim:         {"lacks_claim", 403, "the client lacks a claim that this route requires"},
	missingPassword:    {"missing_password", 401, "this route needs a user name and a password"},
	wrongPassword:      {"wrong_password", 401, "the user name or the password is wrong"},
	passwordsBusy:      {"passwords_busy", 503, "too many passwords are waiting to be checked"},
	missingKey:         {"missing_key", 401, "this route needs an API key"},
	wrongKey:           {"wrong_key", 401, "the API key is not known"},
	ambiguousPath:      {"ambiguous_path", 400, "the auth service could read the URL in more than one way"},
	serviceRefused:     {"service_refused", 403, "the auth service has refused the request"},
	serviceUnavailable: {"service_unavailable", 503, "the auth service gave no decision"},
}

const bearerChallenge = `Bearer realm="plateau"`

// refusals holds one of each. Those of a JWT have their challenge by RFC 6750, section 3.
var refusals = func() (all [reasonCount]Refusal) {
	codes := map[int]string{
		http.StatusBadRequest:   "invalid_request",
		http.StatusUnauthorized: "invalid_token",
		http.StatusForbidden:    "insufficient_scope",
	}
	for why, r := range reasons {
		all[why] = Refusal{Status: r.status, reason: reason(why)}
		if code := codes[r.status]; code != "" && reason(why) <= insufficient {
			all[why] = *all[why].withChallenge(bearerChallenge + `, error="` + code + `", error_description="` + r.detail + `"`)
		}
	}
	all[missing] = *all[missing].withChallenge(bearerChallenge)
	all[crossSite].Fields = nil // no other token would help
	return all
}()

// unanswered is for a caller that stopped waiting. It says nothing of the request or the auth, so it is not counted.
var unanswered = &Refusal{Status: http.StatusServiceUnavailable, reason: serviceUnavailable}

func refuse(why reason) *Refusal { return &refusals[why] }

// refuseScope names the scopes to ask for, if a challenge can hold them.
func refuseScope(scopes []string) *Refusal {
	r, list := refuse(insufficient), strings.Join(scopes, " ")
	if list != "" && !strings.ContainsFunc(list, func(c rune) bool { return c < ' ' || c > '~' || c == '"' || c == '\\' }) {
		return r.withChallenge(string(r.Fields[0].Value) + `, scope="` + list + `"`)
	}
	return r
}
