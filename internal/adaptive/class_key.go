package adaptive

import "strings"

// A ClassKey says which requests are alike. Its hashes go from the narrowest
// description to the widest, so that rare paths can be judged together.
type ClassKey struct {
	// Path stands for the route, the method and the path with its ids folded.
	Path uint64
	// Section has only the first segment of the path, and Route none of it.
	Section, Route uint64
}

// ClassOf describes a request. route is any number that tells its route from others.
func ClassOf[Text string | []byte](route uint64, method, path Text) ClassKey {
	hash := Hash(route, method)
	key := ClassKey{Section: hash, Route: hash}
	for start, end := 0, 0; start < len(path); start = end {
		var isID bool
		if end, isID = segment(path, start); isID {
			hash = Hash(hash, folded)
		} else {
			hash = Hash(hash, path[start:end])
		}
		if start == 0 {
			key.Section = Hash(hash, "/")
		}
	}
	key.Path = hash
	return key
}

// ClassName is the method and the folded path, for people to read.
func ClassName[Text string | []byte](method, path Text) string {
	const longest = 100
	name := append([]byte(method), ' ')
	for start, end := 0, 0; start < len(path) && len(name) < longest; start = end {
		var isID bool
		if end, isID = segment(path, start); isID {
			name = append(name, folded...)
		} else {
			name = append(name, path[start:end]...)
		}
	}
	return strings.ToValidUTF8(string(name[:min(len(name), longest)]), "")
}

const folded = "/{id}"

// segment finds the end of the one whose slash is at start. "v2" and "oauth2" are
// names; "42", "u1001" and a UUID are ids.
func segment[Text string | []byte](path Text, start int) (end int, isID bool) {
	digits := 0
	for end = start + 1; end < len(path) && path[end] != '/'; end++ {
		if isDigit(path[end]) {
			digits++
		}
	}
	return end, digits >= 3 || digits > 0 && isDigit(path[start+1])
}

// IsID reports whether a class folds this segment of a path, given without its slash.
func IsID(text string) bool {
	_, isID := segment("/"+text, 0)
	return isID
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// Hash extends a hash with text, by FNV-1a. It has no random seed, so that a
// simulation gives the same result each time.
func Hash[Text string | []byte](hash uint64, text Text) uint64 {
	const offset, prime = 14695981039346656037, 1099511628211
	hash ^= offset
	for i := range len(text) {
		hash = (hash ^ uint64(text[i])) * prime
	}
	return hash
}
