// Package compress compresses responses with gzip or zstd as they pass through the gateway.
//
// A body is compressed in steps, each over the bytes that have arrived. A response
// holds an encoder only during a step, and never while it waits for its source or its
// client. So a few encoders serve any number of responses.
package compress

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/metric"
)

// A Guard knows whether the process has processor time to spare.
type Guard interface {
	ShortOfCPU() bool
	// AddOptionalWork reports processor time that ShortOfCPU could have saved.
	AddOptionalWork(time.Duration)
}

// A Compressor has the encoders and the counts of one gateway, whatever its config.
type Compressor struct {
	guard Guard
	pools map[encoderKind]*pool

	responses                    [httpmsg.NumCodings]atomic.Uint64
	bytesIn, bytesOut            atomic.Uint64
	skippedCPU, skippedCrossSite atomic.Uint64
}

// New returns a Compressor, which makes encoders only as it needs them.
func New(guard Guard) *Compressor {
	c := &Compressor{guard: guard, pools: map[encoderKind]*pool{}}
	limit := max(8, 2*runtime.GOMAXPROCS(0))
	for _, coding := range codings {
		for level := 1; level <= 9; level++ {
			kind := kindOf(coding, level)
			c.pools[kind] = newPool(kind, limit)
		}
	}
	return c
}

var (
	responsesDesc = prometheus.NewDesc("plateau_compression_responses_total",
		"Responses that the gateway compressed.", []string{"encoding"}, nil)
	skippedDesc = prometheus.NewDesc("plateau_compression_skipped_total",
		"Responses left uncompressed to save CPU, or because another site asked for them.", []string{"reason"}, nil)
	bytesDesc = prometheus.NewDesc("plateau_compression_bytes_total",
		"Bytes of compressed bodies, before (in) and after (out).", []string{"direction"}, nil)
	pausedDesc = prometheus.NewDesc("plateau_compression_paused",
		"1 while compression is off because the gateway is short of CPU.", nil, nil)
	encodersDesc = prometheus.NewDesc("plateau_compression_encoders",
		"Encoders in memory.", nil, nil)
)

// Describe implements prometheus.Collector.
func (c *Compressor) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, out) }

// Collect implements prometheus.Collector.
func (c *Compressor) Collect(out chan<- prometheus.Metric) {
	for _, coding := range codings {
		out <- metric.Counter(responsesDesc, c.responses[coding].Load(), coding.String())
	}
	out <- metric.Counter(skippedDesc, c.skippedCPU.Load(), "cpu")
	out <- metric.Counter(skippedDesc, c.skippedCrossSite.Load(), "cross_site")
	out <- metric.Counter(bytesDesc, c.bytesIn.Load(), "in")
	out <- metric.Counter(bytesDesc, c.bytesOut.Load(), "out")
	out <- metric.Flag(pausedDesc, c.guard.ShortOfCPU())
	out <- metric.Gauge(encodersDesc, c.encoders())
}

func (c *Compressor) encoders() (n int) {
	for _, p := range c.pools {
		n += p.size()
	}
	return n
}
