package provision_test

import (
	"reflect"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"example.com/plateau/kubernetes/internal/objects"
	"example.com/plateau/kubernetes/internal/provision"
)

func TestEveryOwnerGetsAValidNameOfItsOwn(t *testing.T) {
	long, taken := strings.Repeat("a", 250), map[string]bool{}
	for _, kind := range []string{"Gateway", "IngressClass"} {
		for _, owner := range []string{"web", "a.b", "a-b", "xa-b", "1st", long + "x", long + "y"} {
			name := provision.NameFor(objects.Key{Kind: kind, Name: owner})
			if mistakes := validation.IsDNS1035Label(name); mistakes != nil || taken[name] {
				t.Errorf("%s %s gets %s: taken %v, %v", kind, owner, name, taken[name], mistakes)
			}
			taken[name] = true
		}
	}
}

func TestAGatewaysLabelsCannotPointItsServiceAtOtherPods(t *testing.T) {
	d := provision.DataPlane{NamespacedName: types.NamespacedName{Name: "web-plateau"}, Labels: map[string]string{provision.Label: "other-plateau"}}
	all := d.Objects(provision.Controller{})
	selector, pod := all[1].(*corev1.Service).Spec.Selector, all[2].(*appsv1.Deployment).Spec.Template
	if selector[provision.Label] != d.Name || pod.Labels[provision.Label] != d.Name {
		t.Errorf("the Service selects %v, and the pod has %v", selector, pod.Labels)
	}
}

func TestAChangeOfListenersRestartsNoPod(t *testing.T) {
	before, after := provision.DataPlane{Ports: []int32{80}}, provision.DataPlane{Ports: []int32{80, 443}, Address: "192.0.2.1"}
	if !reflect.DeepEqual(before.Objects(provision.Controller{})[2], after.Objects(provision.Controller{})[2]) {
		t.Error("the Deployment changed")
	}
}

func TestPodsHaveTheControllersPullSecrets(t *testing.T) {
	secrets := []corev1.LocalObjectReference{{Name: "registry"}}
	pod := new(provision.DataPlane).Objects(provision.Controller{PullSecrets: secrets})[2].(*appsv1.Deployment).Spec.Template.Spec
	if !reflect.DeepEqual(pod.ImagePullSecrets, secrets) {
		t.Errorf("got %v", pod.ImagePullSecrets)
	}
}

func TestOnlyWhatAnEarlierOwnerLeftIsTakenOver(t *testing.T) {
	d := provision.DataPlane{NamespacedName: types.NamespacedName{Name: "web-plateau"}, Owner: metav1.OwnerReference{Kind: "Gateway", Name: "web", UID: "new"}}
	labels := map[string]string{provision.Label: d.Name}
	ownedBy := func(name string) []metav1.OwnerReference {
		return []metav1.OwnerReference{{Kind: "Gateway", Name: name, UID: "old", Controller: new(true)}}
	}
	for _, test := range []struct {
		object metav1.ObjectMeta
		want   bool
	}{
		{metav1.ObjectMeta{Labels: labels}, true},
		{metav1.ObjectMeta{Labels: labels, OwnerReferences: ownedBy("web")}, true},
		{metav1.ObjectMeta{Labels: labels, OwnerReferences: ownedBy("other")}, false},
		{metav1.ObjectMeta{OwnerReferences: ownedBy("web")}, false},
		{metav1.ObjectMeta{}, false},
	} {
		if got := d.MayTake(&test.object); got != test.want {
			t.Errorf("got %v for %v and %v", got, test.object.Labels, test.object.OwnerReferences)
		}
	}
}
