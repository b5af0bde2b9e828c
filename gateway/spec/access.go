package spec

import "time"

// An Auth is a named way of identifying clients. It has one of Forward, Basic and Keys,
// or else accepts JWTs.
type Auth struct {
	Name         string
	Forward      *ForwardAuth  `key:"forward"`
	Basic        *BasicAuth    `key:"basic"`
	Keys         *APIKeys      `key:"keys"`
	ClaimHeaders []ClaimHeader `key:"claim_headers" form:"pairs"`

	// The rest is for JWTs.

	// Issuer and Audience list the accepted values, or just "*".
	Issuer     []string      `key:"issuer"`
	Audience   []string      `key:"audience"`
	Typ        []string      `key:"typ"`
	Algorithms []string      `key:"algorithms"`
	Leeway     time.Duration `key:"leeway"`
	Cookie     string        `key:"cookie"`

	Secret     []string `key:"secret" form:"secret"`
	KeyFile    []string `key:"key_file"`
	SecretFile []string `key:"secret_file"`

	JWKSURL         string        `key:"jwks_url"`
	BearerTokenFile string        `key:"bearer_token_file"`
	Insecure        bool          `key:"insecure"`
	CA              []string      `key:"ca"`
	Refresh         time.Duration `key:"refresh"`
	MaxStale        time.Duration `key:"max_stale"`

	ListFile  string `key:"list_file"`
	Denylist  *bool  `key:"denylist"`
	FailOpen  *bool  `key:"fail_open"`
	Allowlist bool   `key:"allowlist"`
}

// A ClaimHeader sends a claim upstream in the header Name.
type ClaimHeader struct {
	Name string
	// Claim is a claim's name, or several that lead through nested objects.
	Claim []string
}

// A Requirement is a condition on one claim.
type Requirement struct {
	// Off, in a route's only Requirement, drops those of the defaults.
	Off   bool
	Claim []string `key:"claim"`
	All   []string `key:"all"`
	Any   []string `key:"any"`
}

// A Limit is a named rate limit.
type Limit struct {
	Name  string
	Rate  string `key:"rate" form:"short"`
	Burst int    `key:"burst"`
	// Algorithm is "token_bucket" or "sliding_window".
	Algorithm string `key:"algorithm"`
	// InFlight takes the place of Rate. It is the most requests that a client may have open at once.
	InFlight int `key:"in_flight"`
	// By is "all", "ip", "header:NAME", "claim:NAME" or text with variables.
	By string `key:"by"`
	// Store is "local" or "redis".
	Store  string `key:"store"`
	DryRun bool   `key:"dry_run"`
	// SkipEmpty exempts a request whose By has only empty variables. Otherwise it goes by its address.
	SkipEmpty bool `key:"skip_empty"`
	// Headers is "always" or "refusals".
	Headers string `key:"headers"`
	MaxKeys int    `key:"max_keys"`
	// Status is that of a refusal. The default is 429.
	Status int `key:"status"`
}

// CORS says which other sites' pages may call a route.
type CORS struct {
	// Off drops the CORS of the defaults.
	Off         bool
	Origins     []string      `key:"origins" form:"short"`
	Methods     []string      `key:"methods"`
	Headers     []string      `key:"headers"`
	Expose      []string      `key:"expose"`
	Credentials bool          `key:"credentials"`
	MaxAge      time.Duration `key:"max_age"`
	// ListAll answers a preflight with all of Methods, Headers and Expose, as Gateway API asks.
	ListAll bool `key:"list_all"`
	// AnyOriginWithCredentials lifts the ban on Credentials for every origin. Any site can
	// then act as a signed-in user, so a file cannot ask for it.
	AnyOriginWithCredentials bool
}
