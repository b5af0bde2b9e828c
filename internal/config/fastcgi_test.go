package config_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"example.com/plateau/internal/config"
)

var defaultBuffers = config.Buffers{Dir: os.TempDir(), Memory: 64 << 20, BodyMemory: 256 << 10, Disk: 4 << 30}

func TestFastCGIMistakes(t *testing.T) {
	php := func(keys string) string { return withUpstream("{servers: 'fastcgi://php', " + keys + "}") }
	for text, want := range map[string]string{
		php(""):                                                                 "has no fastcgi; say where the scripts are",
		php("fastcgi: {script: a.php}"):                                         "has no root",
		php("fastcgi: /w, warm_connections: 1"):                                 "would hold a FastCGI worker",
		php("fastcgi: {root: /w, script: '*.php'}"):                             "is a pattern",
		php("fastcgi: {root: /w, scripts: '/a/*'}"):                             "would run any kind of file",
		php("fastcgi: {root: /w, scripts: '/*/a.php'}"):                         "set local_root",
		php("fastcgi: {root: /w, params: {A: '{client.ipp}'}}"):                 "did you mean {client.ip}",
		php("fastcgi: {root: /w, params: {SCRIPT_FILENAME: '{request.path}'}}"): "could choose what runs",
		withUpstream("{servers: ['fastcgi://a', 'http://b'], fastcgi: /w}"):     "not every server speaks it",
		withForwarding("fastcgi: {script: a.php}"):                              "has no effect",
		withTop("buffers: {memory: 1KiB}"):                                      "use at least 1MiB",
	} {
		if _, err := config.Parse("plateau.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}

func TestFlagsRunTheScriptsOfTheServedFolder(t *testing.T) {
	flags := config.Flags{Listen: ":8080", To: "fastcgi://127.0.0.1:9000"}
	_, err := config.FromFlags(flags)
	wantEqual(t, fmt.Sprint(err), `--to "fastcgi://127.0.0.1:9000" needs the scripts' folder; name it with --files, or use --config if only the server has it`)

	flags.Files = t.TempDir()
	cfg, err := config.FromFlags(flags)
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, cfg.Upstreams[0].FastCGI.Root, flags.Files)
}
