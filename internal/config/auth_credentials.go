package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/credentials"
	"example.com/plateau/internal/files/textfile"
)

// A BasicAuth checks a user's name and password.
type BasicAuth struct {
	// File is empty if a program gave the content.
	File string
	// Loaded is the content when the config was read.
	Loaded *credentials.Htpasswd
	Realm  string
}

// APIKeys admit the requests that have a known key.
type APIKeys struct {
	// File is empty if a program gave the keys.
	File string
	// Loaded are the keys when the config was read.
	Loaded credentials.APIKeys
	// Header and Query name where a request has its key. One may be empty.
	Header, Query string
	// Pass leaves the key in the request that goes upstream.
	Pass bool
}

func (b *builder) basicAuth(s *spec.BasicAuth) *BasicAuth {
	a := &BasicAuth{Realm: b.headerValue("realm", &s.Realm, "plateau")}
	var err error
	source := b.at(&s.File)
	if s.Htpasswd == nil {
		b.at(s).require(&s.File, "name an htpasswd file")
		if a.File = b.credentialsFile(&s.File); a.File != "" {
			a.Loaded, err = credentials.ReadHtpasswd(a.File)
		}
	} else if source.given() {
		err = errors.New("basic has both a file and the content of one; keep one")
	} else {
		source = b.at(&s.Htpasswd)
		a.Loaded, err = parseContent("htpasswd", s.Htpasswd, credentials.ParseHtpasswd)
	}
	switch {
	case err != nil:
		source.fail("%v", err)
	case a.Loaded == nil:
	case len(a.Loaded.Users) == 0:
		source.warn("the htpasswd file has no users, so it admits nobody")
	case len(a.Loaded.Warnings) > 0:
		source.warn("%s", a.Loaded.Warnings[0])
	}
	return a
}

// parseContent reads bytes as it would a file of that name.
func parseContent[T any](name string, raw []byte, parse func(name, text string) (T, error)) (parsed T, err error) {
	text, err := textfile.ReadFrom(bytes.NewReader(raw), credentials.MaxFileSize)
	if err != nil {
		return parsed, fmt.Errorf("%s: %w", name, err)
	}
	return parse(name, string(text))
}

func (b *builder) apiKeys(s *spec.APIKeys) *APIKeys {
	k := &APIKeys{
		File:   b.credentialsFile(&s.File),
		Loaded: credentials.APIKeys{},
		Header: parse(b, &s.Header, "", parseEditableHeader),
		Query:  parse(b, &s.Query, "", parseParameterName),
		Pass:   s.Pass,
	}
	if k.Header == "" && k.Query == "" {
		k.Header = "X-API-Key"
	}
	switch hasFile := b.at(&s.File).given(); {
	case s.List == nil && s.Content == nil:
		b.at(s).require(&s.File, "name a file with a name and a key on each line")
	case hasFile && s.List != nil:
		b.at(&s.File).fail("keys has both a file and a list; keep one")
	case s.Content != nil && (hasFile || s.List != nil):
		b.at(&s.Content).fail("keys has the content of a file beside a file or a list; keep one")
	case s.Content != nil:
		var err error
		if k.Loaded, err = parseContent("the keys", s.Content, credentials.ParseAPIKeys); err != nil {
			b.at(&s.Content).fail("%v", err)
		}
	}
	for _, item := range pointers(s.List) {
		holder := credentials.Holder{Name: item.Name}
		for _, claim := range item.Claims {
			holder.Claims = append(holder.Claims, credentials.Claim(claim))
		}
		if err := k.Loaded.Add(item.Key, holder); err != nil {
			b.at(item).fail("%v", err)
		}
	}
	if k.File != "" {
		var err error
		if k.Loaded, err = credentials.ReadAPIKeys(k.File); err != nil {
			b.at(&s.File).fail("%v", err)
		} else if len(k.Loaded) == 0 {
			b.at(&s.File).warn("%s has no keys, so it admits nobody", k.File)
		}
	}
	return k
}

// credentialsFile repeats a name only if it is a file's, since a key is easily put in its place.
func (b *builder) credentialsFile(s *string) string {
	name, ok := b.text(s)
	if !ok {
		return ""
	}
	file, err := b.parseFile(name)
	if err != nil {
		b.at(s).fail("file %v", err)
	} else if _, err = os.Stat(file); err != nil {
		b.at(s).fail("file names none that can be read (%v); give its path from the config's folder, not its content", errors.Unwrap(err))
		return ""
	}
	return b.secret(file)
}

var parameterName = regexp.MustCompile(`^[\w.~-]{1,256}$`)

func parseParameterName(text string) (string, error) {
	if !parameterName.MatchString(text) {
		return "", errors.New("is not the name of a query parameter; write it like api_key")
	}
	return text, nil
}
