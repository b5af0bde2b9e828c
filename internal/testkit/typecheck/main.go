// Typecheck checks that the module compiles for other platforms, in a fraction of the time that building it for each would take.
//
//	go run ./internal/testkit/typecheck darwin/arm64 windows/amd64
package main

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	for _, platform := range os.Args[1:] {
		system, processor, _ := strings.Cut(platform, "/")
		loaded, err := packages.Load(&packages.Config{
			// With NeedDeps, dependencies are read as source and nothing is compiled.
			Mode: packages.NeedName | packages.NeedTypes | packages.NeedTypesSizes | packages.NeedImports | packages.NeedDeps,
			Env:  append(os.Environ(), "GOOS="+system, "GOARCH="+processor, "CGO_ENABLED=0"),
		}, "./...")
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		if err != nil || packages.PrintErrors(loaded) > 0 {
			fmt.Fprintln(os.Stderr, "the module does not compile for", platform)
			os.Exit(1)
		}
	}
}
