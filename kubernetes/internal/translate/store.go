package translate

import (
	"maps"

	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/kubernetes/internal/api"
	"example.com/plateau/kubernetes/internal/objects"
)

// NewStore returns an empty store with the indexes that Translate needs.
func NewStore() *objects.Store { return objects.NewStore(indexKeys, alike) }

// derived returns the key of an index entry, or of a value that is computed, for an object.
func derived(what string, of objects.Key) objects.Key {
	return objects.Key{Kind: what + " " + of.Kind, Namespace: of.Namespace, Name: of.Name}
}

func slicesOf(namespace, service string) objects.Key {
	return objects.Key{Kind: "slices", Namespace: namespace, Name: service}
}

func tlsPoliciesOf(namespace, service string) objects.Key {
	return objects.Key{Kind: "TLS policies", Namespace: namespace, Name: service}
}

func policiesOf(target objects.Key) objects.Key      { return derived("policies", target) }
func listenerSetsOf(gateway objects.Key) objects.Key { return derived("listener sets", gateway) }
func grantsIn(namespace string) objects.Key          { return objects.Key{Kind: "grants", Namespace: namespace} }

var defaultIngressClasses = objects.Key{Kind: "default classes"}

func indexKeys(o objects.Object) (keys []objects.Key) {
	switch o := o.(type) {
	case *discoveryv1.EndpointSlice:
		keys = append(keys, slicesOf(o.Namespace, o.Labels[discoveryv1.LabelServiceName]))
	case *gwv1.ReferenceGrant:
		keys = append(keys, grantsIn(o.Namespace))
	case *gwv1.ListenerSet:
		keys = append(keys, listenerSetsOf(parentOfSet(o)))
	case *gwv1.BackendTLSPolicy:
		for _, target := range o.Spec.TargetRefs {
			if targetsService(target) {
				keys = append(keys, tlsPoliciesOf(o.Namespace, string(target.Name)))
			}
		}
	case *api.RoutePolicy:
		for _, target := range o.Spec.TargetRefs {
			keys = append(keys, policiesOf(targetKey(o.Namespace, target)))
		}
	case *networkingv1.Ingress:
		keys = ingressIndexKeys(o)
	case *networkingv1.IngressClass:
		if o.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true" {
			keys = append(keys, defaultIngressClasses)
		}
	}
	return keys
}

// alike overlooks the status of the kinds whose status Plateau writes, since translation does not read it.
func alike(old, next objects.Object) bool {
	switch next.(type) {
	case *gwv1.GatewayClass, *gwv1.Gateway, *gwv1.ListenerSet, *gwv1.HTTPRoute, *gwv1.GRPCRoute, *gwv1.BackendTLSPolicy, *api.RoutePolicy, *networkingv1.Ingress:
		return old.GetUID() == next.GetUID() && old.GetGeneration() == next.GetGeneration() && maps.Equal(old.GetAnnotations(), next.GetAnnotations())
	}
	return old.GetResourceVersion() == next.GetResourceVersion()
}

// parentKey returns the object that a parentRef names. One of another group gets a kind that no object has.
func parentKey(namespace string, ref gwv1.ParentReference) objects.Key {
	if ptr.Deref(ref.Group, gwv1.GroupName) != gwv1.GroupName {
		return objects.Key{Kind: "unknown"}
	}
	return objects.Key{
		Kind:      string(ptr.Deref(ref.Kind, gatewayKind)),
		Namespace: string(ptr.Deref(ref.Namespace, gwv1.Namespace(namespace))),
		Name:      string(ref.Name),
	}
}

func parentOfSet(set *gwv1.ListenerSet) objects.Key {
	ref := set.Spec.ParentRef
	return parentKey(set.Namespace, gwv1.ParentReference{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name})
}

const (
	gatewayKind     = "Gateway"
	listenerSetKind = "ListenerSet"
	httpRouteKind   = "HTTPRoute"
	grpcRouteKind   = "GRPCRoute"
)
