package gateway_test

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// exported returns the declaration of each exported name, field and method of a package.
func exported(t *testing.T, path string) map[string]string {
	file, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.Export}}", path).Output()
	if err != nil {
		t.Fatal(err)
	}
	open := func(string) (io.ReadCloser, error) { return os.Open(strings.TrimSpace(string(file))) }
	pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path)
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]string{}
	add := func(prefix string, object types.Object, shown types.Type) {
		if object.Exported() {
			all[prefix+object.Name()] = shown.String()
		}
	}
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		named, isNamed := types.Unalias(object.Type()).(*types.Named)
		if add("", object, types.Unalias(object.Type())); !isNamed || !object.Exported() {
			continue
		}
		for method := range named.Methods() {
			add(name+".", method, method.Type())
		}
		if fields, ok := named.Underlying().(*types.Struct); ok {
			for field := range fields.Fields() {
				add(name+".", field, field.Type())
			}
		} else {
			all[name] += " " + named.Underlying().String()
		}
	}
	return all
}

func TestTheAPIIsSmallAndHasNoInternalType(t *testing.T) {
	var names []string
	for _, path := range []string{"example.com/plateau/gateway/spec", "example.com/plateau/gateway"} {
		names = nil
		for name, declared := range exported(t, path) {
			if names = append(names, name); strings.Contains(declared, "/internal/") {
				t.Errorf("%s exports %s, which is %s", path, name, declared)
			}
		}
	}
	slices.Sort(names)
	const want = "Check Gateway Gateway.Addr Gateway.AdminAddr Gateway.Apply Gateway.SetServers Gateway.Shutdown Literal Options Options.Logger Options.Memory Options.OnBadRoute Start"
	if got := strings.Join(names, " "); got != want {
		t.Errorf("package gateway exports %s, want %s", got, want)
	}
}
