package credentials_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/plateau/internal/credentials"
)

// hashes are of one password. Apache's htpasswd and OpenSSL wrote most of them.
const password = "pä:ss word"

var hashes = []string{
	"$2y$04$Nzo/oEBHjwIgzKhz4GpOOuH7Jr10MYwHqR2LRYxwsyfCw8E5qtX6y",
	"$apr1$OPcbXKTC$pesd5.oemJV5wu4lJ7sLF0",
	"$5$kQ0PSsTZEVDYx9Zn$4q9dNpQ/ISM0w/QAh7.KF5jLVpmjH4Ydbl5raSAl325",
	"$6$rounds=1000$Wo/1EMlqIh1vm283$VipQiMawrdOHHt9t67Iq8Gyh7H/cxsJWR/XmrbAfq1iT36n5uP6yD.UZnNdkNDWe4Kcntqv2Dim4LNt30Ld/E.",
	"{SHA}/d0qRu2FYnX+4dqdYZ//rSg3RX4=",
	"$1$Mwi0Su0v$cnkBN22VQQVgShOF2NSzH1",
	"$apr1$ab$kARkSkd.DtQK2gqEx6GZM0",
	"$6$T.TY5gQKm1TlTh9B$E.kVBmvA0TxPCsHeTac5/HenTOZpLK19Nb99C5hzcle1bI3p3ci9elAUFbFBC1trC5alzToIDKqgukt4dQ64M0",
	"$5$rounds=1000$ab$VW.XyvIa3qSUdUsjPkppbVqxF2fzNgNydXyZmCtQqC8",
	"{SSHA}D6kFjc919SKn9cDMFBJBS1wXz61zYWx0",
	"{SSHA}zjMHfyHJlwKMBQ5IV2Nu4qKoKCNzYWx0c2FsdA==",
	"{PLAIN}" + password,
}

func TestEachKindOfHashAdmitsOnlyItsPassword(t *testing.T) {
	for _, text := range append(hashes, "$2a"+hashes[0][3:], "$2b"+hashes[0][3:]) {
		hash, err := credentials.ParseHash(text)
		if err != nil || !hash.Verify([]byte(password)) {
			t.Errorf("%s refuses its password: %v", text, err)
			continue
		}
		for _, wrong := range []string{"", password + " ", text} {
			if hash.Verify([]byte(wrong)) {
				t.Errorf("%s admits %q", text, wrong)
			}
		}
	}
}

func TestAnHtpasswdFileAsPeopleSaveIt(t *testing.T) {
	file := filepath.Join(t.TempDir(), "users")
	text := fmt.Sprintf("\uFEFF# staff\r\n\r\n ada : %s \r\n\uFEFFbob b:%[1]s:a comment: here\r\nold:!%[1]s\r\nold:%[1]s\r\nada:{PLAIN}later", hashes[1])
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	h, err := credentials.ReadHtpasswd(file)
	if err != nil {
		t.Fatal(err)
	}
	var got string
	for _, u := range h.Users {
		got += fmt.Sprint(u.Name, "=", u.Hash.Text == hashes[1], " ")
	}
	if got != "ada=true bob b=true " || len(h.Warnings) != 2 || !strings.HasSuffix(h.Warnings[1], "users:7: has no effect, since line 3 has the same user") {
		t.Errorf("got %s with the warnings %q", got, h.Warnings)
	}
}

func wantMistake(t *testing.T, line string, err error, want string) {
	t.Helper()
	if got := fmt.Sprint(err); !strings.HasPrefix(got, "file:2: ") || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
		t.Errorf("%s\n got: %s\nwant: %s", line, got, want)
	}
}

func TestMistakesInAnHtpasswdFile(t *testing.T) {
	for line, want := range map[string]string{
		"ada hunter2":                "is not user:hash",
		"ada:hunter2":                "has no hash",
		"ada:":                       "has no hash",
		":" + hashes[1]:              "needs a name",
		"a\u200bda:" + hashes[1]:     "invisible character",
		"ada:hunter2rBl0xE":          "DES crypt",
		"ada:$y$j9T$hunter2$abc":     "not supported",
		"ada:$$apr1$$hunter2$$abc":   "each $ doubled",
		"ada:$apr1$hunter2$abc":      "apr1 hash is cut short",
		"ada:$2y$31" + hashes[0][6:]: "not from 4 to 17",
		"ada:{SSHA}hunter2=":         "cut short",
		"ada:" + strings.Replace(hashes[3], "=1000", "=999999999", 1): "not from 1000 to 10000000",
	} {
		_, err := credentials.ParseHtpasswd("file", "\n"+line)
		wantMistake(t, line, err, want)
	}
}

const key = "hunter2-hunter2-hunter2="

func TestTheFormsOfAKeyEntry(t *testing.T) {
	digest := sha256.Sum256([]byte(key))
	for line, want := range map[string]string{
		"app " + key:                             "{app []}",
		`"The App": ` + key:                      "{The App []}",
		"app : " + key:                           "{app []}",
		"app:" + key:                             "{app []}",
		"\tapp:  \"" + key + "\"  # a comment":   "{app []}",
		fmt.Sprintf("app:SHA256:%X", digest):     "{app []}",
		fmt.Sprintf("app sha256:%x a=b", digest): "{app [{a b}]}",
		`"The App" ` + key + ` scope=a:read,b "team=Data Eng"`: "{The App [{scope a:read,b} {team Data Eng}]}",
	} {
		keys, err := credentials.ParseAPIKeys("file", line)
		if got := fmt.Sprint(keys[digest]); err != nil || got != want || len(keys) != 1 {
			t.Errorf("%s: got %s, %v", line, got, err)
		}
	}
}

func TestMistakesInAKeyFile(t *testing.T) {
	for line, want := range map[string]string{
		key:                                  "is not a name and a key",
		"app," + key:                         "is not a name and a key",
		"sha256:" + strings.Repeat("ab", 32): "is not a name and a key",
		"app hunter2":                        "needs 16 to 1024 characters",
		"app sha256:hunter2":                 "64 hexadecimal digits",
		"app " + hashes[0]:                   "hash of another kind",
		"app ${KEY_OF_THE_APP_HERE}":         "placeholder",
		"app md5:" + key:                     "hash of another kind",
		"The App hunter2-hunter2-hunter2":    "not a claim",
		"app " + key + " a=1 A=2":            "claim A twice",
		"app " + key + " sub=root":           "always the key's name",
		"app " + key + " " + key:             "claim 1 needs",
		"app “" + key + "”":                  "straight double quotes",
		"app first-key-0123456789":           `also that of "first"`,
	} {
		_, err := credentials.ParseAPIKeys("file", "first first-key-0123456789\n"+line)
		wantMistake(t, line, err, want)
	}
}

// Whatever a file holds, its names and claims are fit for a header.
func FuzzFiles(f *testing.F) {
	f.Add("ada:" + hashes[1] + ":note\n#\n")
	f.Add(`"a\tb": ` + key + ` "c=d\n"`)
	f.Fuzz(func(t *testing.T, text string) {
		var values []string
		if h, err := credentials.ParseHtpasswd("file", text); err == nil {
			for _, u := range h.Users {
				values = append(values, u.Name)
			}
		}
		keys, _ := credentials.ParseAPIKeys("file", text)
		for _, holder := range keys {
			values = append(values, holder.Name)
			for _, c := range holder.Claims {
				values = append(values, c.Value)
			}
		}
		for _, value := range values {
			if value == "" || value != strings.TrimSpace(value) || strings.ContainsAny(value, "\r\n\x00") {
				t.Errorf("%q gives %q", text, value)
			}
		}
	})
}
