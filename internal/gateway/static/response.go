package static

import (
	"bytes"
	"crypto/rand"
	"net/http"
	"path/filepath"
	"sync"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/gateway/conditional"
	"example.com/plateau/internal/httpmsg"
)

// A Response finds a file for one request, and is then the source of the answer.
type Response struct {
	Request
	state

	// Reused memory: the name being tried, its cache key, values of headers, and the body's ranges.
	name, key, text []byte
	ranges          []conditional.Range
}

// A state is what a Response forgets when it is closed.
type state struct {
	root           *Root
	file           file
	variesByAccept bool
	head           *httpmsg.Response
	contentType    []byte
	coding         httpmsg.Coding
	body
}

var responses = sync.Pool{New: func() any { return new(Response) }}

// Begin returns a Response, whose Request the caller fills in. It must be closed.
func Begin() *Response { return responses.Get().(*Response) }

// Close frees what w holds. The head that it prepared must not be used afterwards.
func (w *Response) Close() {
	w.release()
	w.Request, w.state = Request{}, state{}
	if cap(w.name)+cap(w.key)+cap(w.text) <= buffer.Small {
		responses.Put(w)
	}
}

var (
	acceptRangesName    = []byte("Accept-Ranges")
	cacheControlName    = []byte("Cache-Control")
	contentEncodingName = []byte("Content-Encoding")
	contentRangeName    = []byte("Content-Range")
	contentTypeName     = []byte("Content-Type")
	etagName            = []byte("ETag")
	lastModifiedName    = []byte("Last-Modified")
	varyName            = []byte("Vary")

	bytesUnit      = []byte("bytes")
	noCache        = []byte("no-cache")
	acceptName     = []byte("Accept")
	acceptEncoding = []byte("Accept-Encoding")
)

// Prepare completes head for the file that was Found, and readies the body.
func (w *Response) Prepare(head *httpmsg.Response) {
	r, request, fields := w.root, w.Attrs.Request, &head.Fields
	w.head, w.text = head, w.text[:0]
	original := w.file.version
	t, _ := r.typeOf(w.nameOrRoot())
	if r.TypeByPath && !bytes.HasSuffix(request.Path(), slash) {
		t, _ = r.typeOf(request.Path())
	}
	w.contentType = t.value

	// The page names the app's other files, so a browser that kept it would miss a deploy.
	if r.Fallback != "" && bytes.Equal(w.name, r.fallback) {
		fields.Add(cacheControlName, noCache)
	}
	if w.variesByAccept {
		fields.Add(varyName, acceptName)
	}
	if len(r.Precompressed) > 0 && !t.packed && len(w.name) > 0 {
		fields.Add(varyName, acceptEncoding)
		w.coding = w.usePrecompressed()
	}
	// A copy has a tag of its own, since its bytes differ.
	validators := original.validators
	validators.ETag = w.file.validators.ETag
	fields.Add(etagName, validators.ETag)
	if original.lastModified != nil {
		fields.Add(lastModifiedName, original.lastModified)
	}

	head.Status, head.Length, w.ranges = conditional.Check(request, validators), 0, w.ranges[:0]
	size := w.file.info.Size
	if head.Status == http.StatusOK {
		w.ranges, head.Status = conditional.Ranges(w.ranges, request, validators, size)
	}
	// Content-Encoding would describe the multipart body, and not its parts.
	if len(w.ranges) > 1 && w.coding != httpmsg.Identity {
		w.ranges, head.Status = w.ranges[:0], http.StatusOK
	}
	switch head.Status {
	case http.StatusNotModified:
		head.Length = httpmsg.NoLength
	case http.StatusRequestedRangeNotSatisfiable:
		fields.Add(contentRangeName, w.keep(conditional.AppendUnsatisfied(w.text, size)))
	case http.StatusOK, http.StatusPartialContent:
		w.describeContent()
	}
	if head.Length > 0 && !request.IsHEAD() {
		head.Framing, w.left = httpmsg.Sized, w.ranges
	}
}

func (w *Response) nameOrRoot() []byte {
	if len(w.name) == 0 {
		return append(w.key[:0], filepath.Base(w.root.Root)...)
	}
	return w.name
}

// keep takes the result of appending to w.text, and returns what was appended.
func (w *Response) keep(extended []byte) []byte {
	value := extended[len(w.text):len(extended):len(extended)]
	w.text = extended
	return value
}

func (w *Response) describeContent() {
	head, size := w.head, w.file.info.Size
	head.Fields.Add(acceptRangesName, bytesUnit)
	switch len(w.ranges) {
	case 0:
		w.ranges = append(w.ranges, conditional.Range{Length: size})
		head.Fields.Add(contentTypeName, w.contentType)
	case 1:
		head.Fields.Add(contentTypeName, w.contentType)
		head.Fields.Add(contentRangeName, w.keep(w.ranges[0].AppendContentRange(w.text, size)))
	default:
		boundary := rand.Text()
		head.Fields.Add(contentTypeName, []byte("multipart/byteranges; boundary="+boundary))
		for _, part := range w.ranges {
			text := append([]byte("\r\n--"+boundary+"\r\nContent-Type: "), w.contentType...)
			text = part.AppendContentRange(append(text, "\r\nContent-Range: "...), size)
			w.delimiters = append(w.delimiters, append(text, "\r\n\r\n"...))
		}
		w.delimiters = append(w.delimiters, []byte("\r\n--"+boundary+"--\r\n"))
	}
	if w.coding != httpmsg.Identity {
		head.Fields.Add(contentEncodingName, w.coding.Name())
	}
	for _, part := range w.ranges {
		head.Length += part.Length
	}
	for _, delimiter := range w.delimiters {
		head.Length += int64(len(delimiter))
	}
}
