package socket

import (
	"sync/atomic"

	"example.com/plateau/internal/sys/openfiles"
)

var openCount atomic.Int64

// OpenCount returns how many Conns are open in this process, and the files of CountFiles.
func OpenCount() int { return int(openCount.Load()) }

// CountFiles notes that n files were opened for requests, or closed if n is negative.
// They take descriptors that connections cannot have.
func CountFiles(n int) { openCount.Add(int64(n)) }

// DescriptorLimit returns how many files this process may have open.
func DescriptorLimit() int { return openfiles.Limit() }
