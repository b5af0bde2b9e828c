package certs

import (
	"crypto/sha256"
	"crypto/tls"
	"runtime"
	"sync"
	"weak"
)

// parsed has a weak pointer to each pair that is in use, by the hashes of its PEM. Checking an
// RSA key is slow, and a program with many pairs passes them all again with every change.
var parsed sync.Map

// ParsePair is LoadPair for PEM in memory. If key is nil, chain holds the key too.
// The result may be shared, so it must not be changed.
func ParsePair(chain, key []byte) (*tls.Certificate, error) {
	var id [2][sha256.Size]byte
	if id[0] = sha256.Sum256(chain); key != nil {
		id[1] = sha256.Sum256(key)
	}
	if known, ok := parsed.Load(id); ok {
		if cert := known.(weak.Pointer[tls.Certificate]).Value(); cert != nil {
			return cert, nil
		}
	}
	cert, err := parsePair(chain, key)
	if err != nil {
		return nil, err
	}
	pointer := weak.Make(cert)
	parsed.Store(id, pointer)
	runtime.AddCleanup(cert, func(id [2][sha256.Size]byte) { parsed.CompareAndDelete(id, pointer) }, id)
	return cert, nil
}
