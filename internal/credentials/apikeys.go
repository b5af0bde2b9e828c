package credentials

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"example.com/plateau/internal/files/textfile"
	"example.com/plateau/internal/tokenlist"
)

const (
	// minKey keeps out keys that can be guessed: nothing slows a wrong guess down.
	minKey    = 16
	maxKey    = 1024
	maxClaims = 64
	maxClaim  = 4096
)

// A Digest is the SHA-256 hash of an API key. Keys are held and looked up only in this form.
type Digest = [sha256.Size]byte

// A Holder is whom an API key belongs to.
type Holder struct {
	Name   string
	Claims []Claim
}

// A Claim is a fact about a Holder. Commas separate the items of a list.
type Claim struct{ Name, Value string }

// APIKeys are the content of a key file.
type APIKeys map[Digest]Holder

// ReadAPIKeys reads a file.
func ReadAPIKeys(path string) (APIKeys, error) {
	text, err := textfile.Read(path, MaxFileSize)
	if err != nil {
		return nil, err
	}
	return ParseAPIKeys(path, string(text))
}

var errNoKeyEntry = errors.New("is not a name and a key; write it like: billing KEY plan=gold")

// ParseAPIKeys reads lines of the form NAME KEY CLAIM=VALUE. A colon may follow the
// name, in place of the space or with it. file is for messages.
func ParseAPIKeys(file, text string) (APIKeys, error) {
	keys := APIKeys{}
	err := eachLine(file, text, func(_ int, line string) error {
		words, err := tokenlist.SplitWords(line)
		if err != nil || len(words) == 0 {
			return err
		}
		words = withoutColon(words)
		// Read as a name and a key, a lone hash would itself be accepted as the key.
		if len(words) < 2 || strings.EqualFold(words[0], "sha256") {
			return errNoKeyEntry
		}
		holder := Holder{Name: words[0]}
		for _, word := range words[2:] {
			name, value, ok := strings.Cut(word, "=")
			if !ok {
				return errors.New(`has a word after the key that is not a claim; write claims like plan=gold, and a name with spaces in "double quotes"`)
			}
			holder.Claims = append(holder.Claims, Claim{name, value})
		}
		return keys.Add(words[1], holder)
	})
	if err != nil {
		return nil, err
	}
	return keys, nil
}

// withoutColon drops a colon between the name and the key, whichever word it is in.
func withoutColon(words []string) []string {
	if name, key, ok := strings.Cut(words[0], ":"); ok {
		words = slices.Replace(words, 0, 1, name, key)
	} else if len(words) > 1 {
		words[1] = strings.TrimPrefix(words[1], ":")
	}
	if len(words) > 1 && words[1] == "" {
		return slices.Delete(words, 1, 2)
	}
	return words
}

// Add takes a key, or "sha256:" and its hash.
func (keys APIKeys) Add(key string, holder Holder) error {
	digest, err := parseKey(key)
	if err == nil {
		err = holder.check()
	}
	if err != nil {
		return err
	}
	if other, taken := keys[digest]; taken {
		return fmt.Errorf("the key is also that of %q; give each its own", other.Name)
	}
	keys[digest] = holder
	return nil
}

func parseKey(key string) (digest Digest, err error) {
	scheme, rest, hasScheme := strings.Cut(strings.ToLower(key), ":")
	switch {
	case hasScheme && scheme == "sha256":
		raw, err := hex.DecodeString(rest)
		if err != nil || len(raw) != len(digest) {
			return digest, errors.New("sha256: is not followed by 64 hexadecimal digits; make them with: printf %s KEY | sha256sum")
		}
		return Digest(raw), nil
	// Taken for a plain key, a hash would admit whoever has read the file.
	case hasScheme && slices.Contains([]string{"sha", "sha1", "sha-256", "sha384", "sha512", "md5"}, scheme),
		strings.HasPrefix(key, "$"), strings.HasPrefix(key, "{"):
		return digest, errors.New("the key is a placeholder, or a hash of another kind; write the key itself, or sha256: and its hash")
	case len(key) < minKey || len(key) > maxKey:
		return digest, fmt.Errorf("the key needs %d to %d characters; make one with: openssl rand -hex 24", minKey, maxKey)
	case strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return digest, errors.New("the key has a space or a character outside ASCII; make one with: openssl rand -hex 24")
	}
	return sha256.Sum256([]byte(key)), nil
}

func (h Holder) check() error {
	if len(h.Claims) > maxClaims {
		return fmt.Errorf("has %d claims; the limit is %d", len(h.Claims), maxClaims)
	}
	for i, c := range h.Claims {
		switch {
		case !httpguts.ValidHeaderFieldName(c.Name) || c.Value == "" || len(c.Value) > maxClaim || !isText(c.Value):
			return fmt.Errorf("claim %d needs a plain name and a printable value of 1 to %d bytes, like plan=gold", i+1, maxClaim)
		case strings.EqualFold(c.Name, "sub"):
			return errors.New("the claim sub is always the key's name; remove it")
		case slices.ContainsFunc(h.Claims[:i], func(other Claim) bool { return strings.EqualFold(other.Name, c.Name) }):
			return fmt.Errorf("has the claim %s twice; write a list like %[1]s=a,b", c.Name)
		}
	}
	return checkName(h.Name)
}
