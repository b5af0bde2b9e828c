package cgroup

import (
	"path"
	"strconv"
	"strings"
)

// CPU is a quota of CPU time. The zero value means none.
type CPU struct {
	Cores float64
	// In Throttled of the Periods so far, the group used up its quota and was stopped.
	Periods, Throttled int64
}

// CPU returns the lowest quota, with the counters of the group that has it.
func (r *Reader) CPU() (lowest CPU, err error) {
	if err := r.locate(); err != nil {
		return CPU{}, err
	}
	for _, dir := range r.cpu.dirs {
		// Of equal quotas the ancestor's runs out first, since it is shared.
		if cores := r.coresOf(dir); cores > 0 && (lowest.Cores == 0 || cores <= lowest.Cores) {
			lowest.Cores = cores
			lowest.Periods, _ = r.Field(path.Join(dir, "cpu.stat"), "nr_periods")
			lowest.Throttled, _ = r.Field(path.Join(dir, "cpu.stat"), "nr_throttled")
		}
	}
	return lowest, nil
}

// coresOf is zero for no quota, which is written "max" or -1.
func (r *Reader) coresOf(dir string) float64 {
	read := func(name string) string {
		text, _ := r.text(path.Join(dir, name))
		return text
	}
	quota, period, _ := strings.Cut(read("cpu.max"), " ")
	if r.cpu.v1 {
		quota, period = read("cpu.cfs_quota_us"), read("cpu.cfs_period_us")
	}
	allowed, _ := strconv.ParseInt(quota, 10, 64)
	every, _ := strconv.ParseInt(period, 10, 64)
	if allowed <= 0 || every <= 0 {
		return 0
	}
	return float64(allowed) / float64(every)
}
