package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

// AccessLog is where a JSON line for each request goes.
type AccessLog struct {
	// File is appended to, and opened anew on reload and on SIGUSR1. Empty means standard output.
	File string
	// Fields are further keys of each line.
	Fields []LogField
}

const maxLogFields = 64

// A LogField is a key that the config adds to the access log's lines.
type LogField struct {
	Name  string
	Value variable.Template
}

// LogKeys are those that the access log has of its own.
var LogKeys = strings.Fields(`time client listener protocol method host path status grpc_status cause phase error route
	upstream server attempts cache request_id trace_id bytes_in bytes_out encoding duration_ms stages_ms`)

var logKey = regexp.MustCompile(`^[\w.@-]{1,64}$`)

func (b *builder) accessLog(s *spec.AccessLog) *AccessLog {
	if s == nil {
		return nil
	}
	log := parse(b, &s.To, &AccessLog{}, b.parseAccessLog)
	if log == nil {
		return nil
	}
	if log.File != "" {
		// Only a warning, since the file may be checked on another machine.
		if _, err := os.Stat(filepath.Dir(log.File)); errors.Is(err, fs.ErrNotExist) {
			b.at(&s.To).warn("%v is in a folder that does not exist; create it", b.at(&s.To))
		}
	}
	for _, f := range atMost(b, maxLogFields, "fields", pointers(s.Fields)) {
		switch {
		case !logKey.MatchString(f.Name):
			b.at(&f.Name).fail("field %s has a bad name; use up to 64 letters, digits and _", quote(f.Name))
		case slices.Contains(LogKeys, f.Name) || slices.ContainsFunc(log.Fields, func(other LogField) bool { return other.Name == f.Name }):
			b.at(&f.Name).fail("the access log has a field %s already; choose another name", quote(f.Name))
		}
		value, _ := b.template(&f.Value, variable.Answering)
		log.Fields = append(log.Fields, LogField{f.Name, value})
	}
	return log
}

func (b *builder) parseAccessLog(text string) (*AccessLog, error) {
	switch on, err := parseBool(text); {
	case on || text == "stdout" || text == "-":
		return &AccessLog{}, nil
	case err == nil || text == "none":
		return nil, nil
	case text == "stderr":
		return nil, errors.New("is where the gateway's own log goes; use stdout or a file")
	}
	file, err := b.parseFile(text)
	return &AccessLog{File: file}, err
}
