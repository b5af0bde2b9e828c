package http2

import (
	"bytes"
	"slices"

	"example.com/plateau/internal/httpmsg"
)

// staticTable is that of RFC 7541, appendix A. Its indexes begin at 1.
var staticTable = newStaticTable(
	":authority", ":method: GET", ":method: POST", ":path: /", ":path: /index.html", ":scheme: http", ":scheme: https",
	":status: 200", ":status: 204", ":status: 206", ":status: 304", ":status: 400", ":status: 404", ":status: 500",
	"accept-charset", "accept-encoding: gzip, deflate", "accept-language", "accept-ranges", "accept",
	"access-control-allow-origin", "age", "allow", "authorization", "cache-control", "content-disposition", "content-encoding",
	"content-language", "content-length", "content-location", "content-range", "content-type", "cookie", "date", "etag", "expect",
	"expires", "from", "host", "if-match", "if-modified-since", "if-none-match", "if-range", "if-unmodified-since",
	"last-modified", "link", "location", "max-forwards", "proxy-authenticate", "proxy-authorization", "range", "referer",
	"refresh", "retry-after", "server", "set-cookie", "strict-transport-security", "transfer-encoding", "user-agent", "vary",
	"via", "www-authenticate",
)

func newStaticTable(lines ...string) []field {
	table := make([]field, 1, 1+len(lines))
	for _, line := range lines {
		name, value, _ := bytes.Cut([]byte(line), []byte(": "))
		name = slices.Clip(name)
		table = append(table, field{httpmsg.Field{Name: name, Value: slices.Clip(value)}, class{kind: classifyName(name)}})
	}
	return table
}

const (
	// TableSize is the default limit on a dynamic table, which is never raised.
	TableSize = 4096
	// entryOverhead is what an entry counts for beside its name and value.
	entryOverhead = 32
)

// A dynamicTable takes only as much memory as the peer has filled.
type dynamicTable struct {
	text    []byte  // names and values, oldest first
	entries []entry // oldest first
	// shrunk is how far below TableSize the peer has set the limit.
	shrunk int
}

type entry struct {
	start, nameEnd, end uint16 // in text
	class               class
}

// get sets f to the entry that is age insertions old. It is valid until the table changes.
func (t *dynamicTable) get(f *field, age int) bool {
	if age >= len(t.entries) {
		return false
	}
	e := t.entries[len(t.entries)-1-age]
	f.Name, f.Value, f.class = t.text[e.start:e.nameEnd], t.text[e.nameEnd:e.end], e.class
	return true
}

// add copies f, which must not point into the table.
func (t *dynamicTable) add(f *field) {
	if !t.makeRoom(len(f.Name) + len(f.Value) + entryOverhead) {
		return
	}
	start := len(t.text)
	t.text = append(append(t.text, f.Name...), f.Value...)
	t.entries = append(t.entries, entry{uint16(start), uint16(start + len(f.Name)), uint16(len(t.text)), f.class})
}

func (t *dynamicTable) setLimit(limit int) {
	t.shrunk = TableSize - limit
	t.makeRoom(0)
}

// makeRoom evicts the oldest entries until size more would fit, or none is left.
func (t *dynamicTable) makeRoom(size int) (fits bool) {
	excess := len(t.text) + entryOverhead*len(t.entries) + size - (TableSize - t.shrunk)
	count, freed := 0, uint16(0)
	for ; count < len(t.entries) && int(freed)+entryOverhead*count < excess; count++ {
		freed = t.entries[count].end
	}
	if count > 0 {
		t.text, t.entries = slices.Delete(t.text, 0, int(freed)), slices.Delete(t.entries, 0, count)
		for i := range t.entries {
			e := &t.entries[i]
			e.start, e.nameEnd, e.end = e.start-freed, e.nameEnd-freed, e.end-freed
		}
	}
	return size <= TableSize-t.shrunk
}
