package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/plateau/internal/files/textfile"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/lab/scenario"
)

const maxHARSize = 256 << 20

// A harEntry is what is used of an entry of HAR 1.2.
type harEntry struct {
	StartedDateTime string
	Time            float64
	FromCache       any    `json:"_fromCache"` // Chrome
	FetchType       string `json:"_fetchType"` // Safari
	Request         struct {
		Method, URL string
		Headers     []harPair
		BodySize    float64
		PostData    struct {
			MimeType, Text string
			Params         []harPair
		}
	}
	Response struct {
		Status      int
		RedirectURL string
		Content     struct{ MimeType string }
	}
}

type harPair struct{ Name, Value string }

var assetType = regexp.MustCompile(`^(image|font|audio|video)/|css|javascript|font|wasm`)

// HAR makes one flow of a browser's recording.
func HAR(input io.Reader, o Options) (*Import, error) {
	entries, err := readHAR(input)
	if err != nil {
		return nil, err
	}
	im, s := &Import{Read: int64(len(entries))}, newSecrets()
	var requests, pages []*request
	cookies := map[string][]string{}
	for i, e := range entries {
		r, reason := e.request()
		if r.place = "entry " + strconv.Itoa(i+1); r.host != "" && e.Response.Status/100 != 3 && strings.Contains(e.Response.Content.MimeType, "html") {
			pages = append(pages, r)
		}
		if reason != "" {
			im.leaveOut(reason, r.place)
			continue
		}
		// Cookies change all the time, and a variable for each state would be of no use.
		if own := r.header["Cookie"]; own != nil && cookies[r.host] == nil {
			cookies[r.host] = own
		} else if own != nil {
			s.rememberCookies(strings.Join(own, ";"))
			r.header["Cookie"] = cookies[r.host]
		}
		requests = append(requests, r)
	}
	if len(requests) == 0 {
		return nil, im.nothingKept()
	}
	byStart := func(a, b *request) int { return a.start.Compare(b.start) }
	slices.SortStableFunc(requests, byStart)
	slices.SortStableFunc(pages, byStart)
	return im, im.addFlow(requests, cmp.Or(pageHost(entries), visitedHost(pages, requests)), o, s)
}

// visitedHost returns the host of the first page, unless the user was only sent there on
// the way, as to log in. Without a page, it is that of the first request for no asset.
func visitedHost(pages, requests []*request) string {
	first := requests[max(slices.IndexFunc(requests, func(r *request) bool { return !r.asset }), 0)]
	if len(pages) == 0 {
		return first.host
	}
	redirected := first.expect != nil
	if redirected && slices.ContainsFunc(pages, func(p *request) bool { return siteOf(p.host) == siteOf(first.host) }) {
		return first.host
	}
	return pages[0].host
}

// pageHost returns the host of the page that made the first request, for a recording begun after that page had loaded.
func pageHost(entries []harEntry) string {
	for _, h := range entries[0].Request.Headers {
		isPage := strings.Contains(entries[0].Response.Content.MimeType, "html") || entries[0].Response.Status/100 == 3
		if page, err := url.Parse(h.Value); err == nil && !isPage && strings.EqualFold(h.Name, "Referer") {
			return strings.ToLower(page.Host)
		}
	}
	return ""
}

func readHAR(input io.Reader) ([]harEntry, error) {
	text, err := textfile.ReadFrom(input, maxHARSize)
	if err != nil {
		return nil, err
	}
	var file struct{ Log *struct{ Entries []harEntry } }
	err = json.Unmarshal(text, &file)
	// The library's messages may quote the file, and so a credential.
	lineAt := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	const advice = "save it again from the browser's network panel"
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d: this is not JSON, or is cut short; %s", lineAt(syntax.Offset), advice)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return nil, fmt.Errorf("line %d: %s has the wrong type; %s", lineAt(wrong.Offset), strings.ToLower(wrong.Field), advice)
	}
	if err != nil || file.Log == nil {
		return nil, errors.New("this is not a HAR file, which has log.entries; " + advice)
	}
	return file.Log.Entries, nil
}

// request also returns the reason not to replay e, if there is one.
func (e *harEntry) request() (r *request, reason string) {
	status, post := e.Response.Status, e.Request.PostData
	r = &request{method: strings.ToUpper(e.Request.Method), header: http.Header{}, body: post.Text, asset: assetType.MatchString(e.Response.Content.MimeType)}
	for _, h := range e.Request.Headers {
		r.header.Add(h.Name, strings.TrimSpace(h.Value))
	}
	r.header.Del("Host")
	if r.method == http.MethodGet {
		r.header.Del("Referer") // of other methods, a defence against forgery may want it
	}
	if start, err := time.Parse(time.RFC3339, e.StartedDateTime); err == nil {
		r.start, r.end = start, start.Add(time.Duration(max(e.Time, 0)*float64(time.Millisecond)))
	}
	if r.body == "" && strings.HasPrefix(post.MimeType, target.FormType) {
		r.body = formOfParams(post.Params)
	}
	if r.body != "" && post.MimeType != "" && r.header.Get("Content-Type") == "" {
		r.header.Set("Content-Type", post.MimeType)
	}
	if status/100 == 3 && status != http.StatusNotModified {
		r.expect = scenario.List{strconv.Itoa(status)}
	}
	switch {
	case status == http.StatusSwitchingProtocols || strings.HasPrefix(e.Response.Content.MimeType, "text/event-stream"):
		return r, stream
	case r.setURL(e.Request.URL) != nil:
		return r, "with a URL that is not HTTP"
	case e.FromCache != nil && e.FromCache != false && e.FromCache != "" || strings.HasSuffix(e.FetchType, "Cache") && status != http.StatusNotModified:
		return r, "from the browser's cache"
	case status/100 == 3 && r.scheme == "http" && strings.HasPrefix(e.Response.RedirectURL, "https://"):
		return r, "redirected from http to https"
	case status < 200 || status >= 400:
		return r, "failed or blocked when recorded"
	case r.header.Get("Access-Control-Request-Method") != "":
		return r, "sent as a CORS preflight"
	case r.body == "" && (e.Request.BodySize > 0 || len(post.Params) > 0) || strings.Contains(r.body, `; filename="`):
		return r, "with an upload, or a body that was not saved"
	}
	return r, ""
}

// formOfParams takes values encoded, as Chrome saves them, or plain, as Firefox does.
func formOfParams(params []harPair) string {
	encode := func(text string) string {
		if plain, err := url.PathUnescape(text); err == nil {
			text = plain
		}
		return url.QueryEscape(text)
	}
	pairs := make([]string, len(params))
	for i, p := range params {
		pairs[i] = encode(p.Name) + "=" + encode(p.Value)
	}
	return strings.Join(pairs, "&")
}
