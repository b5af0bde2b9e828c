package spec

// A Variable is a lookup table. Text elsewhere reads its result as {var.NAME}.
type Variable struct {
	Name string
	// From is the text to look up, such as "{query.v}".
	From string `key:"from"`
	// Map has the results. A key that starts with "~" is a regular expression, and its
	// result may use {match.NAME}. Those are tried in order, after the exact keys and those
	// that are CIDR ranges.
	Map        []Pair `key:"map" form:"pairs"`
	Default    string `key:"default"`
	IgnoreCase bool   `key:"ignore_case"`
}

// A Redirect sends the client to a path or a URL.
type Redirect struct {
	To     string `key:"to" form:"short"`
	Status int    `key:"status"`
	// ReplacePrefix makes the path by replacing what the route matched. To then has no
	// path, and may be empty.
	ReplacePrefix string `key:"replace_prefix"`
	// KeepPath, if false, keeps the rest of the path from following a To that ends in a slash.
	KeepPath *bool `key:"keep_path"`
}

// A Reroute hands a request to another route. It has either To or Route.
type Reroute struct {
	// To is the path and query to route by, and may have variables.
	To string `key:"to" form:"short unnamed"`
	// Route names an internal route that has no Path. It gets the target as it is.
	Route string `key:"route"`
}

// Respond is a fixed response.
type Respond struct {
	Body        string `key:"body"`
	Status      int    `key:"status"`
	ContentType string `key:"content_type"`
	// Close sends nothing, and ends the connection or the stream.
	Close bool `key:"close"`
}

// HeaderEdits are laid over those of the defaults, header by header.
type HeaderEdits struct {
	// Off drops the edits of the defaults.
	Off    bool
	Set    []Pair         `key:"set" form:"pairs"`
	Add    []HeaderValues `key:"add" form:"pairs"`
	Remove []string       `key:"remove" form:"empty"`

	// The rest is only for responses.

	// Expires is a duration such as "7d", or "now" or "off", or variables that give one of those.
	Expires string `key:"expires"`
	// ForStatus are further edits, each with a Status.
	ForStatus []HeaderEdits `key:"for_status" item:"for_status item"`
	// Status has items such as "404", "4xx", "500-504" and "success".
	Status []string `key:"status"`
}

// HeaderValues are the lines of one header.
type HeaderValues struct {
	Name   string
	Values []string
}

// A Replacement changes a value that starts with From, or matches it if From starts with "~".
type Replacement struct {
	// Off, in the only item of a list, drops the list of the defaults.
	Off  bool
	From string `key:"from" form:"short"`
	To   string `key:"to"`
}

// CookieRewrites change the attributes of the cookies that an upstream sets.
type CookieRewrites struct {
	// Off drops those of the defaults.
	Off    bool
	Domain []Pair `key:"domain" form:"pairs"`
	Path   []Pair `key:"path" form:"pairs"`
	// Flags are by a cookie's name, "*" or "~REGEX". The first that matches applies.
	Flags []CookieFlags `key:"flags" form:"pairs"`
}

// CookieFlags are such as "secure", "nohttponly" and "samesite=lax".
type CookieFlags struct {
	Name  string
	Flags []string
}

// An ErrorPage is sent in place of an error. It has one of Path, Route, File, Body and Redirect.
type ErrorPage struct {
	// For has statuses, such as "404" or "500, 502-504".
	For string
	// Path is routed as a GET. Route names an internal route that has no Path.
	Path  string `key:"path" form:"short unnamed"`
	Route string `key:"route"`
	// File is read as the config loads. Like Body, it may have variables.
	File        string    `key:"file"`
	Body        string    `key:"body"`
	ContentType string    `key:"content_type"`
	Redirect    *Redirect `key:"redirect" without:"replace_prefix keep_path"`
	// Status is a number, or "page" for the one that Path or Route gives. The default is the error's.
	Status string `key:"status"`
	// Intercept also replaces the upstream's responses.
	Intercept bool `key:"intercept"`
	// Off leaves the statuses without a page. With no For, it only drops the pages of the defaults.
	Off bool
}

// AccessLog writes a line for each request.
type AccessLog struct {
	// To is "stdout" or a file.
	To string `key:"to" form:"short unnamed"`
	// Fields are further keys of each line, and may have variables.
	Fields []Pair `key:"fields" form:"pairs"`
}
