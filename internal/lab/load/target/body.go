package target

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"mime"
	"mime/multipart"
	"net/textproto"
	"path/filepath"
	"strings"

	"golang.org/x/net/http/httpguts"

	"example.com/plateau/internal/files"
)

// MaxBody is the largest body, and the most that the bodies named in one
// target file may add up to. Bodies are held in memory.
const MaxBody = 256 << 20

// FormType is the media type of a form with no files.
const FormType = "application/x-www-form-urlencoded"

// ReadBody returns a file's bytes exactly as they are.
func ReadBody(path string) ([]byte, error) {
	body, err := files.ReadFile(path, MaxBody, errBodyTooLarge)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return body, nil
}

var errBodyTooLarge = fmt.Errorf("bodies may be at most %d MiB", MaxBody>>20)

// A Part is one field of a multipart form.
type Part struct {
	Name string
	// FileName is empty for a plain field. A file's content is sent as it is,
	// while a plain field may hold placeholders.
	FileName string
	// ContentType is empty for a plain field.
	ContentType string
	Content     []byte
}

// ParsePart reads a field as curl's -F does: name=value, name=@file, or
// name=@file;type=image/png.
func ParsePart(text string) (Part, error) {
	name, value, ok := strings.Cut(text, "=")
	if !ok || name == "" {
		return Part{}, errors.New("a form field is written name=value or name=@file")
	}
	path, isFile := strings.CutPrefix(value, "@")
	if !fitsForm(name) || isFile && !fitsForm(filepath.Base(path)) {
		return Part{}, errors.New("the name of a form field or its file holds a control character")
	}
	if !isFile {
		return Part{Name: name, Content: []byte(value)}, nil
	}
	path, contentType, _ := strings.Cut(path, ";type=")
	contentType = cmp.Or(contentType, mime.TypeByExtension(filepath.Ext(path)), "application/octet-stream")
	if err := (Field{"Content-Type", contentType}).check(); err != nil {
		return Part{}, err
	}
	content, err := ReadBody(path)
	return Part{name, filepath.Base(path), contentType, content}, err
}

// formEscapes is how browsers quote the names in a form.
var formEscapes = strings.NewReplacer(`"`, "%22", "\r", "%0D", "\n", "%0A")

func fitsForm(name string) bool { return httpguts.ValidHeaderFieldValue(formEscapes.Replace(name)) }

func (s Scope) formBody(parts []Part) (body Template, contentType string, err error) {
	var text bytes.Buffer // writing to it cannot fail
	form := multipart.NewWriter(&text)
	for _, part := range parts {
		header := textproto.MIMEHeader{}
		disposition := `form-data; name="` + formEscapes.Replace(part.Name) + `"`
		if part.FileName != "" {
			disposition += `; filename="` + formEscapes.Replace(part.FileName) + `"`
			header.Set("Content-Type", part.ContentType)
		}
		header.Set("Content-Disposition", disposition)
		_, _ = form.CreatePart(header)
		if part.FileName != "" {
			text.Write(part.Content)
			continue
		}
		content, err := s.Parse(string(part.Content))
		if err != nil {
			return body, "", err
		}
		for _, p := range content.pieces {
			if text.Write(p.text); p.variable != "" {
				p.text = bytes.Clone(text.Bytes())
				body.pieces = append(body.pieces, p)
				text.Reset()
			}
		}
	}
	_ = form.Close()
	body.pieces = append(body.pieces, piece{text: text.Bytes()})
	return body, form.FormDataContentType(), nil
}
