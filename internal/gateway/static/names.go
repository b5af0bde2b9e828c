package static

import (
	"bytes"
	"encoding/hex"
	"path/filepath"
	"runtime"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/httpmsg"
)

// A name is a file's path beneath the root, decoded. It is empty for the root itself, and
// otherwise has a slash before each segment, none of which is empty.

// maxName is Linux's limit on a whole path.
const maxName = 4096

var slash = []byte("/")

// appendName appends the name that a URL's path stands for. It reports false if no file may
// go by that path: it is too long, or has a bad escape, a control character, a backslash or
// an escaped slash. Each of those then counts as a slash, so that none hides a dotfile.
func appendName(dst, path []byte) (_ []byte, ok bool) {
	ok, startsSegment := len(path) <= maxName, true
	for i := 0; i < len(path); i++ {
		c := path[i]
		switch c {
		case '/':
			startsSegment = true
			continue
		case '%':
			var decoded [1]byte // a bad escape leaves it NUL
			n, _ := hex.Decode(decoded[:], path[i+1:min(i+3, len(path))])
			c, i = decoded[0], i+2*n
		}
		if c < ' ' || c == '/' || c == '\\' {
			ok, startsSegment = false, true
			continue
		}
		if startsSegment {
			dst, startsSegment = append(dst, '/'), false
		}
		dst = append(dst, c)
	}
	return dst, ok
}

// hasDotfile is isHidden for the path of a URL.
func hasDotfile(path []byte) bool {
	name, _ := appendName(make([]byte, 0, 256), path)
	return isHidden(name)
}

// isHidden reports whether a name has a dotfile in it. "." and ".." are such.
func isHidden(name []byte) bool {
	for segment := range bytes.SplitSeq(name, slash) {
		if config.IsDotfile(segment) || runtime.GOOS == "windows" && len(segment) > 0 && !filepath.IsLocal(string(segment)) {
			return true
		}
	}
	return false
}

// isScript reports whether a script's extension is anywhere in a name, with anything but a
// letter after it. That takes in x.PHP, x.php5, x.php.bak, x.php~ and x.php/more. An asset
// such as icon.php.svg is let through.
func (r *Root) isScript(name []byte) bool {
	for rest := name; ; {
		dot := bytes.IndexByte(rest, '.')
		if dot < 0 {
			return false
		}
		rest = rest[dot+1:]
		for _, extension := range r.Scripts {
			if n := len(extension); len(rest) >= n && httpmsg.EqualFold(rest[:n], extension) &&
				(len(rest) == n || !isLetter(rest[n]) && !isAsset(name)) {
				return true
			}
		}
	}
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// AppendPath appends a name as the path of a URL.
func AppendPath(dst, name []byte) []byte {
	return httpmsg.AppendEscaped(dst, name, func(c byte) bool {
		return ' ' < c && c <= '~' && c != '%' && c != '?' && c != '#' && c != '\\'
	})
}

// AppendFolderLocation appends the Location that adds a slash to a target's path. It starts
// with one slash and has no backslash, so that no browser takes it for another host's.
func AppendFolderLocation(dst, target []byte) []byte {
	path, query, _ := bytes.Cut(target, []byte("?"))
	plain := func(c byte) bool { return ' ' < c && c <= '~' && c != '#' && c != '\\' }
	if path = bytes.TrimLeft(path, "/"); len(path) > 0 {
		dst = httpmsg.AppendEscaped(append(dst, '/'), path, plain)
	}
	dst = append(dst, '/')
	if len(query) > 0 {
		dst = httpmsg.AppendEscaped(append(dst, '?'), query, plain)
	}
	return dst
}
