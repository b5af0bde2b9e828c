package compress

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/httpmsg"
)

// A Policy is how one route compresses.
type Policy struct {
	*config.Compress
	compressor *Compressor
}

// Policy returns nil for nil.
func (c *Compressor) Policy(settings *config.Compress) *Policy {
	if settings == nil {
		return nil
	}
	return &Policy{settings, c}
}

// A file is a Source that knows what its 200 would be, whatever its status.
type file interface {
	Content() (contentType []byte, size int64, coding httpmsg.Coding)
}

// varies reports whether some client could get this response compressed. For a 206 or
// a 304 that is asked of the 200 that it stands for.
func (p *Policy) varies(from Source) bool {
	head := from.Head()
	for _, field := range head.Fields {
		switch name := field.Name; {
		case httpmsg.EqualFold(name, "Content-Encoding") && !isIdentity(field.Value),
			httpmsg.EqualFold(name, "Signature-Input"): // RFC 9421: it may cover the digest
			return false
		}
	}
	if lists(head.Fields, "Cache-Control", "no-transform") {
		return false
	}
	mediaType := withoutParameters(head.Fields.Get("Content-Type"))
	if head.Status != http.StatusNotModified && head.Status != http.StatusPartialContent {
		return httpmsg.StatusHasBody(head.Status) && p.takes(mediaType, head.Length)
	}
	hasType := len(mediaType) > 0 && !httpmsg.EqualFold(mediaType, "multipart/byteranges")
	if f, ok := from.(file); ok {
		contentType, size, coding := f.Content()
		if !hasType { // otherwise the route may have replaced it
			mediaType = withoutParameters(contentType)
		}
		return coding == httpmsg.Identity && p.takes(mediaType, size)
	}
	return !hasType || p.takes(mediaType, httpmsg.NoLength)
}

func withoutParameters(contentType []byte) []byte {
	mediaType, _, _ := bytes.Cut(contentType, []byte(";"))
	return httpmsg.TrimSpace(mediaType)
}

func isIdentity(coding []byte) bool { return len(coding) == 0 || httpmsg.EqualFold(coding, "identity") }

// takes reports whether the route compresses a body of this type and size. No wildcard matches
// an event stream, whose events are too short to gain much, and gRPC has a compression of its own.
func (p *Policy) takes(mediaType []byte, size int64) bool {
	if tiny := size != httpmsg.NoLength && size < max(p.MinSize, 1); tiny || hasPrefixFold(mediaType, "application/grpc") {
		return false
	}
	return slices.ContainsFunc(p.Types, func(pattern string) bool {
		prefix, suffix, wild := strings.Cut(pattern, "*")
		if !wild {
			return httpmsg.EqualFold(mediaType, pattern)
		}
		return len(mediaType) >= len(prefix)+len(suffix) && hasPrefixFold(mediaType, prefix) &&
			httpmsg.EqualFold(mediaType[len(mediaType)-len(suffix):], suffix) && !httpmsg.EqualFold(mediaType, "text/event-stream")
	})
}

// exposesSecrets reports whether the compressed size could tell another site about a
// personal response (BREACH). That attack needs a browser to send the user's credentials
// with requests of the attacker's choosing, and browsers label those in a field that no
// page can set.
func (p *Policy) exposesSecrets(r *httpmsg.Request, hasCertificate bool, head *httpmsg.Response) bool {
	return !p.CrossSite && httpmsg.EqualFold(r.Fields.Get("Sec-Fetch-Site"), "cross-site") &&
		(hasCertificate || r.Fields.Get("Cookie") != nil || r.Fields.Get("Authorization") != nil) &&
		!lists(head.Fields, "Cache-Control", "public")
}

// lists reports whether any field of that name has the element.
func lists(fields httpmsg.Fields, name, element string) bool {
	for _, field := range fields {
		if !httpmsg.EqualFold(field.Name, name) {
			continue
		}
		for e := range httpmsg.Elements(field.Value) {
			if httpmsg.EqualFold(e, element) {
				return true
			}
		}
	}
	return false
}

func hasPrefixFold(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && httpmsg.EqualFold(b[:len(prefix)], prefix)
}
