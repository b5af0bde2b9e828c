package spec

// Compress has a route's responses compressed. It is laid over that of the defaults, field by field.
type Compress struct {
	// Off drops the compression of the defaults.
	Off bool
	// Types are media types. Each may have one "*", as in "text/*" and "*+json".
	Types   []string `key:"types" item:"type"`
	MinSize int64    `key:"min_size"`
	// Level is from 1, the fastest, to 9.
	Level int `key:"level"`
	// Encodings are "zstd" and "gzip", the preferred one first.
	Encodings []string `key:"encodings" item:"encoding"`
	// CrossSite also compresses personal responses to requests that other sites cause.
	CrossSite *bool `key:"cross_site"`
}
