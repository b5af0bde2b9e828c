package route

import (
	"bytes"
	"strconv"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
)

// AppendCaptures appends what the wildcards or groups of a found route matched, by number
// and by name. path is the one that was looked up. The values are parts of it, and so not decoded.
func (t *Table) AppendCaptures(dst []attr.Capture, m Match, path []byte) []attr.Capture {
	return appendCaptures(dst, &t.patterns[m.Route][m.Path], path)
}

// Pattern returns the path by which a found route matched, as it is written.
func (t *Table) Pattern(m Match) string { return t.patterns[m.Route][m.Path].Text }

// appendCaptures takes a path that p matches.
func appendCaptures(dst []attr.Capture, p *config.Pattern, path []byte) []attr.Capture {
	if p.Regex != nil {
		return appendGroups(dst, p, path)
	}
	count := 0
	for _, segment := range p.Segments {
		var text []byte
		if text, path = cutSegment(path); segment.Wildcard {
			dst = appendCapture(dst, p, count, text)
			count++
		}
	}
	if count < len(p.Names) { // {name...}
		dst = appendCapture(dst, p, count, bytes.TrimPrefix(path, []byte("/")))
	}
	return dst
}

func appendCapture(dst []attr.Capture, p *config.Pattern, i int, text []byte) []attr.Capture {
	if name := p.Names[i]; name != "" {
		dst = append(dst, attr.Capture{Name: name, Value: text})
	}
	return append(dst, attr.Capture{Name: strconv.Itoa(i + 1), Value: text})
}

func appendGroups(dst []attr.Capture, p *config.Pattern, path []byte) []attr.Capture {
	decoded := path
	if bytes.IndexByte(path, '%') >= 0 {
		r := readingsPool.Get().(*readings)
		defer readingsPool.Put(r)
		decoded = decodePath(&r.variant, path)
	}
	bounds := p.Regex.AppendGroups(make([]int, 0, 32), decoded)
	for i := 0; i < len(bounds); i += 2 {
		start, end := bounds[i], bounds[i+1]
		if start < 0 {
			continue
		}
		if len(decoded) < len(path) {
			start, end = offsetAsSent(path, start), offsetAsSent(path, end)
		}
		dst = appendCapture(dst, p, i/2, path[start:end])
	}
	return dst
}

// decodePath returns the text that a regular expression sees. As for other patterns,
// escapes are decoded within a segment, so %2F stays. room is reusable memory.
func decodePath(room *[]byte, path []byte) []byte {
	if bytes.IndexByte(path, '%') < 0 {
		return path
	}
	decoded := (*room)[:0]
	for i := 0; i < len(path); i++ {
		if c, ok := httpmsg.EscapeAt(path, i); ok && c != '/' {
			decoded = append(decoded, c)
			i += 2
		} else {
			decoded = append(decoded, path[i])
		}
	}
	*room = decoded
	return decoded
}

// offsetAsSent takes an offset in the result of decodePath back to the path.
func offsetAsSent(path []byte, decoded int) (i int) {
	for range decoded {
		if c, ok := httpmsg.EscapeAt(path, i); ok && c != '/' {
			i += 2
		}
		i++
	}
	return i
}
