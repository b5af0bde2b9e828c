package http2

import "slices"

// codeLengths has the length in bits of each byte's code (RFC 7541, appendix B). The code
// is canonical, so the lengths determine it: codes count up, by length and then by byte.
var codeLengths = [256]uint8{
	13, 23, 28, 28, 28, 28, 28, 28, 28, 24, 30, 28, 28, 30, 28, 28, 28, 28, 28, 28, 28, 28, 30, 28, 28, 28, 28, 28, 28, 28, 28, 28,
	6, 10, 10, 12, 13, 6, 8, 11, 10, 10, 8, 11, 8, 6, 6, 6, 5, 5, 5, 6, 6, 6, 6, 6, 6, 6, 7, 8, 15, 6, 12, 10,
	13, 6, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 8, 7, 8, 13, 19, 13, 14, 6,
	15, 5, 6, 5, 6, 5, 6, 6, 6, 5, 7, 7, 6, 6, 6, 5, 6, 7, 6, 5, 5, 6, 7, 7, 7, 7, 7, 15, 11, 14, 13, 28,
	20, 22, 20, 20, 22, 22, 22, 23, 22, 23, 23, 23, 23, 23, 24, 23, 24, 24, 22, 23, 24, 23, 23, 23, 23, 21, 22, 23, 22, 23, 23, 24,
	22, 21, 20, 22, 22, 23, 23, 21, 23, 22, 22, 24, 21, 22, 23, 23, 21, 21, 22, 21, 23, 22, 23, 23, 20, 22, 22, 22, 23, 22, 22, 23,
	26, 26, 20, 19, 22, 23, 22, 25, 26, 26, 26, 27, 27, 26, 24, 25, 19, 21, 26, 27, 27, 26, 27, 24, 21, 21, 26, 26, 28, 27, 27, 27,
	20, 24, 20, 21, 22, 21, 21, 23, 22, 22, 25, 25, 24, 24, 26, 23, 26, 27, 26, 26, 27, 27, 27, 27, 27, 28, 27, 27, 27, 27, 27, 26,
}

const (
	shortestCode, longestCode = 5, 30
	// lookupBits covers the letters, digits and common punctuation in one step.
	lookupBits = 8
)

var huffman = newHuffmanTables()

type huffmanTables struct {
	// short is indexed by the next lookupBits of input. A length of zero means a longer code.
	short [1 << lookupBits]struct{ symbol, length uint8 }
	// byLength has the first code of each length, and the bytes that have such a code.
	byLength [longestCode + 1]struct {
		first   uint32
		symbols []byte
	}
}

func newHuffmanTables() *huffmanTables {
	t, code := new(huffmanTables), uint32(0)
	for length := range uint8(longestCode + 1) {
		code <<= 1
		group := &t.byLength[length]
		group.first = code
		for symbol := range codeLengths {
			if codeLengths[symbol] != length {
				continue
			}
			group.symbols = append(group.symbols, byte(symbol))
			if length <= lookupBits {
				for i := code << (lookupBits - length); i < (code+1)<<(lookupBits-length); i++ {
					t.short[i].symbol, t.short[i].length = byte(symbol), length
				}
			}
			code++
		}
	}
	return t
}

// long decodes the code at the top of bits. It returns a length of zero for the code of EOS.
func (t *huffmanTables) long(bits uint64) (symbol, length uint8) {
	for length = lookupBits + 1; length <= longestCode; length++ {
		group := &t.byLength[length]
		if i := uint32(bits>>(64-length)) - group.first; i < uint32(len(group.symbols)) {
			return group.symbols[i], length
		}
	}
	return 0, 0
}

// appendHuffman appends what coded stands for.
func appendHuffman(b, coded []byte) ([]byte, error) {
	b = slices.Grow(b, len(coded)*8/shortestCode)
	var bits uint64 // unread input, from the top
	var count uint8
	for t := huffman; ; {
		if count < longestCode {
			for ; count <= 56 && len(coded) > 0; count, coded = count+8, coded[1:] {
				bits |= uint64(coded[0]) << (56 - count)
			}
		}
		next := t.short[bits>>(64-lookupBits)]
		if next.length == 0 {
			next.symbol, next.length = t.long(bits)
		}
		if next.length == 0 || next.length > count {
			break
		}
		b = append(b, next.symbol)
		bits, count = bits<<(next.length&63), count-next.length
	}
	// What is left must be padding: fewer than eight bits, all ones.
	if count >= 8 || bits != ^(^uint64(0)>>count) {
		return b, errHuffman
	}
	return b, nil
}
