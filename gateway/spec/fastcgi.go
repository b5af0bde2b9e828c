package spec

// FastCGI says which scripts the FastCGI servers of an upstream run. A route's is laid
// over its upstream's, key by key and param by param.
type FastCGI struct {
	// Root is the scripts' folder on the servers.
	Root string `key:"root" form:"short"`
	// LocalRoot is that folder on the gateway's machine, where scripts are then looked for.
	LocalRoot string `key:"local_root"`
	// Script is the front controller, or "none".
	Script string `key:"script"`
	// Scripts are the paths and patterns of the others that may run, or just "none".
	Scripts []string `key:"scripts" item:"script"`
	// Params have values with variables.
	Params []Pair `key:"params" form:"pairs"`
}
