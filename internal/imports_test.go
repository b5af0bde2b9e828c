package internal_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "example.com/plateau/"

// layers is the table in docs/architecture.md, from the top. A package imports
// only from its own layer and those below. One that is not named here is a
// helper, and may be imported by any.
var layers = [][]string{
	{"cmd"},
	{"internal/cli"},
	{"internal/demo"},
	{"gateway"},
	{"internal/gateway", "internal/lab"},
	importable,
	{"internal/config"},
	{"gateway/spec"},
	{"internal/control"},
	{"internal/adaptive"},
	{"internal/transport"},
	{"internal/http3"},
	{"internal/multiplex"},
	{"internal/wire"},
	{"internal/http1", "internal/http2", "internal/fastcgi", "internal/socket"},
	{"internal/httpmsg"},
	{"internal/sys", "internal/files", "internal/format"},
}

var importable = []string{"server", "client", "dnscache", "ratelimit", "overload", "memlimit", "prom"}

// notInPlainState is what code that must run in virtual time does not import.
var notInPlainState = []string{"net", "os", "sync", "log", "internal/transport"}

// bans say what else a package, with those beneath it, must not import.
var bans = []struct {
	from, to []string
	why      string
}{
	{[]string{"internal/gateway"}, []string{"internal/lab"}, "the gateway does not know the lab"},
	{[]string{"internal/lab"}, []string{"internal/gateway"}, "the lab does not know the gateway"},
	{[]string{"internal/gateway/proxy"}, []string{"internal/gateway/admin", "internal/certs", "internal/redisconn"}, "the request path leaves the life cycle to package gateway"},
	{[]string{"internal/http1", "internal/http2", "internal/fastcgi", "internal/httpmsg"}, []string{"os", "time", "sync", "syscall", "internal/socket", "internal/sys/mono"}, "the codec has no socket, clock or goroutine"},
	{[]string{"internal/gateway/proxy", "internal/gateway/auth", "internal/lab"}, []string{"internal/http1", "internal/http2", "internal/http3"}, "only adapters know a codec"},
	{[]string{"internal/socket"}, []string{"internal/http1", "internal/http2", "internal/httpmsg", "net/http"}, "sockets know no protocol"},
	{[]string{"internal/control"}, notInPlainState, "controllers are plain state"},
	{importable, []string{"internal/config", "internal/transport", "internal/socket"}, "importable packages deal in net/http's own types"},
}

func within(pkg string, trees ...string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return pkg == tree || strings.HasPrefix(pkg, tree+"/") })
}

// layerOf is the lowest that has pkg or a folder above it, or -1.
func layerOf(pkg string) int {
	for i, trees := range slices.Backward(layers) {
		if within(pkg, trees...) {
			return i
		}
	}
	return -1
}

// imports maps each package to what its files for any system import, tests apart.
// The module's own packages go by their folders.
func imports(t *testing.T) map[string][]string {
	root, all := os.DirFS(".."), map[string][]string{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (name == "bench" || entry.Name() == "testdata" || entry.Name()[0] == '.'):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		pkg := path.Dir(name)
		all[pkg] = append(all[pkg], fileImports(t, path.Join("..", name))...)
		return nil
	})
	if err != nil || !slices.Contains(all["internal/gateway/proxy"], "internal/httpmsg") {
		t.Fatalf("cannot read the module's imports: %v", err)
	}
	return all
}

func fileImports(t *testing.T, name string) (imported []string) {
	file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
	if err != nil {
		t.Fatal(err)
	}
	for _, spec := range file.Imports {
		imported = append(imported, strings.TrimPrefix(strings.Trim(spec.Path.Value, `"`), module))
	}
	return imported
}

// reach returns what pkg imports, also by way of helpers.
func reach(all map[string][]string, pkg string) (reached []string) {
	for queue := slices.Clone(all[pkg]); len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; !slices.Contains(reached, next) {
			if reached = append(reached, next); layerOf(next) < 0 {
				queue = append(queue, all[next]...)
			}
		}
	}
	return reached
}

func TestImportsPointDown(t *testing.T) {
	all := imports(t)
	for pkg := range all {
		for _, imported := range reach(all, pkg) {
			if layer := layerOf(imported); layer >= 0 && layer < layerOf(pkg) {
				t.Errorf("%s imports %s, which is above it", pkg, imported)
			}
		}
	}
}

func TestBannedImports(t *testing.T) {
	for pkg, direct := range imports(t) {
		for _, imported := range direct {
			for _, ban := range bans {
				if within(pkg, ban.from...) && within(imported, ban.to...) {
					t.Errorf("%s imports %s, but %s", pkg, imported, ban.why)
				}
			}
			if imported == "unsafe" && within(pkg, append([]string{"internal/gateway", "internal/http1", "internal/httpmsg", "internal/wire", "internal/transport"}, importable...)...) {
				t.Errorf("%s imports unsafe, which on a request's way belongs in internal/socket", pkg)
			}
		}
	}
}

// The gate shares its package with the Limiter, which has the lock and the log.
func TestTheGateIsPlainState(t *testing.T) {
	names, _ := filepath.Glob("adaptive/gate*.go")
	if len(names) == 0 {
		t.Fatal("cannot find the gate's files")
	}
	for _, name := range append(names, "adaptive/class_key.go") {
		for _, imported := range fileImports(t, name) {
			if within(imported, notInPlainState...) && !strings.HasSuffix(name, "_test.go") {
				t.Errorf("%s imports %s, but the gate is plain state", name, imported)
			}
		}
	}
}

func TestTheBinaryLinksNoTestHelper(t *testing.T) {
	all := imports(t)
	for linked, i := []string{"cmd/plateau"}, 0; i < len(linked); i++ {
		for _, imported := range all[linked[i]] {
			if within(imported, "testing", "internal/testkit") {
				t.Errorf("the binary links %s, which imports %s", linked[i], imported)
			}
			if !slices.Contains(linked, imported) {
				linked = append(linked, imported)
			}
		}
	}
}
