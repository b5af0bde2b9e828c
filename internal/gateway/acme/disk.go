package acme

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/files"
)

// A disk is a storage in a folder that only its owner can read.
type disk string

func newDisk(settings *config.ACME) disk {
	return disk(filepath.Join(settings.Dir, authorityID(settings.Directory)))
}

func (d disk) path(key string) string { return filepath.Join(string(d), filepath.FromSlash(key)) }

func (d disk) load(key string) ([]byte, error) { return os.ReadFile(d.path(key)) }

func (d disk) remove(key string) error { return os.Remove(d.path(key)) }

func (d disk) save(key string, value []byte, _ time.Duration) error {
	path := d.path(key)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := files.WriteAtomic(path, value, 0o600); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

func (d disk) lock(name string) (unlock func(), err error) {
	path := d.path("locks/" + name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file := flock.New(path)
	if locked, err := file.TryLock(); !locked {
		return nil, cmp.Or(err, errLocked)
	}
	return func() { file.Close() }, nil
}

// HostSecret returns random bytes that outlast the process and every certificate. If the
// disk cannot keep them they are new each time, which a caller must be able to bear.
func HostSecret(settings *config.ACME) []byte {
	const key = "secret"
	fresh := []byte(rand.Text())
	if settings.Dir == "" {
		return fresh
	}
	d := disk(settings.Dir)
	stored, err := d.load(key)
	if len(stored) >= len(fresh) {
		return stored
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		_ = d.save(key, fresh, 0) // saving a certificate will report the same failure
	}
	return fresh
}
