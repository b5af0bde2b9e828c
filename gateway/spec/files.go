package spec

// Files serves a folder, or one file. Beside another action, that takes what is not found.
type Files struct {
	Root string `key:"root" form:"short"`
	// Index names the files that stand for a folder, or is just "none".
	Index []string `key:"index"`
	// MissingIndex is for a folder that has none: "skip", the default, "forbid" to answer 403,
	// or a path to reroute to.
	MissingIndex string `key:"missing_index"`
	// OtherMethods is "skip", the default, or "refuse" to answer 405 only for what exists.
	OtherMethods string `key:"other_methods"`
	// RerouteIndex routes a request for a folder again, if another route takes its index's path.
	RerouteIndex bool `key:"reroute_index"`
	// Fallback is the path of the page that a single-page app shows for what is not found.
	Fallback string `key:"fallback"`
	// Try has the paths to look for in turn, with variables. One that ends in a slash is a folder.
	Try []string `key:"try"`
	// Links are folders outside Root that symbolic links may lead to.
	Links []string `key:"links"`
	// TypeTable is a mime.types file to use in place of the built-in table, or "none".
	TypeTable string `key:"type_table"`
	// Types maps extensions to media types, over that table.
	Types       []Pair `key:"types" form:"pairs"`
	DefaultType string `key:"default_type"`
	// TypeByPath goes by the extension in the request's path, and not by the file's.
	TypeByPath bool `key:"type_by_path"`
	// Precompressed has "br", "zstd" and "gzip" in the order preferred, or is just "none".
	Precompressed []string `key:"precompressed"`
	// Scripts are the extensions of files that are never served, or just "none".
	Scripts []string `key:"scripts"`
}
