package httpmsg

// AppendEscaped appends text, with the bytes that keep refuses in percent-encoding.
func AppendEscaped(dst, text []byte, keep func(byte) bool) []byte {
	const hex = "0123456789ABCDEF"
	for _, c := range text {
		if keep(c) {
			dst = append(dst, c)
		} else {
			dst = append(dst, '%', hex[c>>4], hex[c&15])
		}
	}
	return dst
}

// AppendUnescaped appends text with its escapes decoded, and with plus also takes + for a
// space. A percent sign that starts no escape stays, as it does for most servers.
func AppendUnescaped(dst, text []byte, plus bool) []byte {
	for i := 0; i < len(text); i++ {
		if c, ok := EscapeAt(text, i); ok {
			dst = append(dst, c)
			i += 2
		} else if plus && text[i] == '+' {
			dst = append(dst, ' ')
		} else {
			dst = append(dst, text[i])
		}
	}
	return dst
}

// EscapeAt decodes the %XX at text[i], if there is one.
func EscapeAt(text []byte, i int) (c byte, ok bool) {
	if text[i] != '%' || i+2 >= len(text) {
		return 0, false
	}
	high, low := hexValue(text[i+1]), hexValue(text[i+2])
	return high<<4 | low, high|low < 16
}

// hexValue returns 16 for what is not a hex digit.
func hexValue(c byte) byte {
	switch lower := c | 0x20; {
	case '0' <= c && c <= '9':
		return c - '0'
	case 'a' <= lower && lower <= 'f':
		return lower - 'a' + 10
	}
	return 16
}
