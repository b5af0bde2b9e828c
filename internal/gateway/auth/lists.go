package auth

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/sys/background"
	"example.com/plateau/internal/tokenlist"
)

// checkLists returns nil if the auth's lists admit t.
func (i *issuer) checkLists(caller Caller, t *verifiedToken, now time.Time) *Refusal {
	if i.file != nil {
		if refusal := refusalFor(i.file.content.Load().Judge(&t.question, now)); refusal != nil {
			return refusal
		}
	}
	if i.redis != nil {
		return i.redis.judge(caller, t, now)
	}
	return nil
}

// listHealth reports whether the allow-list has no entry, and whether the last
// attempt to read any list failed.
func (i *issuer) listHealth() (empty, failing bool) {
	if i.redis != nil {
		empty, failing = i.redis.empty.Load(), i.redis.failing()
	}
	if i.file != nil {
		empty, failing = !i.file.content.Load().AllowsAny(time.Now()), failing || i.file.failing.Load()
	}
	return empty, failing
}

func refusalFor(verdict tokenlist.Verdict) *Refusal {
	switch verdict {
	case tokenlist.Unlisted:
		return refuse(unlisted)
	case tokenlist.Revoked:
		return refuse(revoked)
	}
	return nil
}

// An emptyListAlert says in the log when an allow-list loses its last entry, which
// from outside looks like any other run of 401s.
type emptyListAlert struct {
	watched, empty atomic.Bool
}

// watch says whether any auth uses the allow-list.
func (e *emptyListAlert) watch(on bool) { e.watched.Store(on) }

func (e *emptyListAlert) note(empty bool, log *slog.Logger) {
	if !e.watched.Load() {
		e.empty.Store(false)
		return
	}
	switch was := e.empty.Swap(empty); {
	case empty && !was:
		log.Warn("the allow-list is empty, so every token that needs it is refused; if entries were lost, allow them again")
	case was && !empty:
		log.Info("the allow-list has entries again")
	}
}

// fileLists follow a file, and hold all of it in memory.
type fileLists struct {
	content atomic.Pointer[tokenlist.File]
	failing atomic.Bool
	emptyListAlert
	background.Task
}

func newFileLists(file *config.ListFile, log *slog.Logger) *fileLists {
	l, path := &fileLists{}, file.Path
	log = log.With("list_file", path)
	l.content.Store(file.Loaded)
	l.Start(func(ctx context.Context) {
		follow(ctx, path, func() error {
			content, err := tokenlist.ReadFile(path)
			if wasFailing := l.failing.Swap(err != nil); err == nil {
				l.content.Store(content)
				l.note(!content.AllowsAny(time.Now()), log)
				if wasFailing {
					log.Info("the list file is in force again")
				}
			}
			return err
		}, func(err error) {
			log.Error("the list file cannot be used, so changes to it are not in force", "error", err)
		})
	})
	return l
}
