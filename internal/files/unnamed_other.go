//go:build !linux && !windows

package files

import "os"

// CreateUnnamed returns a private file that vanishes with its descriptor.
func CreateUnnamed(dir string) (*os.File, error) { return createUnlinked(dir) }
