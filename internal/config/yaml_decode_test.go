package config_test

import (
	"reflect"
	"testing"

	"example.com/plateau/internal/config"
)

// A file can say nothing that a Spec cannot: lines and texts serve only messages.
func TestASpecHoldsAllThatItsFileSays(t *testing.T) {
	text := readFile(t, "testdata/large.yaml")
	t.Chdir(exampleFolder(t))
	fromFile, fromSpec := mustParse(t, text), mustBuild(t, config.DecodeYAML(text), config.Options{})
	fromFile.Hash, fromFile.SecretFiles = "", fromFile.SecretFiles[1:] // less its own name
	for _, c := range []*config.Config{fromFile, fromSpec} {
		// Pools hold functions, which never compare equal.
		c.Redis.TLS.RootCAs, c.Listeners[0].TLS.ClientCAs, c.Upstreams[0].TLS.RootCAs, c.Auths[1].Remote.RootCAs = nil, nil, nil, nil
	}
	if !reflect.DeepEqual(fromFile, fromSpec) {
		t.Error("the config from the file differs from that of its Spec alone")
	}
}
