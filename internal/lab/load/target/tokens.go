package target

import (
	"os"
	"sync/atomic"

	"example.com/plateau/internal/files"
	"example.com/plateau/internal/files/textfile"
)

// Tokens is a file of credentials, one a line, that are used in turn.
type Tokens struct {
	path    string
	list    atomic.Pointer[[]string]
	watcher files.Watcher
}

// ReadTokens reads a file of tokens. Errors never quote one.
func ReadTokens(path string) (*Tokens, error) {
	t := &Tokens{path: path, watcher: files.Watcher{Paths: []string{path}, Settle: files.UntilSettled}}
	t.watcher.MarkLoaded()
	return t, t.load()
}

// At returns the token of the n'th request. It is safe for concurrent use.
func (t *Tokens) At(n int64) string {
	list := *t.list.Load()
	return list[n%int64(len(list))]
}

// Refresh reads the file again if it has changed and then stayed the same for
// two calls, so that one half written is not taken. After an error, which is
// reported once, the old tokens stay in use. Calls must not overlap.
func (t *Tokens) Refresh() error {
	return t.watcher.Poll(func() error {
		if info, err := os.Stat(t.path); err != nil || !info.Mode().IsRegular() {
			return nil // it is being replaced, or is a pipe that was read to its end
		}
		return t.load()
	})
}

func (t *Tokens) load() error {
	text, err := textfile.Read(t.path, maxFileSize)
	if err != nil {
		return err
	}
	list, err := parseTokens(t.path, string(text))
	if err != nil {
		return err
	}
	t.list.Store(&list)
	return nil
}
