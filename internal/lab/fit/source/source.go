// Package source reads measurements for package fit, from saved results or from
// a table as a spreadsheet saves it.
package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"example.com/plateau/internal/files"
	"example.com/plateau/internal/files/textfile"
	"example.com/plateau/internal/lab/fit"
	"example.com/plateau/internal/lab/result"
)

// The limits of what is read.
const (
	MaxFiles     = 200
	maxTableSize = 16 << 20
	maxRows      = fit.MaxKneePoints
)

// Options settle what a file leaves open. Each may be empty.
type Options struct {
	// Concurrency, Throughput and Knees name a table's columns.
	Concurrency, Throughput string
	Knees                   []string
	// Decimal is a table's decimal mark: '.' or ','.
	Decimal rune
	// Target picks one of a comparison's.
	Target string
}

// Read reads one table, comparison or capacity search, or several load runs.
// The path "-" stands for stdin.
func Read(paths []string, stdin io.Reader, options Options) (fit.Data, error) {
	path := paths[0]
	if len(paths) > 1 {
		return fromRuns(paths, options)
	}
	if strings.EqualFold(filepath.Ext(path), ".json") {
		file, err := result.Read(path)
		if err != nil {
			return fit.Data{}, err
		}
		return fromSaved(file, options)
	}
	text, err := readText(path, stdin)
	if path == "-" {
		path = "stdin"
	}
	if err != nil {
		return fit.Data{}, fmt.Errorf("%s: %w", path, err)
	}
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		data, err := fromTable(path, text, options)
		if err != nil && strings.ContainsRune(text, utf8.RuneError) {
			err = fmt.Errorf("%w; some characters are not UTF-8, so save the sheet as CSV UTF-8", err)
		}
		return data, err
	}
	file, err := result.Parse(path, []byte(text))
	if err != nil {
		return fit.Data{}, err
	}
	return fromSaved(file, options)
}

func readText(path string, stdin io.Reader) (string, error) {
	raw, err := readBounded(path, stdin)
	switch {
	case err != nil:
		return "", files.WithoutPath(err)
	case bytes.HasPrefix(raw, []byte("PK\x03\x04")), bytes.HasPrefix(raw, []byte("\xd0\xcf\x11\xe0")):
		return "", errors.New("this is a workbook or an archive; save the sheet as CSV")
	}
	// Excel's plain CSV is in the system's code page, and all of those write digits alike.
	text := textfile.DecodeLossy(raw)
	if bytes.IndexByte(text, 0) >= 0 {
		return "", textfile.ErrBinary
	}
	return string(text), nil
}

func readBounded(path string, stdin io.Reader) ([]byte, error) {
	tooLarge := fmt.Errorf("a table may be at most %d MiB", maxTableSize>>20)
	if path == "-" {
		return files.ReadAtMost(stdin, maxTableSize, tooLarge)
	}
	return files.ReadFile(path, maxTableSize, tooLarge)
}
