// Package cgroup reads the limits that Linux's control groups, of either version,
// put on a process. A limit may be that of its own group or of any ancestor.
package cgroup

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"strconv"
	"strings"
)

// A Reader follows one process. A file that does not exist means no limit, which
// is all there is to other systems. It is not safe for concurrent use.
type Reader struct {
	// Root holds proc and the cgroup file systems.
	Root fs.FS
	// Process is its folder in /proc. Empty means this process.
	Process string

	// The mount table can be long, so it is read only when the process has moved.
	membership  string
	memory, cpu group
}

func (r *Reader) locate() error {
	membership, err := r.text(path.Join("proc", cmp.Or(r.Process, "self"), "cgroup"))
	if err != nil || membership == r.membership {
		return err
	}
	// Linux names any process's group as the reader sees it, so the mounts are ours.
	mounts, err := r.text("proc/self/mountinfo")
	if err != nil {
		return err
	}
	r.membership, r.memory, r.cpu = membership, find("memory", membership, mounts), find("cpu", membership, mounts)
	return nil
}

// text returns a file's content, or nothing if there is no such file.
func (r *Reader) text(file string) (string, error) {
	content, err := fs.ReadFile(r.Root, file)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(content)), err
}

// Field returns the number after key, in a file with one key to a line.
func (r *Reader) Field(file, key string) (int64, bool) {
	text, _ := r.text(file)
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, key) {
			continue
		}
		if words := strings.Fields(line); len(words) > 1 && words[0] == key {
			n, err := strconv.ParseInt(words[1], 10, 64)
			return max(n, 0), err == nil && n >= 0
		}
	}
	return 0, false
}
