package credentials

import (
	"crypto/sha1" //nolint:gosec // to verify the entries that htpasswd -s writes
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/GehirnInc/crypt"
	"github.com/GehirnInc/crypt/apr1_crypt"
	"github.com/GehirnInc/crypt/md5_crypt"
	"github.com/GehirnInc/crypt/sha256_crypt"
	"github.com/GehirnInc/crypt/sha512_crypt"
	"golang.org/x/crypto/bcrypt"
)

// One check at these limits takes some seconds.
const (
	maxBcryptCost = 17 // the most that htpasswd writes
	minRounds     = 1000
	maxRounds     = 10_000_000
)

// A Hash is a stored password.
type Hash struct {
	// Text is as the file has it.
	Text   string
	verify func(stored string, password []byte) bool
}

// Verify reports whether password is the one that was stored. It may take seconds.
func (h Hash) Verify(password []byte) bool { return h.verify(h.Text, password) }

type scheme struct {
	prefix, name string
	syntax       *regexp.Regexp
	verify       func(stored string, password []byte) bool
}

// A group in a scheme's syntax is its cost.
var schemes = []scheme{
	{"$2", "bcrypt", regexp.MustCompile(`^\$2[aby]\$(\d\d)\$[./A-Za-z0-9]{53}$`), verifyBcrypt},
	{"$apr1$", "apr1", regexp.MustCompile(`^\$apr1\$[^$\s]{0,8}\$[./A-Za-z0-9]{22}$`), verifyCrypt(apr1_crypt.New)},
	{"$1$", "MD5 crypt", regexp.MustCompile(`^\$1\$[^$\s]{0,8}\$[./A-Za-z0-9]{22}$`), verifyCrypt(md5_crypt.New)},
	{"$5$", "SHA-256 crypt", regexp.MustCompile(`^\$5\$(?:rounds=([1-9]\d*)\$)?[^$\s]{0,16}\$[./A-Za-z0-9]{43}$`), verifyCrypt(sha256_crypt.New)},
	{"$6$", "SHA-512 crypt", regexp.MustCompile(`^\$6\$(?:rounds=([1-9]\d*)\$)?[^$\s]{0,16}\$[./A-Za-z0-9]{86}$`), verifyCrypt(sha512_crypt.New)},
	{"{SHA}", "SHA-1", regexp.MustCompile(`^\{SHA\}[+/A-Za-z0-9]{27}=$`), verifySHA1},
	{"{SSHA}", "salted SHA-1", regexp.MustCompile(`^\{SSHA\}(?:[+/A-Za-z0-9]{4}){6,}(?:[+/A-Za-z0-9]{3}[+/A-Za-z0-9=]|[+/A-Za-z0-9]{2}==)$`), verifySHA1},
	{"{PLAIN}", "plain", regexp.MustCompile(`^\{PLAIN\}.+$`), verifyPlain},
}

var desCrypt = regexp.MustCompile(`^[./A-Za-z0-9]{13}$`)

const setAgain = "set the password again with htpasswd -B FILE USER"

// ParseHash reads the second field of an htpasswd line.
func ParseHash(text string) (Hash, error) {
	for _, s := range schemes {
		if strings.HasPrefix(text, s.prefix) {
			return Hash{text, s.verify}, s.check(text)
		}
	}
	switch {
	case strings.HasPrefix(text, "$$"):
		return Hash{}, errors.New("the hash has each $ doubled, as a Compose file needs; write them singly")
	case desCrypt.MatchString(text):
		return Hash{}, errors.New("the hash is DES crypt, which checks only 8 characters; " + setAgain)
	case strings.HasPrefix(text, "$") || strings.HasPrefix(text, "{"):
		return Hash{}, errors.New("the hash is of a kind that is not supported; " + setAgain)
	}
	return Hash{}, errors.New("has no hash after the user's name; " + setAgain)
}

func (s *scheme) check(text string) error {
	match := s.syntax.FindStringSubmatch(text)
	if match == nil {
		return fmt.Errorf("the %s hash is cut short or damaged; %s", s.name, setAgain)
	}
	if len(match) < 2 || match[1] == "" {
		return nil
	}
	least, most := minRounds, maxRounds
	if s.name == "bcrypt" {
		least, most = bcrypt.MinCost, maxBcryptCost
	}
	if cost, err := strconv.Atoi(match[1]); err != nil || cost < least || cost > most {
		return fmt.Errorf("the cost of the %s hash is not from %d to %d; %s", s.name, least, most, setAgain)
	}
	return nil
}

func verifyBcrypt(stored string, password []byte) bool {
	return bcrypt.CompareHashAndPassword([]byte(stored), password) == nil
}

func verifyCrypt(newCrypter func() crypt.Crypter) func(string, []byte) bool {
	return func(stored string, password []byte) bool {
		// The library's own Verify misreads a short salt that follows the rounds.
		settings := stored[:strings.LastIndexByte(stored, '$')]
		made, err := newCrypter().Generate(password, []byte(settings))
		return err == nil && subtle.ConstantTimeCompare([]byte(made), []byte(stored)) == 1
	}
}

// verifySHA1 takes whatever follows the digest for the salt.
func verifySHA1(stored string, password []byte) bool {
	_, encoded, _ := strings.Cut(stored, "}")
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(raw) < sha1.Size {
		return false
	}
	made := sha1.Sum(append(password[:len(password):len(password)], raw[sha1.Size:]...)) //nolint:gosec // see the import
	return subtle.ConstantTimeCompare(made[:], raw[:sha1.Size]) == 1
}

// verifyPlain compares digests, so that its time does not depend on the stored length.
func verifyPlain(stored string, password []byte) bool {
	a, b := sha256.Sum256([]byte(strings.TrimPrefix(stored, "{PLAIN}"))), sha256.Sum256(password)
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}
