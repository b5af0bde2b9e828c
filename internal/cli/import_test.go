package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// The scripts have a server at $URL, which adds each request to the file "received".
func TestImport(t *testing.T) {
	runScripts(t, testscript.Params{Dir: "testdata/import", Setup: func(env *testscript.Env) error {
		received, err := os.Create(filepath.Join(env.WorkDir, "received"))
		if err != nil {
			return err
		}
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			fmt.Fprintf(received, "%s %s auth=%s body=%s\n", r.Method, r.RequestURI, r.Header.Get("Authorization"), body)
		}))
		env.Defer(func() {
			server.Close()
			received.Close()
		})
		env.Setenv("URL", server.URL)
		return nil
	}})
}
