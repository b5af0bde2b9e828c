package logs

import (
	"bytes"
	"strconv"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/httpmsg"
)

// maxText bounds what a client can put into one value of a line.
const maxText = 2048

// appendLine writes r as one JSON object. Keys without a value are left out.
// now is r.Now on the wall clock.
func appendLine(b []byte, r *record.Record, now time.Time) []byte {
	b = append(b, `{"time":"`...)
	b = appendTime(b, now.UnixNano()-int64(r.Duration()))
	b = append(b, `","client":"`...)
	b = append(r.Client.AppendTo(b), '"')
	b = appendText(b, `,"listener":`, r.Listener)
	b = appendText(b, `,"protocol":`, r.Protocol)
	b = appendText(b, `,"method":`, r.Method)
	b = appendText(b, `,"host":`, r.Host)
	b = appendText(b, `,"path":`, r.Path)
	b = appendCount(append(b, `,"status":`...), int64(r.Status))
	if r.GRPCStatus != 0 {
		b = appendText(b, `,"grpc_status":`, r.GRPCStatus.String())
	}
	b = append(append(b, `,"cause":"`...), r.Cause.String()...)
	b = append(append(append(b, `","phase":"`...), r.Stage.String()...), '"')
	if r.Err != nil {
		b = appendText(b, `,"error":`, r.Err.Error())
	}
	b = appendText(b, `,"route":`, r.Route)
	b = appendText(b, `,"upstream":`, r.Upstream)
	b = appendText(b, `,"server":`, r.Server)
	b = appendCount(append(b, `,"attempts":`...), int64(r.Attempts))
	b = appendText(b, `,"cache":`, r.Cache)
	b = appendText(b, `,"request_id":`, r.RequestID)
	if r.TraceID.Valid() {
		b = append(r.TraceID.AppendTo(append(b, `,"trace_id":"`...)), '"')
	}
	b = appendCount(append(b, `,"bytes_in":`...), r.BytesIn)
	b = appendCount(append(b, `,"bytes_out":`...), r.BytesOut)
	if r.Encoding != httpmsg.Identity {
		b = appendText(b, `,"encoding":`, r.Encoding.Name())
	}
	b = AppendMilliseconds(append(b, `,"duration_ms":`...), r.Duration())

	b = append(b, r.LogFields...)
	b = append(b, `,"stages_ms":{`...)
	for stage, spent := range &r.Stages {
		if spent == 0 {
			continue
		}
		if b[len(b)-1] != '{' {
			b = append(b, ',')
		}
		b = append(append(b, '"'), record.Stage(stage).String()...)
		b = AppendMilliseconds(append(b, `":`...), spent)
	}
	return append(b, "}}\n"...)
}

// AppendField appends a key, which must need no escaping, and its text, unless that is empty.
func AppendField(b []byte, key string, text []byte) []byte {
	if len(text) == 0 {
		return b
	}
	return appendText(append(append(b, `,"`...), key...), `":`, text)
}

// A second is one in UTC, and its text.
type second struct {
	unix int64
	text []byte
}

// lastSecond spares nearly every line the calendar.
var lastSecond atomic.Pointer[second]

// appendTime writes RFC 3339 with three decimals, so that times sort as text.
func appendTime(b []byte, unixNano int64) []byte {
	const layout = "2006-01-02T15:04:05"
	unix := unixNano / 1e9
	if last := lastSecond.Load(); last != nil && last.unix == unix {
		b = append(b, last.text...)
	} else {
		start := len(b)
		if b = time.Unix(unix, 0).UTC().AppendFormat(b, layout); last == nil || unix > last.unix {
			lastSecond.Store(&second{unix, bytes.Clone(b[start:])})
		}
	}
	return append(appendThousandths(b, unixNano/1e6), 'Z')
}

// AppendMilliseconds appends d as milliseconds with three decimals.
func AppendMilliseconds(b []byte, d time.Duration) []byte {
	micros := d.Microseconds()
	return appendThousandths(appendCount(b, micros/1000), micros)
}

// appendThousandths writes a point and the last three digits of n.
func appendThousandths(b []byte, n int64) []byte {
	rest := uint64(n) % 1000
	return append(b, '.', byte('0'+rest/100), byte('0'+rest/10%10), byte('0'+rest%10))
}

// appendCount is quick for one digit, which most numbers of a line have.
func appendCount(b []byte, n int64) []byte {
	if uint64(n) < 10 {
		return append(b, byte('0'+n))
	}
	return strconv.AppendInt(b, n, 10)
}

// plain marks the bytes that stand for themselves in a JSON string.
var plain = func() (table [256]bool) {
	for c := ' '; c <= '~'; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// appendText writes a key and a JSON string. Bytes that are not UTF-8 become
// U+FFFD, and nothing that a terminal would act on gets through.
func appendText[T string | []byte](b []byte, key string, text T) []byte {
	const hex = "0123456789abcdef"
	if len(text) == 0 {
		return b
	}
	text = text[:min(len(text), maxText)]
	b = append(append(b, key...), '"')
	i := 0
	for i < len(text) && plain[text[i]] {
		i++
	}
	for b = append(b, text[:i]...); i < len(text); {
		r, size := rune(text[i]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRuneInString(string(text[i:min(len(text), i+utf8.UTFMax)]))
		}
		i += size
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case r < ' ' || (r >= 0x7f && r < 0xa0) || r == '\u2028' || r == '\u2029':
			b = append(b, '\\', 'u', hex[r>>12], hex[r>>8&0xf], hex[r>>4&0xf], hex[r&0xf])
		default:
			b = utf8.AppendRune(b, r)
		}
	}
	return append(b, '"')
}
