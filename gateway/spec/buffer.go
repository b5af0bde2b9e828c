package spec

// Buffer says which bodies of a route the gateway holds, so that a slow client keeps no
// server busy. With no field set, it holds both.
type Buffer struct {
	// Off holds neither.
	Off      bool
	Request  *bool `key:"request"`
	Response *bool `key:"response"`
}

// Buffers bound the bodies that all routes hold together.
type Buffers struct {
	Dir        string `key:"dir"`
	Memory     int64  `key:"memory"`
	BodyMemory int64  `key:"body_memory"`
	Disk       int64  `key:"disk" off:"none off"`
}
