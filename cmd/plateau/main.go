// Plateau is an API gateway that keeps services up under overload, and a load tester
// that finds a service's capacity.
package main

import (
	"os"

	"example.com/plateau/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr))
}
