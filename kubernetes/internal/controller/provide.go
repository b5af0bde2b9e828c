package controller

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"example.com/plateau/kubernetes/internal/objects"
	"example.com/plateau/kubernetes/internal/provision"
	"example.com/plateau/kubernetes/internal/translate"
)

// maxEventMessage is the API server's limit.
const maxEventMessage = 1024

var errOwnerGone = errors.New("its owner is being deleted")

// appliedVersions say what was last applied for a data plane, and which version each object then had.
type appliedVersions struct {
	resources *provision.DataPlane
	versions  map[objects.Key]string
}

// versionOf overlooks a change of status where the kind allows that.
func versionOf(o objects.Object) string {
	if o.GetGeneration() > 0 {
		return fmt.Sprint(o.GetUID(), " ", o.GetGeneration())
	}
	return o.GetResourceVersion()
}

// provide makes, mends or removes the data plane of a Gateway or an IngressClass.
func (w *writer) provide(ctx context.Context, owner objects.Object, result *translate.Result) error {
	key := objects.KeyOf(owner)
	switch {
	case result.Foreign[key]:
		return w.remove(ctx, key, "Deployment", "Service", "ServiceAccount")
	case result.Classless[key]: // it may be a slip, so the load balancer keeps its address
		return w.remove(ctx, key, "Deployment")
	}
	plane := result.Planes[key]
	if plane == nil || plane.Resources == nil || plane.Resources.Owner.UID != owner.GetUID() || owner.GetDeletionTimestamp() != nil {
		return nil
	}
	stored, _ := w.applied.Load(key)
	last, _ := stored.(*appliedVersions)
	if last == nil || !reflect.DeepEqual(last.resources, plane.Resources) {
		last = &appliedVersions{plane.Resources, map[objects.Key]string{}}
		w.applied.Store(key, last)
	}
	for _, o := range plane.Resources.Objects(w.self) {
		part := objects.KeyOf(o)
		current := w.peek(part)
		if current != nil && versionOf(current) == last.versions[part] {
			continue
		}
		if err := w.apply(ctx, owner, plane.Resources, o, current); errors.Is(err, errOwnerGone) {
			return nil
		} else if err != nil {
			message := fmt.Sprintf("cannot apply %v: %v", part, err)
			return errors.Join(err, w.client.Warn(ctx, owner, "ProvisioningFailed", strings.ToValidUTF8(message[:min(len(message), maxEventMessage)], "")))
		}
		last.versions[part] = versionOf(o)
	}
	return nil
}

// apply never takes over an object that is someone else's. Those are not watched, so it asks if current is nil.
func (w *writer) apply(ctx context.Context, owner objects.Object, d *provision.DataPlane, o, current objects.Object) error {
	if current == nil {
		current = o.DeepCopyObject().(objects.Object)
		if err := w.client.Get(ctx, current); apierrors.IsNotFound(err) {
			return w.client.Apply(ctx, o)
		} else if err != nil {
			return err
		}
	}
	if !d.MayTake(current) {
		return errors.New("it exists, and belongs to something else")
	}
	if !d.Has(current) {
		// The garbage collector may have just set it free, and the owner's deletion be on its way here.
		latest := owner.DeepCopyObject().(objects.Object)
		switch err := w.client.Get(ctx, latest); {
		case err != nil && !apierrors.IsNotFound(err):
			return err
		case err != nil || latest.GetUID() != owner.GetUID() || latest.GetDeletionTimestamp() != nil:
			return errOwnerGone
		}
	}
	return w.client.Apply(ctx, o)
}

func (w *writer) remove(ctx context.Context, gateway objects.Key, kinds ...string) (err error) {
	w.applied.Delete(gateway)
	for _, kind := range kinds {
		o := w.peek(objects.Key{Kind: kind, Namespace: gateway.Namespace, Name: provision.NameFor(gateway)})
		if o != nil && provision.Owns(gateway, o) && o.GetDeletionTimestamp() == nil {
			err = errors.Join(err, w.client.Delete(ctx, o))
		}
	}
	return err
}
