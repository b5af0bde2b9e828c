package spec

import "time"

// ForwardAuth asks a service about each request. A 2xx status admits the request, and
// a 3xx or 4xx response goes to the client. Each header of a 2xx response is a claim.
type ForwardAuth struct {
	// URL may have variables after its host. With Upstream, it is only a path and a query.
	URL      string        `key:"url" form:"short"`
	Upstream string        `key:"upstream"`
	TLS      *ClientTLS    `key:"tls"`
	Timeout  time.Duration `key:"timeout"`
	// Method and Host are those of the request to the service. Host may have variables.
	Method string `key:"method"`
	Host   string `key:"host"`
	// SendHeaders are the client's headers to send beside Cookie and Authorization.
	// With neither this nor Cache, all are sent.
	SendHeaders []string `key:"send_headers"`
	// SetHeaders are sent too, and may have variables. One that is empty is left out.
	SetHeaders []Pair `key:"set_headers" form:"pairs"`

	// CopyHeaders go from the service's response to the upstream, in place of the client's.
	CopyHeaders []string `key:"copy_headers"`
	// Subject is the header of the service's response that names the user.
	Subject string `key:"subject"`
	// CookieStatuses are those of the responses that carry the service's Set-Cookie to the
	// client, such as "success", or just "none". The default is all.
	CookieStatuses []string `key:"cookie_statuses"`
	// ErrorStatus is sent if the service fails, or answers other than 2xx, 401 or 403.
	// By default a failure is 503, and the other answers go to the client.
	ErrorStatus int `key:"error_status"`
	// SignIn is where a browser is sent in place of a 401. It may have variables, those of
	// the service's response too. If it has none, rd= and the request's URL are added.
	SignIn string         `key:"sign_in"`
	Cache  *DecisionCache `key:"cache" off:"false off no none"`
}

// A DecisionCache keeps what an auth service has decided.
type DecisionCache struct {
	TTL time.Duration `key:"ttl" form:"short unnamed"`
	// Refusals is how long a 401 or a 403 is kept. The default is not at all.
	Refusals time.Duration `key:"refusals"`
	// Ignore takes "method", "target" or "address" out of the key, and out of what is sent.
	Ignore []string `key:"ignore"`
}

// BasicAuth checks HTTP Basic credentials against an htpasswd file.
type BasicAuth struct {
	// File is read again when it changes. Htpasswd holds the content of one instead.
	File     string `key:"file" form:"short"`
	Htpasswd []byte
	Realm    string `key:"realm"`
}

// APIKeys admit the requests that have a known key.
type APIKeys struct {
	// File is read again when it changes. Content holds the content of one instead, or
	// List the keys, and may be empty.
	File    string `key:"file" form:"short"`
	Content []byte
	List    []APIKey
	// Header and Query name where a request has its key. With neither, that is X-API-Key.
	Header string `key:"header"`
	Query  string `key:"query"`
	// Pass leaves the key in the request that goes upstream.
	Pass bool `key:"pass"`
}

// An APIKey is one line of a key file.
type APIKey struct {
	// Name is the subject. Several keys may have the same.
	Name string
	// Key has 16 characters or more, or is "sha256:" and the key's hash in hexadecimal.
	Key    string
	Claims []Pair
}
