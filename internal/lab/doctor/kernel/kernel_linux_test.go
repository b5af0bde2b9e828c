package kernel

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"testing/fstest"
)

func TestReadsOwnDescriptors(t *testing.T) {
	keep := func(c io.Closer, err error) io.Closer {
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { c.Close() })
		return c
	}
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	keep(os.Create(filepath.Join(dir, "open")))
	listener := keep(net.Listen("tcp", "127.0.0.1:0")).(net.Listener)
	address := listener.Addr().(*net.TCPAddr)
	dial := func() io.Closer { return keep(net.Dial("tcp", address.String())) }
	dial().Close()
	_, _ = io.ReadAll(keep(listener.Accept()).(net.Conn)) // until the close has arrived
	dial()
	dial()

	process, err := Find(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	// The kernel's table is no snapshot, and may skip a line while others change it.
	var r *Reading
	want := map[Group]int{
		{File, dir, false}: 1, {Listening, strconv.Itoa(address.Port), false}: 1,
		{Inbound, strconv.Itoa(address.Port), true}: 1, {Outbound, address.String(), false}: 2,
	}
	for range 5 {
		if r, err = process.Read(); err != nil {
			t.Fatal(err)
		}
		right := r.Unaccepted == 2 && r.QueuePort == address.Port && r.States["CLOSE_WAIT"] == 1 && r.DescriptorLimit > 0 && r.Memory > 0
		for group, n := range want {
			right = right && r.Descriptors[group] == n
		}
		if right {
			return
		}
	}
	t.Errorf("got %+v, want descriptors %v", r, want)
}

func TestQuotaIsTheLowestAmongAncestors(t *testing.T) {
	const stat = "usage_usec 7\nnr_periods 40\nnr_throttled 30\n"
	root := fstest.MapFS{"proc/self/mountinfo": {Data: []byte("1 0 0:1 / /cg/two rw - cgroup2 none rw\n" +
		"2 0 0:2 / /cg/cpu rw - cgroup none rw,cpu,cpuacct\n3 0 0:3 / /cg/memory rw - cgroup none rw,memory\n")}}
	for name, text := range map[string]string{
		"two/pod/cpu.max": "50000 100000\n", "two/pod/cpu.stat": stat, "two/pod/memory.max": "1024\n",
		"two/pod/app/cpu.max": "max 100000\n", "two/pod/app/cpu.stat": "nr_periods 0\n", "two/pod/app/memory.max": "max\n",
		"two/pod/wide/cpu.max": "200000 100000\n", "two/pod/wide/cpu.stat": "nr_periods 9\n", "two/pod/wide/memory.max": "4096\n",
		"cpu/old/cpu.cfs_quota_us": "50000\n", "cpu/old/cpu.cfs_period_us": "100000\n", "cpu/old/cpu.stat": stat, "memory/old/memory.limit_in_bytes": "1024\n",
		"cpu/old/app/cpu.cfs_quota_us": "-1\n", "cpu/old/app/cpu.cfs_period_us": "100000\n",
		"two/free/cpu.max": "max 100000\n", "two/free/memory.max": "max\n",
	} {
		root["cg/"+name] = &fstest.MapFile{Data: []byte(text)}
	}
	limited := Quota{Cores: 0.5, Memory: 1024, Periods: 40, Throttled: 30}
	for membership, want := range map[string]Quota{
		"0::/pod": limited, "0::/pod/app": limited, "0::/pod/wide": limited,
		"1:cpu,cpuacct:/old/app\n2:memory:/old/app\n0::/": limited,
		"0::/free": {}, "0::/../elsewhere": {},
	} {
		root["proc/42/cgroup"] = &fstest.MapFile{Data: []byte(membership)}
		if got := readQuota(root, 42); got != want {
			t.Errorf("%q: got %+v, want %+v", membership, got, want)
		}
	}
}
