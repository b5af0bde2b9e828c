// These tests hold the files of this folder against the real gateway and the real tools.
package deploy_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"go.yaml.in/yaml/v4"

	"example.com/plateau/internal/cli"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/testkit/testenv"
)

// TestMain puts plateau into PATH.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"plateau": func() { os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr)) },
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	check(t, err)
	return string(text)
}

func write(t *testing.T, name, text string) string {
	t.Helper()
	name = filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := exec.Command(testenv.Program(t, program), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return string(out)
}

// find returns what the pattern's group matches.
func find(t *testing.T, text, pattern string) string {
	t.Helper()
	match := regexp.MustCompile("(?m)" + pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("nothing matches %s", pattern)
	}
	return match[1]
}

// wantCommand fails unless plateau knows the command and its flags.
func wantCommand(t *testing.T, args []string) {
	t.Helper()
	if help := run(t, "plateau", append(args, "--help")...); !strings.Contains(help, "plateau "+args[0]) {
		t.Errorf("%q is no command", args)
	}
}

// wantTimeToDrain fails unless the config is sound and its drain ends before the kill.
func wantTimeToDrain(t *testing.T, text string, grace time.Duration) {
	t.Helper()
	cfg, err := config.Parse("plateau.yaml", []byte(text))
	check(t, err)
	if drain := cfg.DrainDelay + cfg.DrainTimeout; drain >= grace || len(cfg.Warnings) > 0 {
		t.Errorf("a drain of %v is killed after %v; warnings: %q", drain, grace, cfg.Warnings)
	}
}

func TestRulesPassPromtool(t *testing.T) {
	run(t, "promtool", "check", "config", "prometheus/prometheus.yml")
	run(t, "promtool", "test", "rules", "prometheus/rules_test.yml", "prometheus/baseline_test.yml")
	tests := read(t, "prometheus/rules_test.yml") + read(t, "prometheus/baseline_test.yml")
	for _, rule := range rules(t) {
		if !strings.Contains(tests, rule.Alert) || !strings.Contains(read(t, "../docs/deploy.md"), rule.Alert) {
			t.Errorf("%s lacks a test, or a line in the manual", rule.Alert)
		}
	}
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("systemd is Linux's")
	}
	unit := read(t, "systemd/plateau.service")
	wantCommand(t, strings.Fields(find(t, unit, `^ExecStart=\S+/plateau (.*)`)))
	wantCommand(t, strings.Fields(find(t, unit, `^ExecReload=\S+/plateau (.*)`)))
	grace, err := time.ParseDuration(find(t, unit, `^TimeoutStopSec=(.*)`))
	check(t, err)
	wantTimeToDrain(t, read(t, "plateau.yaml"), grace)

	// The programs must exist. An unknown key is only a warning, so any word of the unit fails.
	here := regexp.MustCompile(`(?m)^(Exec\w+)=\S+`).ReplaceAllString(unit, "$1="+testenv.Program(t, "plateau"))
	if out := run(t, "systemd-analyze", "verify", write(t, "plateau.service", here)); strings.Contains(out, "plateau.service") {
		t.Error(out)
	}
}

func TestDockerfileFitsTheRepository(t *testing.T) {
	dockerfile := read(t, "Dockerfile")
	if image, needed := find(t, dockerfile, `golang:(\S+)`), find(t, read(t, "../go.mod"), `^go (\d+\.\d+)`); image != needed {
		t.Errorf("the image has Go %s, and go.mod asks for %s", image, needed)
	}
	var command []string
	check(t, json.Unmarshal([]byte(find(t, dockerfile, `^CMD (.*)`)), &command))
	wantCommand(t, command)
	run(t, "plateau", "check", "--config", "../"+find(t, dockerfile, `^COPY (\S+) `+command[2]+`$`))
	if stamp := find(t, dockerfile, `(-X \S+=)`); !strings.Contains(read(t, "release/contents.go"), stamp) {
		t.Errorf("releases are not stamped with %s", stamp)
	}
}

// A manifest is what these tests need of an object. The tests in
// kubernetes/e2e give the whole to an API server.
type manifest struct {
	Data map[string]string
	Spec struct {
		Template struct {
			Spec struct {
				Grace      int `yaml:"terminationGracePeriodSeconds"`
				Containers []struct {
					Args []string
					Env  []struct{ Name string }
				}
			}
		}
	}
}

func firstManifest(t *testing.T, file string) (m manifest) {
	t.Helper()
	check(t, yaml.NewDecoder(strings.NewReader(read(t, file))).Decode(&m))
	return m
}

func TestKubernetesGivesTheGatewayWhatItNeeds(t *testing.T) {
	pod := firstManifest(t, "kubernetes/gateway.yaml").Spec.Template.Spec
	wantCommand(t, pod.Containers[0].Args)
	for _, variable := range pod.Containers[0].Env {
		t.Setenv(variable.Name, "the-secret-in-"+variable.Name)
	}
	wantTimeToDrain(t, firstManifest(t, "kubernetes/config.yaml").Data["plateau.yaml"], time.Duration(pod.Grace)*time.Second)
	for file := range strings.SplitSeq(find(t, read(t, "kubernetes/kustomization.yaml"), `^resources: \[(.*)\]`), ", ") {
		firstManifest(t, "kubernetes/"+file)
	}
}
