package acme

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
)

var errLocked = errors.New("another gateway holds the lock")

// A storage holds what one authority has issued. Keys are paths with slashes.
type storage interface {
	// load returns fs.ErrNotExist for a key that has no value.
	load(key string) ([]byte, error)
	// save replaces a value in one step. After ttl, unless that is zero, it may be forgotten.
	save(key string, value []byte, ttl time.Duration) error
	remove(key string) error
	// lock returns errLocked in place of waiting. A lock does not outlast its process for long.
	lock(name string) (unlock func(), err error)
}

// authorityID keeps apart what different authorities have issued, such as a staging one.
func authorityID(directory string) string {
	u, _ := url.Parse(directory) // the config has checked it
	return fmt.Sprintf("%s-%.4x", strings.ReplaceAll(u.Hostname(), ":", "-"), sha256.Sum256([]byte(directory)))
}
