package config_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/testkit/certstest"
	"example.com/plateau/internal/testkit/manual"
)

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// exampleFolder holds the files that examples name.
func exampleFolder(t *testing.T) string {
	dir, ca := t.TempDir(), certstest.NewCA(t)
	leaf := ca.Server()
	for name, text := range map[string][]byte{
		"cert.pem": leaf.CertPEM, "other.pem": leaf.CertPEM, "client.pem": leaf.CertPEM,
		"key.pem": leaf.KeyPEM, "other-key.pem": leaf.KeyPEM, "client-key.pem": leaf.KeyPEM,
		"ca.pem": []byte(readFile(t, ca.File)), "tickets.txt": []byte(strings.Repeat("ab", 32)),
		"50x.html": []byte("<h1>Sorry</h1>"), "secret.txt": []byte(strings.Repeat("cd", 32)),
		"staff.htpasswd": []byte("ada:{PLAIN}lovelace"), "keys.txt": []byte("billing " + strings.Repeat("ef", 24)),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, root := range []string{"dist", "public", "site"} {
		if err := os.CopyFS(filepath.Join(dir, root), fstest.MapFS{"index.html": {}}); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// omittedSections stand in for those that the manual leaves out as beside its point.
const omittedSections = "<<: {listeners: ':80', upstreams: {orders: 'http://orders'}, routes: {path: /, respond: {}}}"

func TestExamplesLoadWithoutWarnings(t *testing.T) {
	t.Setenv("PORT", "")
	files, _ := filepath.Glob("../../examples/*.yaml")
	var blocks []string
	for _, page := range manual.Pages(t) {
		for _, block := range page.Blocks() {
			if block.Language == "yaml" { // YAML that is not a config is fenced as yml
				blocks = append(blocks, block.Text)
			}
		}
	}
	if len(files) == 0 || len(blocks) == 0 {
		t.Fatalf("found %d files and %d blocks", len(files), len(blocks))
	}
	var examples []string
	for _, file := range files {
		examples = append(examples, readFile(t, file))
	}
	for _, block := range blocks {
		examples = append(examples, block+omittedSections)
	}
	name := filepath.Join(exampleFolder(t), "example.yaml")
	for _, text := range examples {
		if c, err := config.Parse(name, []byte(text)); err != nil {
			t.Errorf("%s\n%v", text, err)
		} else if len(c.Warnings) > 0 {
			t.Errorf("%s\n%v", text, c.Warnings)
		}
	}
}

func TestTheManualNamesEveryKey(t *testing.T) {
	var spans []string
	for _, page := range manual.Pages(t) {
		spans = append(spans, page.Spans()...)
	}
	code := strings.Join(spans, " ")
	sources, _ := filepath.Glob("../../gateway/spec/*.go")
	keys := 0
	for _, source := range sources {
		for _, key := range regexp.MustCompile(`key:"(\w+)"`).FindAllStringSubmatch(readFile(t, source), -1) {
			if keys++; !regexp.MustCompile(`\b` + key[1] + `\b`).MatchString(code) {
				t.Errorf("%s has the key %s, which the manual lacks", source, key[1])
			}
		}
	}
	if keys == 0 {
		t.Error("found no keys in the source")
	}
}
