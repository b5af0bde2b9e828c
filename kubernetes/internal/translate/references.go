package translate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/kubernetes/internal/api"
	"example.com/plateau/kubernetes/internal/objects"
)

// A reference names an object. Plateau follows only those to the core group.
type reference struct {
	group gwv1.Group
	objects.Key
}

func refer(from objects.Key, group gwv1.Group, kind gwv1.Kind, namespace *gwv1.Namespace, name gwv1.ObjectName) reference {
	return reference{group, objects.Key{Kind: string(kind), Namespace: string(ptr.Deref(namespace, gwv1.Namespace(from.Namespace))), Name: string(name)}}
}

func (r reference) is(kinds ...string) bool { return r.group == "" && slices.Contains(kinds, r.Kind) }

// permit returns a problem unless the reference stays in its namespace, or a ReferenceGrant allows it.
func (t *translation) permit(from objects.Key, to reference) *problem {
	if from.Namespace == to.Namespace {
		return nil
	}
	group := gwv1.Group(gwv1.GroupName)
	if from.Kind == policyKind {
		group = api.Group
	}
	for _, grant := range objects.Indexed[*gwv1.ReferenceGrant](t.store, grantsIn(to.Namespace)) {
		if slices.Contains(grant.Spec.From, gwv1.ReferenceGrantFrom{Group: group, Kind: gwv1.Kind(from.Kind), Namespace: gwv1.Namespace(from.Namespace)}) &&
			slices.ContainsFunc(grant.Spec.To, func(allowed gwv1.ReferenceGrantTo) bool {
				return allowed.Group == to.group && string(allowed.Kind) == to.Kind && (allowed.Name == nil || string(*allowed.Name) == to.Name)
			}) {
			return nil
		}
	}
	return problemf(gwv1.RouteReasonRefNotPermitted, "no ReferenceGrant in namespace %s lets a %s in %s use %v", to.Namespace, from.Kind, from.Namespace, to.Key)
}

// admits reports whether an object in the namespace home takes attachments from namespace.
func (t *translation) admits(from gwv1.FromNamespaces, selector *metav1.LabelSelector, home, namespace string) bool {
	if from != gwv1.NamespacesFromSelector {
		return from == gwv1.NamespacesFromAll || from == gwv1.NamespacesFromSame && home == namespace
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	object := objects.Get[corev1.Namespace](t.store, "", namespace)
	return err == nil && object != nil && parsed.Matches(labels.Set(object.Labels))
}
