package importer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"example.com/plateau/internal/files/textfile"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/lab/scenario"
)

const maxCurlSize = 4 << 20

// Curl makes one flow of curl commands, written for bash or cmd.
func Curl(input io.Reader, o Options) (*Import, error) {
	text, err := textfile.ReadFrom(input, maxCurlSize)
	if err != nil {
		return nil, err
	}
	split := bashCommands
	if forCmd.Match(text) {
		split = cmdCommands
	}
	commands, err := split(string(text))
	if err != nil {
		return nil, err
	}
	im, s := new(Import), newSecrets()
	var requests []*request
	for _, words := range commands {
		c := curlCommand{header: http.Header{}}
		if err := c.parse(words[1:]); err != nil {
			return nil, err
		}
		place := "line " + strconv.Itoa(words[0].line)
		if len(c.urls) == 0 {
			return nil, errors.New(place + ": this command has no URL")
		}
		for _, address := range c.urls {
			r, err := c.request(address.text)
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", address.line, err)
			}
			r.place, requests = place, append(requests, r)
		}
		for _, w := range words {
			for _, match := range marked.FindAllStringSubmatch(w.text, -1) {
				s.meanings[match[1]] = "what the command's $" + match[1] + " held"
			}
		}
		im.Insecure = im.Insecure || c.insecure
	}
	if im.Read = int64(len(requests)); im.Read == 0 {
		return nil, errors.New("it has no curl command")
	}
	return im, im.addFlow(requests, requests[0].host, o, s)
}

// A curlCommand is what the options of one command ask for.
type curlCommand struct {
	urls                        []word
	method, user                string
	header                      http.Header
	data, query                 []string
	parts                       [][2]string
	json, get, follow, insecure bool
}

var (
	shortOptions = map[byte]string{
		'X': "request", 'H': "header", 'd': "data", 'F': "form", 'u': "user", 'b': "cookie", 'A': "user-agent", 'e': "referer", 'r': "range",
		'G': "get", 'I': "head", 'L': "location", 'k': "insecure", 'g': "globoff", 's': "silent", 'S': "show-error", 'v': "verbose",
		'i': "include", 'f': "fail", 'N': "no-buffer", 'O': "remote-name", 'J': "remote-header-name", '#': "progress-bar", '4': "ipv4", '6': "ipv6",
		'o': "output", 'w': "write-out", 'D': "dump-header", 'm': "max-time", 'c': "cookie-jar", 'q': "disable",
	}
	// These change nothing in a request, or only what a run's own flags decide.
	ignoredSwitches = strings.Fields(`silent show-error verbose include show-headers fail fail-with-body no-buffer remote-name remote-header-name
		progress-bar no-progress-meter globoff compressed path-as-is ipv4 ipv6 http1.1 http2 http3 tlsv1.2 tlsv1.3 basic disable`)
	ignoredValues = strings.Fields(`output write-out dump-header max-time connect-timeout cookie-jar retry retry-delay retry-max-time
		max-redirs trace trace-ascii stderr cacert`)
	valueOptions = strings.Fields(`url url-query request header data data-ascii data-binary data-raw data-urlencode json form form-string
		user oauth2-bearer cookie user-agent referer range`)
	optionName = regexp.MustCompile(`^--[a-z\d.-]{0,30}`)
)

func takesValue(option string) bool {
	return slices.Contains(valueOptions, option) || slices.Contains(ignoredValues, option)
}

func (c *curlCommand) parse(words []word) error {
	for len(words) > 0 {
		w := words[0]
		words = words[1:]
		if !strings.HasPrefix(w.text, "-") {
			if strings.TrimSpace(w.text) != "" {
				c.urls = append(c.urls, w)
			}
			continue
		}
		// One word may be several short options, and the value of the last.
		for rest := w.text[1:]; rest != ""; {
			written, option := "-"+rest[:1], shortOptions[rest[0]]
			if rest = rest[1:]; strings.HasPrefix(w.text, "--") {
				written = optionName.FindString(w.text)
				if option, rest = written[2:], strings.TrimPrefix(w.text[len(written):], "="); rest != "" && !takesValue(option) {
					option = ""
				}
			}
			value := word{line: w.line}
			switch {
			case !takesValue(option):
			case rest != "":
				value.text, rest = rest, ""
			case len(words) == 0:
				return fmt.Errorf("line %d: %s needs a value", w.line, written)
			default:
				value, words = words[0], words[1:]
			}
			if err := c.apply(option, value); err != nil {
				return fmt.Errorf("line %d: %s %w", w.line, written, err)
			}
		}
	}
	return nil
}

var errReadsFile = errors.New("reads a file, and an import opens none; write the contents in the command")

// apply returns an error that completes a sentence about the option, and never quotes its value.
func (c *curlCommand) apply(option string, w word) (err error) {
	switch value := w.text; option {
	case "url":
		c.urls = append(c.urls, w)
	case "request":
		c.method = strings.ToUpper(value)
	case "head":
		c.method = http.MethodHead
	case "get":
		c.get = true
	case "location":
		c.follow = true
	case "insecure":
		c.insecure = true
	case "user":
		c.user = value
	case "header":
		return c.addHeader(value)
	case "oauth2-bearer":
		return c.addHeader("Authorization: Bearer " + value)
	case "user-agent", "referer":
		return c.addHeader(option + ": " + value)
	case "range":
		return c.addHeader("Range: bytes=" + value)
	case "cookie":
		if value != "" && !strings.Contains(value, "=") && !hasMark(value) {
			return errReadsFile
		}
		return c.addHeader("Cookie: " + value)
	case "data", "data-ascii", "data-binary", "data-raw", "json":
		if strings.HasPrefix(value, "@") && option != "data-raw" {
			return errReadsFile
		}
		c.data, c.json = append(c.data, value), c.json || option == "json"
	case "data-urlencode":
		value, err = encodePair(value)
		c.data = append(c.data, value)
	case "url-query":
		value, err = encodePair(value)
		c.query = append(c.query, value)
	case "form", "form-string":
		return c.addPart(value, option == "form")
	default:
		if !slices.Contains(ignoredSwitches, option) && !slices.Contains(ignoredValues, option) {
			return errors.New("is not understood, and may change the request; remove it")
		}
	}
	return err
}

func (c *curlCommand) addHeader(line string) error {
	if strings.HasPrefix(line, "@") {
		return errReadsFile
	}
	name, empty := strings.CutSuffix(line, ";")
	if empty = empty && !strings.Contains(line, ":"); empty {
		line = name + ":"
	}
	field, err := target.ParseField(line)
	switch name := http.CanonicalHeaderKey(field.Name); {
	case err != nil, name == "Host" && (empty || !httpguts.ValidHostHeader(marked.ReplaceAllString(field.Value, "a"))):
		return errors.New(`is not a valid header; write "Name: value"`)
	case field.Value != "" || empty: // "Name:" asks curl to send none
		c.header.Add(name, field.Value)
	}
	return nil
}

func (c *curlCommand) addPart(pair string, interpret bool) error {
	name, value, ok := strings.Cut(pair, "=")
	switch {
	case !ok:
		return errors.New("takes name=value")
	case !interpret:
	case strings.IndexAny(value, "@<") == 0:
		return errReadsFile
	case len(value) > 1 && value[0] == '"' && strings.HasSuffix(value, `"`):
		value = strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(value[1 : len(value)-1])
	case strings.Contains(value, ";"):
		return errors.New("has a ; with settings that are not understood; use --form-string for plain text")
	}
	c.parts = append(c.parts, [2]string{name, value})
	return nil
}

// encodePair reads the forms of --data-urlencode: content, =content and name=content.
func encodePair(pair string) (string, error) {
	name, content, ok := strings.Cut(pair, "=")
	switch {
	case !ok && strings.Contains(pair, "@"):
		return "", errReadsFile
	case !ok:
		name, content = "", pair
	case name != "":
		name += "="
	}
	return name + aroundMarks(content, url.QueryEscape), nil
}

var (
	// Browsers escape the brackets that curl would take for a list of URLs.
	unglob       = strings.NewReplacer(`\[`, "[", `\]`, "]", `\{`, "{", `\}`, "}")
	variableBase = regexp.MustCompile(`^` + marked.String() + `([/?]|$)`)
	hasScheme    = regexp.MustCompile(`^\w+://`)
)

func (c *curlCommand) request(address string) (*request, error) {
	r := &request{method: cmp.Or(c.method, http.MethodGet), header: c.header.Clone()}
	if c.user != "" {
		r.setUser(c.user)
	}
	inVariable := variableBase.MatchString(address)
	if !hasScheme.MatchString(address) {
		address = "http://" + address
	}
	if err := r.setURL(unglob.Replace(address)); err != nil {
		return nil, err
	}
	if inVariable {
		r.scheme = ""
	}
	if c.follow {
		r.expect = scenario.List{"2xx", "3xx"}
	}
	query, contentType := c.query, ""
	switch {
	case c.data != nil && c.parts != nil:
		return nil, errors.New("a request has one body; keep --data or --form")
	case c.get:
		query = slices.Concat(c.data, query)
	case c.json:
		r.body, contentType = strings.Join(c.data, ""), "application/json"
		r.header.Set("Accept", cmp.Or(r.header.Get("Accept"), contentType))
	case c.data != nil:
		r.body, contentType = strings.Join(c.data, "&"), target.FormType
	case c.parts != nil:
		r.body, contentType = multipartBody(c.parts)
		r.header.Del("Content-Type") // it would lack the boundary
	}
	if contentType != "" {
		r.method = cmp.Or(c.method, http.MethodPost)
		r.header.Set("Content-Type", cmp.Or(r.header.Get("Content-Type"), contentType))
	}
	if len(query) > 0 && strings.Contains(r.target, "?") {
		r.target += "&" + strings.Join(query, "&")
	} else if len(query) > 0 {
		r.target += "?" + strings.Join(query, "&")
	}
	return r, nil
}

func multipartBody(parts [][2]string) (body, contentType string) {
	var text strings.Builder
	w := multipart.NewWriter(&text)
	// The boundary is valid, and a Builder takes every write.
	_ = w.SetBoundary("plateau-form-boundary")
	for _, part := range parts {
		_ = w.WriteField(part[0], part[1])
	}
	_ = w.Close()
	return text.String(), w.FormDataContentType()
}
