//go:build !linux && !windows

package spool

import "os"

// createUnnamed returns a private file that vanishes with its descriptor.
func createUnnamed(dir string) (*os.File, error) { return createUnlinked(dir) }
