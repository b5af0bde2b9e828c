package http2

import "example.com/plateau/internal/httpmsg"

// HTTP/3 compresses fields in another way, but has the same rules for them (RFC 9114,
// section 4). So a Section can also be filled with fields that are decoded already.

// Begin empties s, for Add.
func (s *Section) Begin(limits httpmsg.Limits) { s.reset(limits) }

// Add takes the next field. It returns false once the message is sure to be refused.
func (s *Section) Add(name, value string) bool {
	var f field
	start := len(s.memory)
	s.memory = append(append(s.memory, name...), value...)
	text := s.since(start)
	f.Name, f.Value = text[:len(name):len(name)], text[len(name):]
	f.kind, f.flaw = classifyName(f.Name), checkValue(f.Value)
	if s.admit(&f) {
		s.add(&f)
	}
	return s.refusal == nil
}
