package spool

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// createUnnamed returns a file that vanishes with its handle. Windows has none without a name.
func createUnnamed(dir string) (*os.File, error) {
	name := filepath.Join(dir, "plateau-body-"+rand.Text())
	return os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}
