package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/kubernetes/internal/api"
	"example.com/plateau/kubernetes/internal/objects"
)

// builtinClass is not among the manifests, since those must apply to a cluster that has no Gateway API.
var builtinClass = objects.KeyFor[gwv1.GatewayClass]("", "plateau")

// createClass fails with NotFound until the Gateway API is installed. The controller's
// namespace owns the class, so that it goes when Plateau is uninstalled.
func (w *writer) createClass(ctx context.Context) error {
	namespace := w.peek(objects.KeyFor[corev1.Namespace]("", w.Namespace))
	if namespace == nil || namespace.GetDeletionTimestamp() != nil {
		return nil
	}
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: w.Namespace, UID: namespace.GetUID()}
	err := w.client.Create(ctx, &gwv1.GatewayClass{
		TypeMeta:   metav1.TypeMeta{APIVersion: gwv1.GroupVersion.String(), Kind: builtinClass.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: builtinClass.Name, OwnerReferences: []metav1.OwnerReference{owner}},
		Spec:       gwv1.GatewayClassSpec{ControllerName: api.ControllerName},
	})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
