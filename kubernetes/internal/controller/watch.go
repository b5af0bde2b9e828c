package controller

import (
	"context"
	"maps"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/kubernetes/internal/api"
	"example.com/plateau/kubernetes/internal/kube"
	"example.com/plateau/kubernetes/internal/objects"
	"example.com/plateau/kubernetes/internal/provision"
)

// Plateau's own kinds are not optional: without its policies, a route would be open.
var watches = []kube.Watch{
	{Kind: &gwv1.GatewayClass{}, Optional: true},
	{Kind: &gwv1.Gateway{}, Optional: true},
	{Kind: &gwv1.ListenerSet{}, Optional: true},
	{Kind: &gwv1.HTTPRoute{}, Optional: true},
	{Kind: &gwv1.GRPCRoute{}, Optional: true},
	{Kind: &gwv1.ReferenceGrant{}, Optional: true},
	{Kind: &gwv1.BackendTLSPolicy{}, Optional: true},
	{Kind: &api.RoutePolicy{}},
	{Kind: &api.GatewaySettings{}},
	{Kind: &networkingv1.IngressClass{}},
	{Kind: &networkingv1.Ingress{}},
	{Kind: &corev1.Namespace{}},
	{Kind: &corev1.Service{}},
	{Kind: &discoveryv1.EndpointSlice{}, LabelSelector: discoveryv1.LabelServiceName},
	{Kind: &corev1.Secret{}, FieldSelector: "type!=helm.sh/release.v1,type!=" + string(corev1.SecretTypeServiceAccountToken)},
	{Kind: &corev1.ConfigMap{}},
	{Kind: &corev1.ServiceAccount{}, LabelSelector: provision.Label},
	{Kind: &appsv1.Deployment{}, LabelSelector: provision.Label},
}

// watch keeps the store up to date in the background. It returns once every kind is listed, or ctx is done.
func (c *controller) watch(ctx context.Context) {
	listed := make(chan struct{}, len(watches))
	for _, w := range watches {
		once := sync.OnceFunc(func() { listed <- struct{}{} })
		w.Trim = trim
		w.Set = func(o objects.Object) { c.change(func() { c.set(o) }) }
		w.Delete = func(o objects.Object) { c.change(func() { c.delete(o) }) }
		w.Replace = func(all []objects.Object) {
			c.change(func() { c.replace(objects.KeyOf(w.Kind).Kind, all) })
			once()
		}
		go c.client.Watch(ctx, w)
	}
	for range watches {
		select {
		case <-listed:
		case <-ctx.Done():
		}
	}
}

func (c *controller) change(edit func()) {
	c.mu.Lock()
	edit()
	c.mu.Unlock()
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *controller) set(o objects.Object) {
	c.store.Set(o)
	c.touch(o)
}

func (c *controller) delete(o objects.Object) {
	c.store.Delete(objects.KeyOf(o))
	c.touch(o)
}

func (c *controller) replace(kind string, all []objects.Object) {
	if kind == builtinClass.Kind { // its CRD may be new
		c.touched[builtinClass] = true
	}
	present := make(map[objects.Key]bool, len(all))
	for _, o := range all {
		present[objects.KeyOf(o)] = true
		c.set(o)
	}
	for key, o := range c.store.PeekAll(kind) {
		if !present[key] {
			c.delete(o)
		}
	}
}

// touch has the writer look at an object's status again, or at the data plane that it is a part of.
func (c *controller) touch(o objects.Object) {
	if c.writer == nil {
		return
	}
	switch o.(type) {
	case *corev1.Service, *corev1.ServiceAccount, *appsv1.Deployment:
		if owner, ok := provision.OwnerOf(o); ok {
			c.touched[owner] = true
		}
	case *corev1.Namespace, *corev1.Secret, *corev1.ConfigMap, *discoveryv1.EndpointSlice, *gwv1.ReferenceGrant, *api.GatewaySettings:
	default:
		c.touched[objects.KeyOf(o)] = true
	}
}

// trim drops what the controller never reads, which is most of an object, and most Secrets' content.
func trim(o objects.Object) {
	labels, annotations := o.GetLabels(), o.GetAnnotations()
	only := func(name string) map[string]string {
		if value, ok := labels[name]; ok {
			return map[string]string{name: value}
		}
		return nil
	}
	o.SetManagedFields(nil)
	o.SetAnnotations(nil)
	o.SetLabels(only(provision.Label))
	switch o := o.(type) {
	case *networkingv1.Ingress, *networkingv1.IngressClass:
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		o.SetAnnotations(annotations)
	case *corev1.Namespace:
		o.Labels = labels
	case *corev1.Service:
		o.Spec.Selector = nil
	case *corev1.Secret:
		maps.DeleteFunc(o.Data, func(name string, _ []byte) bool { return !slices.Contains(api.Entries, name) })
	case *corev1.ConfigMap:
		o.BinaryData = nil
		maps.DeleteFunc(o.Data, func(name, _ string) bool { return name != api.CAEntry })
	case *appsv1.Deployment:
		o.Spec = appsv1.DeploymentSpec{}
	case *discoveryv1.EndpointSlice:
		o.Labels, o.OwnerReferences = only(discoveryv1.LabelServiceName), nil
		for i, e := range o.Endpoints {
			o.Endpoints[i] = discoveryv1.Endpoint{Addresses: e.Addresses, Conditions: e.Conditions}
		}
	}
}
