package spec

import "time"

// An Upstream is a named set of servers that do the same job.
type Upstream struct {
	Name     string
	Timeouts UpstreamTimeouts `key:"timeouts"`
	// With no Servers, requests get status 503.
	Servers         []Server      `key:"servers" item:"server" form:"short"`
	TLS             *ClientTLS    `key:"tls"`
	HTTP2           *bool         `key:"http2"`
	Retries         *Retries      `key:"retries"`
	ProbeAfter      time.Duration `key:"probe_after"`
	WarmConnections int           `key:"warm_connections"`
	FastCGI         *FastCGI      `key:"fastcgi"`
	Overload        Overload      `key:"overload"`
	HealthCheck     *HealthCheck  `key:"health_check" off:"false off none"`
	Ejection        Ejection      `key:"ejection" on:"true on yes" off:"false off no none"`
	Breaker         *Breaker      `key:"breaker" on:"true on yes" off:"false off no none"`
	RetryBudget     string        `key:"retry_budget"`
	SlowStart       time.Duration `key:"slow_start"`
	Balance         Balance       `key:"balance"`
	// Discovered says that Servers are instances of one service which come and go, such as its pods.
	// A change of them then applies to requests under way too, and keeps the cached responses.
	// One that takes no connection uses up no retry.
	Discovered bool
}

// Balance is how a request's server is chosen: by Cookie if the request has it, else by
// Hash if that is not empty, else by Method.
type Balance struct {
	// Method is "least_loaded" or "round_robin".
	Method string `key:"method" form:"short unnamed"`
	// Hash is text with variables, such as "{header.X-Tenant}".
	Hash string `key:"hash"`
	// MaxLoad is a share above 100%, or "off".
	MaxLoad string          `key:"max_load"`
	Cookie  *AffinityCookie `key:"cookie"`
}

// An AffinityCookie is set by the gateway, and keeps a client on its server.
type AffinityCookie struct {
	Name   string        `key:"name" form:"short unnamed"`
	MaxAge time.Duration `key:"max_age"`
	Path   string        `key:"path"`
	Domain string        `key:"domain"`
	// SameSite is "lax", "strict" or "none".
	SameSite string `key:"same_site"`
	Secure   *bool  `key:"secure"`
	HTTPOnly *bool  `key:"http_only"`
	Secret   string `key:"secret" form:"secret"`
}

// Retries say which requests are sent again.
type Retries struct {
	// Count is the most further attempts that one request may get.
	Count     *int          `key:"count" form:"short unnamed"`
	Statuses  []int         `key:"statuses" form:"statuses"`
	Backoff   time.Duration `key:"backoff"`
	OnTimeout bool          `key:"on_timeout"`
	AnyMethod bool          `key:"any_method"`
}

// A Server is one entry of an upstream. A name stands for all its addresses.
type Server struct {
	// URL starts with http://, https://, h2c://, fastcgi://, unix:, h2c+unix: or fastcgi+unix:, and has no path.
	// kubernetes://service.namespace:port stands for the pods of a Service.
	URL    string `key:"url" form:"short"`
	Weight int    `key:"weight"`
	// Backup gets requests only while no other server can take them.
	Backup bool `key:"backup"`
}

// Kubernetes is where kubernetes:// servers are looked up. The zero value is the cluster of
// the variable KUBECONFIG, or else the one in which the gateway runs.
type Kubernetes struct {
	// Kubeconfig names kubectl's file, and stands in for APIServer, TokenFile and CA.
	Kubeconfig string `key:"kubeconfig"`
	Context    string `key:"context"`

	APIServer string `key:"api_server" form:"short"`
	TokenFile string `key:"token_file"`
	// CA names the file of the authorities that verify the API server.
	CA string `key:"ca"`
}

// UpstreamTimeouts bound the connections to servers.
type UpstreamTimeouts struct {
	Connect time.Duration `key:"connect"`
	Idle    time.Duration `key:"idle"`
}

// ClientTLS is the client's side of TLS.
type ClientTLS struct {
	// CA names files of the authorities that verify servers, and CAPEM holds further
	// ones. With neither, the system's are used.
	CA         []string `key:"ca"`
	CAPEM      []byte
	ServerName string `key:"server_name"`
	Insecure   bool   `key:"insecure"`
	// SubjectAltNames are DNS names, IP addresses and URIs, of which a server's certificate must
	// have one. With any, ServerName is only sent.
	SubjectAltNames []string `key:"subject_alt_names"`
	// Certificate is shown to servers that ask for one.
	Certificate
}

// Overload bounds the adaptive concurrency limit of an upstream.
type Overload struct {
	// Mode is "enforce", "observe" or "off".
	Mode     string        `key:"mode" form:"short"`
	MinLimit int           `key:"min_limit"`
	MaxLimit int           `key:"max_limit"`
	MaxWait  time.Duration `key:"max_wait"`
}

// A HealthCheck requests Path from each server at an interval.
type HealthCheck struct {
	Path     string        `key:"path" form:"short"`
	Host     string        `key:"host"`
	Interval time.Duration `key:"interval"`
	Timeout  time.Duration `key:"timeout"`
	Fall     int           `key:"fall"`
	Rise     int           `key:"rise"`
	Statuses []int         `key:"statuses" form:"statuses"`
}

// Ejection takes out a server that fails requests which the others serve.
type Ejection struct {
	Off      bool
	Failures int           `key:"failures"`
	Time     time.Duration `key:"time"`
	MaxTime  time.Duration `key:"max_time"`
	MaxShare string        `key:"max_share"`
	Statuses []int         `key:"statuses" form:"statuses"`
}

// A Breaker stops requests to an upstream that fails most of them.
type Breaker struct {
	FailureShare string        `key:"failure_share"`
	MinRequests  int           `key:"min_requests"`
	Window       time.Duration `key:"window"`
	OpenFor      time.Duration `key:"open_for"`
	Trials       int           `key:"trials"`
	Statuses     []int         `key:"statuses" form:"statuses"`
}
