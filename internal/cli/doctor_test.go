package cli_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestDoctor gives each script a server at $URL that has no profiles, and that
// closes the connection after a request for /?closing=yes. The tests of what the
// doctor finds are with its package.
func TestDoctor(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/":
			http.NotFound(w, r)
		case r.URL.Query().Has("closing"):
			w.Header().Set("Connection", "close")
		}
	}))
	t.Cleanup(server.Close)
	runScripts(t, testscript.Params{Dir: "testdata/doctor", Setup: func(env *testscript.Env) error {
		env.Setenv("URL", server.URL)
		return nil
	}})
}
