package http2

import "example.com/plateau/internal/httpmsg"

// AppendHuffman is for comparing with another decoder.
var AppendHuffman = appendHuffman

// Table returns the dynamic table, newest first.
func (d *Decoder) Table() (entries httpmsg.Fields) {
	for f := new(field); d.table.get(f, len(entries)); {
		entries = append(entries, f.Field)
	}
	return entries
}
