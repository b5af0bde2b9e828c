package cgroup

import (
	"math"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const v2Mount = "30 23 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n"

const spacedV1Mount = "31 24 0:27 /pods /sys/fs/cgroup/mem\\040ory rw - cgroup cgroup rw,cpu,memory\n"

func FuzzFind(f *testing.F) {
	f.Add("0::/pods/a\n", v2Mount)
	f.Add("0::/../other\n", v2Mount)
	f.Add("0::/\n4:cpu,memory:/pods/a:b\n", v2Mount+spacedV1Mount)
	f.Fuzz(func(t *testing.T, membership, mountinfo string) {
		dirs := find("memory", membership, mountinfo).dirs
		for i := 1; i < len(dirs); i++ {
			if dirs[i] != path.Dir(dirs[i-1]) && dirs[i] != dirs[i-1] {
				t.Errorf("%q is not a folder and its ancestors", dirs)
			}
		}
		if slices.ContainsFunc(dirs, path.IsAbs) || len(dirs) > 2+strings.Count(membership, "/") {
			t.Errorf("%q leads to %q", membership, dirs)
		}
	})
}

// No file can make the free memory negative, or larger than the limit.
func FuzzFiles(f *testing.F) {
	f.Add("1073741824\n", "5000\n", "inactive_file 1000\n", "50000 100000\n")
	f.Add("max\n", "", "hierarchical_memory_limit 4096\ntotal_inactive_file 9\n", "")
	f.Add("1", "9223372036854775807", "inactive_file -1", "1 0")
	f.Fuzz(func(t *testing.T, limit, usage, stat, cpu string) {
		root := fstest.MapFS{"proc/self/mountinfo": {Data: []byte(v2Mount + spacedV1Mount)}}
		for dir, names := range map[string]memoryFiles{"sys/fs/cgroup/": v2Files, "sys/fs/cgroup/mem ory/": v1Files} {
			for name, content := range map[string]string{names.limits[0]: limit, names.usage: usage, "memory.stat": stat, "cpu.max": cpu, "cpu.stat": stat} {
				root[dir+name] = &fstest.MapFile{Data: []byte(content)}
			}
		}
		for _, membership := range []string{"0::/", "4:memory:/pods"} {
			root["proc/self/cgroup"] = &fstest.MapFile{Data: []byte(membership)}
			r := Reader{Root: root}
			if c, _ := r.CPU(); !(c.Cores >= 0) || math.IsInf(c.Cores, 0) || min(c.Periods, c.Throttled) < 0 {
				t.Errorf("in %s: %+v", membership, c)
			}
			m, err := r.Memory()
			if err == nil && (min(m.Limit, m.Free) < 0 || m.Limit > 0 && m.Free > m.Limit) {
				t.Errorf("in %s: %+v", membership, m)
			}
		}
	})
}
