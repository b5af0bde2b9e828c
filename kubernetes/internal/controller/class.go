package controller

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/kubernetes/internal/api"
	"example.com/plateau/kubernetes/internal/objects"
	"example.com/plateau/kubernetes/internal/translate"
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

// holdClass keeps one of Plateau's classes from going while Gateways use it, as Gateway API asks. It reports whether it made a change.
func (w *writer) holdClass(ctx context.Context, class *gwv1.GatewayClass, result *translate.Result) (bool, error) {
	const finalizer = gwv1.GatewayClassFinalizerGatewaysExist
	switch used, at := result.UsedClasses[objects.KeyOf(class)], slices.Index(class.Finalizers, finalizer); {
	case class.Spec.ControllerName != api.ControllerName:
	case used && at < 0 && class.DeletionTimestamp == nil:
		return true, w.client.SetFinalizers(ctx, class, append(slices.Clip(class.Finalizers), finalizer))
	case !used && at >= 0:
		return true, w.client.SetFinalizers(ctx, class, slices.Delete(slices.Clone(class.Finalizers), at, at+1))
	}
	return false, nil
}

// lacksClass asks the API server, since the watch of classes can be behind that of Gateways.
func (w *writer) lacksClass(ctx context.Context, gateway *gwv1.Gateway) (bool, error) {
	name := string(gateway.Spec.GatewayClassName)
	if name == builtinClass.Name { // it is about to be made again
		return false, nil
	}
	err := w.client.Get(ctx, &gwv1.GatewayClass{ObjectMeta: metav1.ObjectMeta{Name: name}})
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	return false, err
}
