package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"example.com/plateau/internal/files/textfile"
)

const maxTypeTable = 1 << 20

// typeTableWord matches a comment, a word, or what ends an entry.
var typeTableWord = regexp.MustCompile(`#.*|[^\s;{}#"']+|[;{}\n]`)

// readTypeTable reads a mime.types file. An entry is a media type and its extensions. It ends with
// its line, as Apache has it, or within nginx's "types { }" at a semicolon.
func (b *builder) readTypeTable(name string) (map[string]string, error) {
	name, err := b.parseFile(name)
	if err != nil {
		return nil, err
	}
	text, err := textfile.Read(name, maxTypeTable)
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	types, line, inBlock, mediaType := map[string]string{}, 1, false, ""
	for _, word := range typeTableWord.FindAllString(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), -1) {
		switch {
		case word == "\n":
			if line++; !inBlock {
				mediaType = ""
			}
		case word == "{" || word == "}" || word == ";":
			inBlock, mediaType = inBlock || word == "{", ""
		case word[0] == '#', word == "types" && mediaType == "":
		case mediaType != "":
			types[strings.ToLower(word)] = mediaType
		default:
			if mediaType, err = parseMediaType(word); err != nil {
				return nil, fmt.Errorf("has %s on line %d, which is not a media type", quote(word), line)
			}
		}
	}
	if len(types) == 0 {
		return nil, errors.New("has no media types; to give every file the default_type, write none")
	}
	return types, nil
}
