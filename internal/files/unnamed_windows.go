package files

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// CreateUnnamed returns a file that vanishes with its handle. Windows has none without a name.
func CreateUnnamed(dir string) (*os.File, error) {
	name := filepath.Join(dir, "plateau-"+rand.Text())
	return os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}
