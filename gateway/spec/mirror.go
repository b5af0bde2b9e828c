package spec

import "time"

// A Mirror sends copies of a route's requests to an upstream, and discards the responses.
type Mirror struct {
	// Off, in a route's only Mirror, drops those of the defaults.
	Off      bool
	Upstream string `key:"upstream" form:"short"`
	// Share is a percentage such as "2.5%", or a fraction such as "1/3". Empty means all.
	Share string `key:"share"`
	// Body, if false, has the copies go without one.
	Body *bool `key:"body"`
	// MaxBody is the largest body of a request that is copied.
	MaxBody int64 `key:"max_body"`
	// Credentials keeps Authorization, Cookie and headers like them in the copies.
	Credentials bool          `key:"credentials"`
	Timeout     time.Duration `key:"timeout"`
	// Rewrite and UpstreamHost replace the route's. RequestHeaders are laid over the route's.
	Rewrite        string       `key:"rewrite"`
	UpstreamHost   string       `key:"upstream_host"`
	RequestHeaders *HeaderEdits `key:"request_headers" off:"none off" without:"expires for_status status"`
}
