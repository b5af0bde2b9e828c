package spec

// A Share is one part of a route's requests. It has an Upstream or a Respond.
type Share struct {
	Upstream string `key:"upstream" form:"short"`
	// Weight is 1 if nil. A share with weight 0 gets no requests.
	Weight  *int     `key:"weight"`
	Respond *Respond `key:"respond"`
	// These are laid over the route's edits, header by header.
	RequestHeaders  *HeaderEdits `key:"request_headers" off:"none off"`
	ResponseHeaders *HeaderEdits `key:"response_headers" off:"none off"`
}
