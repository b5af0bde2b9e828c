package auth

import (
	"context"
	"os"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/files"
	"example.com/plateau/internal/sys/background"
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

// A followed is the index of a file of users or API keys, and follows its changes.
type followed[T any] struct {
	atomic.Pointer[T]
	fileState
}

// A fileState is what metrics and reloads need of a followed file.
type fileState struct {
	entries atomic.Int64
	failing atomic.Bool
	background.Task
}

// startFollowing begins with the content that the config has read. path is empty if that came from no file.
func startFollowing[F, T any](g *Generation, auth, path string, loaded F, read func(string) (F, error), index func(F) (*T, int)) *followed[T] {
	f, log := &followed[T]{}, g.registry.log.With("auth", auth)
	use := func(content F) {
		table, entries := index(content)
		f.Store(table)
		f.entries.Store(int64(entries))
	}
	use(loaded)
	if g.credentials[auth] = &f.fileState; path == "" {
		return f
	}
	f.Start(func(ctx context.Context) {
		follow(ctx, path, func() error {
			content, err := read(path)
			if wasFailing := f.failing.Swap(err != nil); err == nil {
				if use(content); wasFailing {
					log.Info("the auth's file is in force again", "file", path)
				}
			}
			return err
		}, func(err error) {
			log.Error("the auth's file cannot be used, so changes to it are not in force", "error", err)
		})
	})
	return f
}
