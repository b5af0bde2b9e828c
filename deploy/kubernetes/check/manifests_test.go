// Package check decodes the manifests with Kubernetes' own types. It is a module
// apart, so that Plateau does not depend on them.
package check

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	apps "k8s.io/api/apps/v1"
	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	policy "k8s.io/api/policy/v1"
	rbac "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
)

// decode refuses unknown kinds, and fields that are unknown, repeated or of the wrong type.
func decode(document []byte) (runtime.Object, error) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(apps.AddToScheme, batch.AddToScheme, core.AddToScheme, networking.AddToScheme, policy.AddToScheme, rbac.AddToScheme)
	if err := groups.AddToScheme(scheme); err != nil {
		return nil, err
	}
	strict := json.NewSerializerWithOptions(json.DefaultMetaFactory, scheme, scheme, json.SerializerOptions{Yaml: true, Strict: true})
	object, _, err := strict.Decode(document, nil, nil)
	return object, err
}

// manifests returns the objects of one type from all files.
func manifests[T runtime.Object](t *testing.T) (found []T) {
	t.Helper()
	files, _ := filepath.Glob("../*.yaml")
	for _, file := range files {
		if filepath.Base(file) == "kustomization.yaml" {
			continue
		}
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for document := range bytes.SplitSeq(text, []byte("\n---\n")) {
			object, err := decode(document)
			if err != nil {
				t.Fatalf("%s: %v", file, err)
			}
			if wanted, ok := object.(T); ok {
				found = append(found, wanted)
			}
		}
	}
	if len(found) == 0 {
		t.Fatalf("no manifest is a %T", *new(T))
	}
	return found
}

func TestDecodingIsStrict(t *testing.T) {
	const service = "apiVersion: v1\nkind: Service\n"
	if _, err := decode([]byte(service + "spec: {clusterIP: None}")); err != nil {
		t.Fatal(err)
	}
	for _, mistake := range []string{"spec: {clusterIp: None}", "spec: {}\nspec: {}", "spec: {ports: 80}"} {
		if _, err := decode([]byte(service + mistake)); err == nil {
			t.Errorf("accepted %q", mistake)
		}
	}
}

// selected returns the one pod of a Deployment that has the labels.
func selected(t *testing.T, by string, selector map[string]string) core.PodSpec {
	t.Helper()
	var pods []core.PodSpec
	for _, d := range manifests[*apps.Deployment](t) {
		if labels.SelectorFromSet(selector).Matches(labels.Set(d.Spec.Template.Labels)) {
			pods = append(pods, d.Spec.Template.Spec)
		}
	}
	if len(pods) != 1 {
		t.Fatalf("%s selects the pods of %d deployments", by, len(pods))
	}
	return pods[0]
}

func wantPort(t *testing.T, by string, c core.Container, name string) {
	t.Helper()
	if !slices.ContainsFunc(c.Ports, func(p core.ContainerPort) bool { return p.Name == name }) {
		t.Errorf("%s names the port %q, which container %s lacks", by, name, c.Name)
	}
}

func TestSelectorsAndPortsLeadSomewhere(t *testing.T) {
	for _, s := range manifests[*core.Service](t) {
		for _, port := range s.Spec.Ports {
			wantPort(t, s.Name, selected(t, s.Name, s.Spec.Selector).Containers[0], port.TargetPort.String())
		}
	}
	for _, b := range manifests[*policy.PodDisruptionBudget](t) {
		selected(t, b.Name, b.Spec.Selector.MatchLabels)
	}
	for _, p := range manifests[*networking.NetworkPolicy](t) {
		selected(t, p.Name, p.Spec.PodSelector.MatchLabels)
		selected(t, p.Name, p.Spec.Ingress[0].From[0].PodSelector.MatchLabels)
	}
	for _, d := range manifests[*apps.Deployment](t) {
		c := selected(t, d.Name, d.Spec.Selector.MatchLabels).Containers[0]
		for _, probe := range []*core.Probe{c.LivenessProbe, c.ReadinessProbe} {
			if probe != nil && probe.HTTPGet != nil {
				wantPort(t, "a probe", c, probe.HTTPGet.Port.String())
			}
		}
	}
}

func TestMountsHaveTheirVolumes(t *testing.T) {
	configMap := manifests[*core.ConfigMap](t)
	for _, d := range manifests[*apps.Deployment](t) {
		pod := d.Spec.Template.Spec
		for _, mount := range pod.Containers[0].VolumeMounts {
			i := slices.IndexFunc(pod.Volumes, func(v core.Volume) bool { return v.Name == mount.Name })
			if i < 0 {
				t.Fatalf("%s mounts %s, which is no volume", d.Name, mount.Name)
			}
			if from := pod.Volumes[i].ConfigMap; from != nil {
				if !slices.ContainsFunc(configMap, func(m *core.ConfigMap) bool { return m.Name == from.Name }) {
					t.Errorf("%s mounts the unknown ConfigMap %s", d.Name, from.Name)
				}
				if mount.SubPath != "" {
					t.Errorf("%s mounts its config with subPath, which never sees an update", d.Name)
				}
			}
		}
	}
}
