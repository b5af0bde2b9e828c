package httpmsg

import "bytes"

// A Coding is a content coding (RFC 9110, section 8.4.1).
type Coding uint8

// The codings that the gateway knows. Identity is a body as it is.
const (
	Identity Coding = iota
	Gzip
	Zstd
	Brotli
	NumCodings
)

var codingNames = [NumCodings][]byte{[]byte("identity"), []byte("gzip"), []byte("zstd"), []byte("br")}

// Name returns the value of Content-Encoding for c. The caller must not change it.
func (c Coding) Name() []byte { return codingNames[c] }

func (c Coding) String() string { return string(codingNames[c]) }

// ParseCoding returns the coding of that name, in any case.
func ParseCoding(name []byte) (c Coding, ok bool) {
	for c := range NumCodings {
		if EqualFold(name, codingNames[c]) {
			return c, true
		}
	}
	if EqualFold(name, "x-gzip") {
		return Gzip, true
	}
	return Identity, false
}

// Accepted holds the weight that a client gives to each coding, in thousandths.
// Zero means that it refuses the coding, or does not mention it.
type Accepted [NumCodings]uint16

const fullWeight = 1000

// AcceptedCodings reads all of r's Accept-Encoding fields (RFC 9110, section 12.5.3).
// A request with none accepts no coding: in practice such clients decode none.
func (r *Request) AcceptedCodings() Accepted {
	var (
		accepted Accepted
		named    [NumCodings]bool
		others   uint16
	)
	for _, field := range r.Fields {
		if !EqualFold(field.Name, "Accept-Encoding") {
			continue
		}
		for element := range Elements(field.Value) {
			name, weight := cutWeight(element)
			if c, ok := ParseCoding(name); ok {
				if named[c] {
					weight = min(weight, accepted[c]) // a refusal is not overruled
				}
				accepted[c], named[c] = weight, true
			} else if string(name) == "*" {
				others = weight
			}
		}
	}
	for c := range accepted {
		if !named[c] {
			accepted[c] = others
		}
	}
	return accepted
}

// Has reports whether the client can decode c.
func (a Accepted) Has(c Coding) bool { return c == Identity || a[c] > 0 }

// Best returns the offered coding that the client likes most, and the first of equals.
// It returns Identity if the client prefers that, or accepts none of them.
func (a Accepted) Best(offered ...Coding) Coding {
	best, weight := Identity, uint16(0)
	for _, c := range offered {
		if a[c] > weight && a[c] >= a[Identity] {
			best, weight = c, a[c]
		}
	}
	return best
}

// cutWeight splits an element such as "gzip;q=0.8". A malformed weight counts as zero.
func cutWeight(element []byte) (name []byte, weight uint16) {
	name, parameter, found := bytes.Cut(element, []byte(";"))
	if !found {
		return name, fullWeight
	}
	key, value, _ := bytes.Cut(parameter, []byte("="))
	if EqualFold(TrimSpace(key), "q") {
		weight = parseWeight(TrimSpace(value))
	}
	return TrimSpace(name), weight
}

func parseWeight(value []byte) uint16 {
	whole, fraction, _ := bytes.Cut(value, []byte("."))
	var weight uint16
	switch string(whole) {
	case "1":
		weight = fullWeight
	case "0", "": // old Java clients write ".2"
	default:
		return 0
	}
	place := uint16(fullWeight)
	for _, digit := range fraction {
		if digit < '0' || digit > '9' {
			return 0
		}
		place /= 10
		weight += uint16(digit-'0') * place
	}
	return min(weight, fullWeight)
}
