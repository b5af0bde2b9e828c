//go:build !linux

package files

import "os"

// Allocate takes room on the disk for a part of a file, so that a full disk shows now
// and not at a later write. Where the system cannot, it does nothing.
func Allocate(*os.File, int64, int64) error { return nil }
