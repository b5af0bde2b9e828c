package importer

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A log may have any length, since only a sample of it is held.
const (
	maxLineSize   = 64 << 10
	maxTargetSize = 2 << 10
	sampleSize    = 50_000
)

// A hit is a line of an access log.
type hit struct {
	time                 time.Time
	method, host, target string
	status               int
}

// AccessLog makes a flow for each endpoint of a log, weighted by its requests.
func AccessLog(input io.Reader, o Options) (*Import, error) {
	lines, err := openLog(input)
	if err != nil {
		return nil, err
	}
	im := new(Import)
	var sample []hit
	var counts timeline
	random := rand.New(rand.NewPCG(1, 1)) // the same log gives the same scenario
	for number := 1; ; number++ {
		line, err := readLine(lines)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		} else if line == "" {
			continue
		}
		im.Read++
		h, ok := parseHit(line)
		if !ok || strings.Contains(line, "\r") { // with only CR for line ends, this is many lines
			im.leaveOut("broken, or in neither Plateau's JSON nor the combined format", "line "+strconv.Itoa(number))
			continue
		}
		if reason, example := h.refusal(o); reason != "" {
			im.leaveOut(reason, example)
			continue
		}
		if err := counts.add(h.time); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		if im.Kept++; len(sample) < sampleSize {
			sample = append(sample, h.clone())
		} else if i := random.Int64N(im.Kept); i < sampleSize {
			sample[i] = h.clone()
		}
	}
	if im.Kept == 0 {
		return nil, im.nothingKept()
	}
	random.Shuffle(len(sample), func(i, j int) { sample[i], sample[j] = sample[j], sample[i] })
	im.Traffic = counts.traffic()
	return im, im.addMix(sample)
}

// clone lets go of the rest of the line.
func (h hit) clone() hit {
	h.method, h.host, h.target = strings.Clone(h.method), strings.Clone(withoutPort(h.host)), strings.Clone(h.target)
	return h
}

func openLog(input io.Reader) (*bufio.Reader, error) {
	raw := bufio.NewReader(input)
	input = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" { // a failed read fails again at the first line
		var err error
		if input, err = gzip.NewReader(raw); err != nil {
			return nil, err
		}
	}
	return bufio.NewReaderSize(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), maxLineSize), nil
}

// readLine cuts a line at maxLineSize.
func readLine(r *bufio.Reader) (string, error) {
	start, err := r.ReadSlice('\n')
	line := string(start)
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = r.ReadSlice('\n')
	}
	switch {
	case errors.Is(err, io.EOF) && line != "":
		err = nil
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("the compressed file is cut short")
	}
	return strings.TrimSpace(line), err
}

// parseHit passes over what docker or syslog put before a line.
func parseHit(line string) (h hit, ok bool) {
	if start := strings.IndexByte(line, '{'); start >= 0 && gjson.Valid(line[start:]) {
		fields := gjson.GetMany(line[start:], "time", "method", "host", "path", "status")
		at, err := time.Parse(time.RFC3339, fields[0].Str)
		if h = (hit{at, fields[1].Str, strings.ToLower(fields[2].Str), fields[3].Str, int(fields[4].Int())}); err == nil {
			return h, fields[4].Exists() || h.target != ""
		}
	}
	return parseCombined(line)
}

// parseCombined reads: client - user [time] "request" status, and ignores what follows.
func parseCombined(line string) (h hit, ok bool) {
	before, rest, _ := strings.Cut(line, `] "`)
	at, timeErr := time.Parse("02/Jan/2006:15:04:05 -0700", before[strings.LastIndexByte(before, '[')+1:])
	// nginx writes a quote as \x22, and Apache as \".
	requestLine, rest, _ := strings.Cut(strings.ReplaceAll(rest, `\"`, "%22"), `" `)
	code, _, _ := strings.Cut(rest, " ")
	status, statusErr := strconv.Atoi(code)
	method, target, _ := strings.Cut(requestLine, " ")
	if end := strings.LastIndex(target, " HTTP/"); end >= 0 {
		target = target[:end]
	}
	return hit{time: at, method: method, target: strings.ReplaceAll(target, `\x`, "%"), status: status}, timeErr == nil && statusErr == nil && len(code) == 3
}

// refusal returns the reason not to replay h, if there is one. Its example is
// never a path, since that may hold a credential.
func (h hit) refusal(o Options) (reason, example string) {
	// These were wanted, and failed for the state that the service was in.
	const clientLeft = 499
	wanted := h.status == http.StatusRequestTimeout || h.status == http.StatusTooManyRequests || h.status == clientLeft
	switch reason := o.refuses(h.method); {
	case h.status/100 == 4 && !wanted:
		return "refused, as scanners' requests are", "status " + strconv.Itoa(h.status)
	case h.status == http.StatusSwitchingProtocols:
		return stream, ""
	case !strings.HasPrefix(h.target, "/") || len(h.target) > maxTargetSize:
		return "with no path, or one over 2 KiB", ""
	case h.host != "" && (len(h.host) > 260 || !validHost.MatchString(h.host) || escapeTarget(h.host) != h.host):
		return "with no valid host", ""
	case len(o.Hosts) > 0 && h.host == "":
		return "with no host for --host to choose by", ""
	case len(o.Hosts) > 0 && o.hostIndex(h.host) < 0:
		return otherHost, h.host
	case reason == mayChangeData:
		return reason, h.method
	default:
		return reason, ""
	}
}
