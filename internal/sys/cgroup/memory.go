package cgroup

import (
	"fmt"
	"math"
	"path"
	"strconv"
)

// Unlimited is the memory that is free where there is no limit.
const Unlimited = math.MaxInt64

// Memory is in bytes.
type Memory struct {
	// Limit is the lowest. Zero means none.
	Limit int64
	// Free is what is left under the fullest limit, or Unlimited.
	Free int64
}

// memoryFiles are the names that one version of cgroups uses.
type memoryFiles struct {
	limits []string
	usage  string

	// Keys in memory.stat.
	coldCache      string
	inheritedLimit string // covers ancestors that are not mounted; v1 only
}

var (
	v1Files = memoryFiles{
		limits:         []string{"memory.limit_in_bytes"},
		usage:          "memory.usage_in_bytes",
		coldCache:      "total_inactive_file",
		inheritedLimit: "hierarchical_memory_limit",
	}
	v2Files = memoryFiles{
		// Past memory.high a process is not killed, but throttled to a crawl.
		limits:    []string{"memory.max", "memory.high"},
		usage:     "memory.current",
		coldCache: "inactive_file",
	}
)

// Memory returns the limits on the process's memory.
func (r *Reader) Memory() (Memory, error) {
	if err := r.locate(); err != nil {
		return Memory{}, err
	}
	memory, files := Memory{Free: Unlimited}, v2Files
	if r.memory.v1 {
		files = v1Files
	}
	for _, dir := range r.memory.dirs {
		limit, err := r.limitOf(dir, files)
		if err != nil {
			return Memory{}, err
		}
		if limit == Unlimited {
			continue
		}
		if memory.Limit == 0 || limit < memory.Limit {
			memory.Limit = limit
		}
		memory.Free = min(memory.Free, max(limit-r.usageOf(dir, files), 0))
	}
	return memory, nil
}

// v1 writes "no limit" as the largest multiple of the page size.
const leastUnlimited = 1 << 62

func (r *Reader) limitOf(dir string, files memoryFiles) (int64, error) {
	limit := int64(Unlimited)
	for _, name := range files.limits {
		file := path.Join(dir, name)
		text, err := r.text(file)
		if err != nil {
			return 0, err
		}
		if text == "" || text == "max" {
			continue
		}
		bytes, err := strconv.ParseUint(text, 10, 64)
		if err != nil || bytes == 0 {
			return 0, fmt.Errorf("/%s holds %.40q, which is not a limit in bytes", file, text)
		}
		if bytes < leastUnlimited {
			limit = min(limit, int64(bytes))
		}
	}
	if key := files.inheritedLimit; key != "" {
		if bytes, ok := r.Field(path.Join(dir, "memory.stat"), key); ok && bytes > 0 && bytes < leastUnlimited {
			limit = min(limit, bytes)
		}
	}
	return limit, nil
}

// usageOf leaves out the page cache that the kernel would drop first. It is zero
// where it cannot be read, which leaves the limit as the only bound.
func (r *Reader) usageOf(dir string, files memoryFiles) int64 {
	text, _ := r.text(path.Join(dir, files.usage))
	usage, _ := strconv.ParseInt(text, 10, 64)
	cache, _ := r.Field(path.Join(dir, "memory.stat"), files.coldCache)
	return usage - min(cache, usage)
}
