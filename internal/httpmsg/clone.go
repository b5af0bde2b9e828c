package httpmsg

import "bytes"

// Clone returns a copy that shares no memory with fields.
func (fields Fields) Clone() Fields {
	if len(fields) == 0 {
		return nil
	}
	text := make([]byte, 0, fields.Size())
	keep := func(b []byte) []byte {
		text = append(text, b...)
		return text[len(text)-len(b) : len(text) : len(text)]
	}
	clone := make(Fields, len(fields))
	for i, field := range fields {
		clone[i] = Field{keep(field.Name), keep(field.Value)}
	}
	return clone
}

// Size returns the length of all names and values.
func (fields Fields) Size() (size int) {
	for _, field := range fields {
		size += len(field.Name) + len(field.Value)
	}
	return size
}

// Clone returns a copy that shares no memory with r.
func (r *Request) Clone() Request {
	clone := *r
	clone.Fields, clone.Upgrade = r.Fields.Clone(), bytes.Clone(r.Upgrade)
	clone.Method, clone.Target, clone.Host = bytes.Clone(r.Method), bytes.Clone(r.Target), bytes.Clone(r.Host)
	return clone
}
