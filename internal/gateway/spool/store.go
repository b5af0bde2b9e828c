// Package spool holds the bodies of requests and responses: in memory at first, and
// then in files that have no name. All bodies share one bound for each, of which no
// client can take more than it leaves for the others.
package spool

import (
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/metric"
)

// A Store accounts for all bodies. It must be configured before use.
type Store struct {
	settings atomic.Pointer[config.Buffers]

	mu           sync.Mutex
	memory, disk budget

	files, diskErrors, shortages atomic.Uint64
}

// Configure sets the bounds. Bodies that are held already keep what they have.
func (s *Store) Configure(settings config.Buffers) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settings.Store(&settings)
	s.memory.limit, s.disk.limit = settings.Memory, settings.Disk
}

// Settings returns those in force.
func (s *Store) Settings() *config.Buffers { return s.settings.Load() }

// Largest returns the size of the largest body that an empty store is sure to hold.
func (s *Store) Largest() int64 {
	settings := s.Settings()
	// The first block in memory may be a small one.
	return max(settings.Disk/2, settings.Memory/2-blockSize) / blockSize * blockSize
}

// A budget is an amount of memory or disk that clients share.
type budget struct {
	limit, used int64
	byClient    map[netip.Prefix]int64
}

// take lets a client have at most as much as then stays free. So one client gets half,
// the next half of the rest, and a newcomer finds room.
func (s *Store) take(b *budget, client netip.Prefix, size int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	held, used := b.byClient[client]+int64(size), b.used+int64(size)
	if held > b.limit-used {
		return false
	}
	if b.byClient == nil {
		b.byClient = map[netip.Prefix]int64{}
	}
	b.byClient[client], b.used = held, used
	return true
}

func (s *Store) giveBack(b *budget, client netip.Prefix, size int64) {
	if size == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	b.used -= size
	if b.byClient[client] -= size; b.byClient[client] == 0 {
		delete(b.byClient, client)
	}
}

var (
	bytesDesc = prometheus.NewDesc("plateau_buffer_bytes",
		"Memory and disk that buffered bodies take.", []string{"place"}, nil)
	limitDesc = prometheus.NewDesc("plateau_buffer_limit_bytes",
		"Memory and disk that buffered bodies may take.", []string{"place"}, nil)
	filesDesc = prometheus.NewDesc("plateau_buffer_files_total",
		"Files that were opened for buffered bodies.", nil, nil)
	diskErrorsDesc = prometheus.NewDesc("plateau_buffer_disk_errors_total",
		"Bodies whose file could not be opened or written.", nil, nil)
	shortagesDesc = prometheus.NewDesc("plateau_buffer_full_total",
		"Bodies that found no more room. A request is then refused, and a response goes at its client's pace.", nil, nil)
)

// Describe implements prometheus.Collector.
func (s *Store) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(s, out) }

// Collect implements prometheus.Collector.
func (s *Store) Collect(out chan<- prometheus.Metric) {
	s.mu.Lock()
	places := map[string]budget{"memory": s.memory, "disk": s.disk}
	s.mu.Unlock()
	for place, b := range places {
		out <- metric.Gauge(bytesDesc, b.used, place)
		out <- metric.Gauge(limitDesc, b.limit, place)
	}
	out <- metric.Counter(filesDesc, s.files.Load())
	out <- metric.Counter(diskErrorsDesc, s.diskErrors.Load())
	out <- metric.Counter(shortagesDesc, s.shortages.Load())
}
