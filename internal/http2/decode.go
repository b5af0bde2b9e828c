package http2

import "example.com/plateau/internal/httpmsg"

// The first bits of the representations in a field block (RFC 7541, section 6).
const (
	indexed      = 0x80
	addedLiteral = 0x40
	sizeUpdate   = 0x20
	neverIndexed = 0x10
	plainLiteral = 0x00

	huffmanCoded = 0x80 // of a string
)

// maxExpansion is how many times the limit a refused block may cost to decode.
const maxExpansion = 16

// A Decoder decodes the field blocks of one connection. It must be given all of them,
// in order. The zero value is ready.
type Decoder struct{ table dynamicTable }

// Decode replaces the contents of s, and reuses its memory. An error is an *Error that
// ends the connection. What is wrong with the message alone is left for s to tell.
func (d *Decoder) Decode(s *Section, block []byte, limits httpmsg.Limits) (err error) {
	s.reset(limits)
	var f field
	for work, first := 0, true; len(block) > 0 && err == nil; {
		switch mark := block[0]; {
		case mark >= indexed:
			block, err = d.decodeIndexed(s, &f, block)
			first = false
		case mark < addedLiteral && mark >= sizeUpdate:
			block, err = d.resize(block, first)
		default:
			block, err = d.decodeLiteral(s, &f, block)
			// A literal can copy a long name from the table for two bytes.
			first, work = false, work+len(f.Name)
			if work > maxExpansion*max(limits.HeadSize, TableSize) {
				return errExpansion
			}
		}
	}
	return err
}

func (d *Decoder) resize(b []byte, allowed bool) (rest []byte, err error) {
	size, rest, err := cutInteger(b, 5)
	if err != nil {
		return nil, err
	}
	if !allowed || size > TableSize {
		return nil, errTableSize
	}
	d.table.setLimit(size)
	return rest, nil
}

func (d *Decoder) decodeIndexed(s *Section, f *field, b []byte) (rest []byte, err error) {
	index, rest, err := cutInteger(b, 7)
	switch {
	case err != nil:
		return nil, err
	case !d.lookUp(f, index):
		return nil, errIndex
	case !s.admit(f):
		return rest, nil
	case index >= len(staticTable):
		f.Name, f.Value = s.keep(f.Name), s.keep(f.Value)
	}
	s.add(f)
	return rest, nil
}

func (d *Decoder) decodeLiteral(s *Section, f *field, b []byte) (rest []byte, err error) {
	mark, indexBits, used := b[0], 4, len(s.memory)
	if mark >= addedLiteral {
		indexBits = 6
	}
	index, rest, err := cutInteger(b, indexBits)
	switch {
	case err != nil:
	case index == 0:
		f.Name, rest, err = s.cutString(rest)
		f.kind = classifyName(f.Name)
	case !d.lookUp(f, index):
		err = errIndex
	case index >= len(staticTable):
		f.Name = s.keep(f.Name)
	}
	if err == nil {
		f.Value, rest, err = s.cutString(rest)
	}
	if err != nil {
		return nil, err
	}

	f.flaw = checkValue(f.Value)
	if mark >= addedLiteral {
		d.table.add(f)
	} else if mark >= neverIndexed {
		s.sensitive = true
	}
	if s.admit(f) {
		s.add(f)
	} else {
		s.memory = s.memory[:used]
	}
	return rest, nil
}

func (d *Decoder) lookUp(f *field, index int) bool {
	if index >= len(staticTable) {
		return d.table.get(f, index-len(staticTable))
	}
	*f = staticTable[index]
	return index > 0
}

// cutInteger reads an integer that begins in the low bits of b[0]. It takes up to 28
// bits more, which is far above any index or length.
func cutInteger(b []byte, bits int) (n int, rest []byte, err error) {
	mask := 1<<bits - 1
	n = int(b[0]) & mask
	if n < mask {
		return n, b[1:], nil
	}
	for i, c := range b[1:] {
		if i == 4 {
			return 0, nil, errInteger
		}
		n += int(c&0x7f) << (7 * i)
		if c < 0x80 {
			return n, b[i+2:], nil
		}
	}
	return 0, nil, errBlockCutShort
}

// cutString decodes a string into the section's memory.
func (s *Section) cutString(b []byte) (text, rest []byte, err error) {
	if len(b) == 0 {
		return nil, nil, errBlockCutShort
	}
	size, rest, err := cutInteger(b, 7)
	switch {
	case err != nil:
		return nil, nil, err
	case size > len(rest):
		return nil, nil, errBlockCutShort
	case b[0] < huffmanCoded:
		return s.keep(rest[:size]), rest[size:], nil
	}
	start := len(s.memory)
	s.memory, err = appendHuffman(s.memory, rest[:size])
	return s.since(start), rest[size:], err
}
