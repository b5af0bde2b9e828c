package memlimit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	mib = 1 << 20
	gib = 1 << 30

	v2Mount     = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
	v1Unlimited = "9223372036854771712\n"
)

// files maps paths under a made-up root to their content.
type files map[string]string

func (f files) write(t *testing.T, root string) string {
	t.Helper()
	for name, content := range f {
		file := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		// By rename, since a governor may be reading it.
		if err := os.WriteFile(file+".new", []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Rename(file+".new", file); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

// container is a v2 cgroup as seen from within its namespace.
func container(limit string) files {
	return files{"proc/self/cgroup": "0::/\n", "proc/self/mountinfo": v2Mount, "sys/fs/cgroup/memory.max": limit + "\n"}
}

func TestHostMemory(t *testing.T) {
	none := hostMemory{cgroupFree: unlimited, machineFree: unlimited}
	limited := func(limit, free int64) hostMemory { return hostMemory{limit, free, unlimited} }
	for name, test := range map[string]struct {
		files files
		want  hostMemory
	}{
		"not Linux": {files{}, none},
		"no cgroup mounted": {
			files{"proc/self/cgroup": "0::/\n", "proc/meminfo": "MemTotal: 4096 kB\nMemAvailable:    2048 kB\n"},
			hostMemory{cgroupFree: unlimited, machineFree: 2 * mib},
		},
		"v2 container":  {container("536870912"), limited(512*mib, 512*mib)},
		"v2, unlimited": {container("max"), none},
		"v2, memory.high is lower": {files{
			"proc/self/cgroup": "0::/\n", "proc/self/mountinfo": v2Mount,
			"sys/fs/cgroup/memory.max": "1000\n", "sys/fs/cgroup/memory.high": "800\n",
		}, limited(800, 800)},
		"v2, the limit is an ancestor's": {files{
			"proc/self/cgroup": "0::/pods/pod/app\n", "proc/self/mountinfo": v2Mount,
			"sys/fs/cgroup/pods/memory.max":         "9000\n",
			"sys/fs/cgroup/pods/pod/memory.max":     "1000\n",
			"sys/fs/cgroup/pods/pod/app/memory.max": "max\n",
			"sys/fs/cgroup/pods/other/memory.max":   "5\n",
		}, limited(1000, 1000)},
		"v2, neighbours fill the parent": {files{
			"proc/self/cgroup": "0::/pod/app\n", "proc/self/mountinfo": v2Mount,
			"sys/fs/cgroup/pod/memory.max":         "2000\n",
			"sys/fs/cgroup/pod/memory.current":     "1900\n",
			"sys/fs/cgroup/pod/memory.stat":        "anon 1500\nactive_file 100\ninactive_file 300\n",
			"sys/fs/cgroup/pod/app/memory.max":     "1000\n",
			"sys/fs/cgroup/pod/app/memory.current": "100\n",
		}, limited(1000, 400)},
		"v2, outside the namespace": {files{
			"proc/self/cgroup": "0::/../other\n", "proc/self/mountinfo": v2Mount,
			"sys/fs/cgroup/memory.max": "1000\n", "sys/fs/other/memory.max": "1000\n",
		}, none},
		"v2, a space in the mount point, and a mount of a namesake": {files{
			"proc/self/cgroup": "0::/app2\n",
			"proc/self/mountinfo": "garbage\n29 23 0:26 /app /wrong rw - cgroup2 none rw\n" +
				`30 23 0:26 /app2 /my\040cgroup rw - cgroup2 none rw`,
			"wrong/2/memory.max": "5\n", "my cgroup/memory.max": "1000\n",
		}, limited(1000, 1000)},
		"v1 container": {files{
			"proc/self/cgroup": "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n",
			"proc/self/mountinfo": "1 0 0:1 /docker/abc /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu,cpuacct\n" +
				"2 0 0:2 /docker/abc /sys/fs/cgroup/memory ro master:9 - cgroup cgroup rw,memory\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "1000\n",
			"sys/fs/cgroup/memory/memory.usage_in_bytes": "700\n",
			"sys/fs/cgroup/memory/memory.stat":           "inactive_file 1\ntotal_inactive_file 200\n",
		}, limited(1000, 500)},
		"v1, the limit is of an ancestor out of sight": {files{
			"proc/self/cgroup":         "4:memory:/task/abc\n",
			"proc/self/mountinfo":      "2 0 0:2 /task/abc /cg ro - cgroup cgroup rw,memory\n",
			"cg/memory.limit_in_bytes": v1Unlimited,
			"cg/memory.stat":           "hierarchical_memory_limit 1000\n",
		}, limited(1000, 1000)},
		"v1, unlimited": {files{
			"proc/self/cgroup":         "4:memory:/\n",
			"proc/self/mountinfo":      "2 0 0:2 / /cg ro - cgroup cgroup rw,memory\n",
			"cg/memory.limit_in_bytes": v1Unlimited,
			"cg/memory.stat":           "hierarchical_memory_limit " + v1Unlimited,
		}, none},
		"v1 beside v2": {files{
			"proc/self/cgroup":               "0::/\n4:hugetlb,memory:/a/b\n",
			"proc/self/mountinfo":            v2Mount + "2 0 0:2 / /cg ro - cgroup cgroup rw,hugetlb,memory\n",
			"cg/a/memory.limit_in_bytes":     "1000\n",
			"cg/a/b/memory.limit_in_bytes":   v1Unlimited,
			"sys/fs/cgroup/cgroup.max.depth": "max\n",
		}, limited(1000, 1000)},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(os.DirFS(test.files.write(t, t.TempDir())))
			if got, err := h.read(); got != test.want || err != nil {
				t.Errorf("got %+v, %v; want %+v", got, err, test.want)
			}
		})
	}
}

func TestBadLimitIsNamed(t *testing.T) {
	for _, content := range []string{"lots", "-1", "0", "1G", "99999999999999999999999"} {
		h := newHost(os.DirFS(container(content).write(t, t.TempDir())))
		if _, err := h.read(); err == nil || !strings.Contains(err.Error(), `/sys/fs/cgroup/memory.max holds "`+content) {
			t.Errorf("%q: %v", content, err)
		}
	}
}

func TestProcessMovesToAnotherCgroup(t *testing.T) {
	root := container("max").write(t, t.TempDir())
	h := newHost(os.DirFS(root))
	if got, _ := h.read(); got.cgroupLimit != 0 {
		t.Fatalf("at first: %+v", got)
	}
	files{"proc/self/cgroup": "0::/small\n", "sys/fs/cgroup/small/memory.max": "1000\n"}.write(t, root)
	if got, _ := h.read(); got.cgroupLimit != 1000 {
		t.Errorf("after the move: %+v", got)
	}
}
