package spec

import "time"

// A Route says which requests it takes and what happens to them. It needs a Path, and
// Files or one of Upstream, Split, Redirect, Respond and Reroute.
type Route struct {
	Name string `key:"name"`
	// Path has the syntax of http.ServeMux: one that ends in a slash is a prefix. So is
	// one that ends in "*", and one that starts with "~" is a regular expression.
	Path []string `key:"path"`
	// Listeners, Host and Methods match everything if they are just "*".
	Listeners []string `key:"listeners" item:"listener"`
	Host      []string `key:"host"`
	Methods   []string `key:"methods" item:"method"`
	// A request must meet one item of When, if there are any, and no item of Unless.
	When   []Conditions `key:"when" form:"maps"`
	Unless []Conditions `key:"unless" form:"maps"`
	// Of a host's routes that match, those with the lowest Order win.
	Order int `key:"order"`
	// Internal routes take only requests that the gateway routes again. A client gets 404.
	// One with a Name needs no Path.
	Internal bool `key:"internal"`

	Upstream string    `key:"upstream"`
	Redirect *Redirect `key:"redirect"`
	Respond  *Respond  `key:"respond"`
	Reroute  *Reroute  `key:"reroute"`
	// Files may stand alone, or come before one of those.
	Files *Files `key:"files"`

	// Split stands in for Upstream, and divides the requests by weight.
	Split []Share `key:"upstream" item:"share" form:"several pairs"`
	// Retries replace those of the upstream.
	Retries *Retries `key:"retries"`
	Mirror  []Mirror `key:"mirror" item:"mirror" off:"none off"`

	StripPrefix   *bool  `key:"strip_prefix"`
	ReplacePrefix string `key:"replace_prefix"`
	// DropEmptyQuery has those two leave out a "?" with nothing after it, as nginx does.
	DropEmptyQuery *bool `key:"drop_empty_query"`
	// Rewrite is the path and query to pass on, and may have variables.
	Rewrite string `key:"rewrite"`
	// RewriteLocation may have an item whose From is "default".
	RewriteLocation []Replacement   `key:"rewrite_location" off:"none off"`
	RewriteCookies  *CookieRewrites `key:"rewrite_cookies" off:"none off"`
	// AccelRedirect lets the upstream answer with another route, by X-Accel-Redirect.
	AccelRedirect *bool `key:"accel_redirect"`
	// UpstreamHost is "{client}", "{server}" or a host, which may have variables.
	UpstreamHost   string       `key:"upstream_host"`
	RequestHeaders *HeaderEdits `key:"request_headers" off:"none off" without:"expires for_status status"`
	FastCGI        *FastCGI     `key:"fastcgi"`

	// Auth and Limits are names from the Spec, or just "none".
	Auth    []string      `key:"auth"`
	Require []Requirement `key:"require" item:"requirement" off:"none off"`
	CORS    *CORS         `key:"cors" off:"none off"`
	Limits  []string      `key:"limits" item:"limit"`
	// AuthMode is "any", "all" or "optional". Clients in SkipAuth, which has addresses and
	// CIDR ranges, need no auth. A route that sets Auth inherits neither.
	AuthMode string   `key:"auth_mode"`
	SkipAuth []string `key:"skip_auth"`
	// Priority is "low", "normal" or "high".
	Priority string `key:"priority"`
	// ClientKey is "all", "ip", "header:NAME", "claim:NAME" or text with variables.
	ClientKey string `key:"client_key"`
	// Overload is "on" or "off".
	Overload string `key:"overload"`
	// Tracing is a share, or "off".
	Tracing      string     `key:"tracing"`
	ServerTiming *bool      `key:"server_timing"`
	Objective    *Objective `key:"objective" off:"none off"`
	// Allow and Deny are addresses and CIDR ranges, or just "all" and "none".
	Allow           []string     `key:"allow"`
	Deny            []string     `key:"deny"`
	MaxBody         int64        `key:"max_body" off:"none off"`
	ResponseHeaders *HeaderEdits `key:"response_headers" off:"none off" without:"status"`
	ErrorPages      []ErrorPage  `key:"error_pages" item:"error page" form:"named" off:"none off"`
	Timeouts        Timeouts     `key:"timeouts"`
	Buffer          *Buffer      `key:"buffer" on:"true on yes" off:"false off no none" example:"true, false, or keys like {request: true}"`

	// Upgrades, if false, passes on a request for a WebSocket or another protocol as a plain one.
	Upgrades *bool `key:"upgrades"`

	Compress *Compress `key:"compress" on:"true on yes" off:"false off no none" example:"true, false, or keys like {encodings: gzip}"`

	Cache *Cache `key:"cache" on:"true on yes" off:"false off no none" example:"true, false, or keys like {ttl: 5m}"`

	Canary *Canary `key:"canary" off:"none off"`
	// Exact confirms that the route's protection is meant for its one path, and not for those beneath it.
	Exact bool `key:"exact"`
}

// Timeouts bound a request. Each takes None.
type Timeouts struct {
	Total     time.Duration `key:"total"`
	Attempt   time.Duration `key:"attempt"`
	FirstByte time.Duration `key:"first_byte"`
	Idle      time.Duration `key:"idle"`
	Tunnel    time.Duration `key:"tunnel"`
}

// An Objective is the latency and the share of errors that a route should keep to.
type Objective struct {
	// Off drops the objective of the defaults.
	Off    bool
	P50    time.Duration `key:"p50"`
	P90    time.Duration `key:"p90"`
	P95    time.Duration `key:"p95"`
	P99    time.Duration `key:"p99"`
	P999   time.Duration `key:"p999"`
	Errors string        `key:"errors"`
}

// A Canary sends a growing share of a route's requests to another upstream.
type Canary struct {
	Tolerance Tolerance     `key:"tolerance"`
	Release   string        `key:"release"`
	Steps     []string      `key:"steps" item:"step"`
	Hold      time.Duration `key:"hold"`
	Warmup    time.Duration `key:"warmup"`
	// Sticky is "claim:NAME", "header:NAME" or "cookie:NAME".
	Sticky      string        `key:"sticky"`
	Internal    *HeaderMatch  `key:"internal"`
	StateDir    string        `key:"state_dir"`
	MinRequests int           `key:"min_requests"`
	MaxErrors   string        `key:"max_errors"`
	MaxP99      time.Duration `key:"max_p99"`
	Upstream    string        `key:"upstream" form:"short"`
}

// Tolerance is how much worse than the stable side a canary may be, in shares.
type Tolerance struct {
	Errors  string `key:"errors"`
	Latency string `key:"latency"`
}

// A HeaderMatch selects the requests whose Header has this Value.
type HeaderMatch struct {
	Header string `key:"header"`
	Value  string `key:"value"`
}
