package memlimit

import (
	"io/fs"

	"example.com/plateau/internal/sys/cgroup"
)

// hostMemory is what Linux says of the memory around the process, in bytes.
type hostMemory struct {
	cgroupLimit int64 // zero means none
	cgroupFree  int64 // under the fullest limit, or unlimited
	machineFree int64 // unlimited when it is not known
}

// A host reads /proc and the cgroup file systems.
type host struct{ cgroup.Reader }

func newHost(root fs.FS) *host { return &host{cgroup.Reader{Root: root}} }

func (h *host) read() (hostMemory, error) {
	group, err := h.Memory()
	if err != nil {
		return hostMemory{}, err
	}
	memory := hostMemory{cgroupLimit: group.Limit, cgroupFree: group.Free, machineFree: unlimited}
	if kib, ok := h.Field("proc/meminfo", "MemAvailable:"); ok && kib < unlimited>>11 {
		memory.machineFree = kib << 10
	}
	return memory, nil
}
