package auth

import (
	"context"
	"os"
	"time"

	"example.com/plateau/internal/files"
)

const pollInterval = 100 * time.Millisecond

// follow calls load whenever a file has changed, until ctx ends, and reports each
// new failure once. It lets a change settle first, but not for long: an editor empties
// a file before it writes, and that moment must not lift any revocation.
func follow(ctx context.Context, file string, load func() error, report func(error)) {
	watcher := files.Watcher{Paths: []string{file}, Settle: 4, RetryEvery: 50}
	watcher.Run(ctx, pollInterval, func() error {
		if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
			return nil // a pipe or a device, which the config has read to its end
		}
		return load()
	}, report)
}
