package nginx_test

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"example.com/plateau/internal/config/nginx"
	"example.com/plateau/internal/testkit/certstest"
	"example.com/plateau/internal/testkit/testenv"
)

// Each archive has a site.conf, the requests to send, a list of files to make, and any directives that must be
// reported as lost. Names such as @A stand for addresses.
// The site runs in nginx and, imported, in Plateau, and every response must be the same.
func TestAgreesWithNginx(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs several loopback addresses")
	}
	program := testenv.Program(t, "nginx", "/usr/sbin/nginx")
	names, _ := filepath.Glob("testdata/agree/*.txtar")
	if len(names) == 0 {
		t.Fatal("there are no cases")
	}
	for _, name := range names {
		t.Run(strings.TrimSuffix(filepath.Base(name), ".txtar"), func(t *testing.T) {
			t.Parallel()
			agree(t, program, name)
		})
	}
}

func agree(t *testing.T, program, name string) {
	archive, err := txtar.ParseFile(name)
	if err != nil {
		t.Fatal(err)
	}
	dir, leaf := t.TempDir(), certstest.NewCA(t).Issue(certstest.Spec{Names: []string{"shop.test"}})
	ports := map[string]string{"PORT": reservePort(t), "OTHER": reservePort(t), "TLS": reservePort(t)}
	fill := strings.NewReplacer(
		"@PORT", nginxIP+":"+ports["PORT"], "@OTHER", nginxIP+":"+ports["OTHER"], "@TLS", nginxIP+":"+ports["TLS"],
		"@AUTH", startAuth(t), "@A", startServer(t, "A"), "@B", startServer(t, "B"), "@PHP", startFastCGI(t), "@DOWN", downIP+":"+reservePort(t),
		"@CERT", leaf.CertFile, "@KEY", leaf.KeyFile, "@DIR", dir,
	)
	parts := map[string]string{}
	for _, file := range archive.Files {
		parts[file.Name] = fill.Replace(string(file.Data))
	}
	for path := range strings.FieldsSeq(parts["files"]) {
		if strings.HasSuffix(path, "/") {
			path += "unlisted"
		}
		parts[path] = "the file " + path
	}
	for path, content := range parts {
		writeFile(t, filepath.Join(dir, path), content)
	}
	result, err := nginx.Import(filepath.Join(dir, "site.conf"), strings.NewReader(strings.ReplaceAll(parts["site.conf"], nginxIP, plateauIP)), nginx.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var lost strings.Builder
	for _, loss := range result.Lost {
		lost.WriteString(loss.Directive + "\n")
	}
	if lost.String() != parts["lost"] {
		t.Errorf("not carried over: %v\nwant: %s", result.Lost, parts["lost"])
	}
	startNginx(t, program, dir)
	startPlateau(t, result)
	for request := range strings.Lines(strings.TrimSpace(parts["requests"])) {
		request = strings.TrimSpace(request)
		if want, got := exchange(t, nginxIP, ports, request), exchange(t, plateauIP, ports, request); got != want {
			t.Errorf("%s\nnginx: %s\nPlateau: %s", request, want, got)
		}
	}
	if t.Failed() || testing.Verbose() {
		t.Logf("the config:\n%s", result.YAML)
	}
}
