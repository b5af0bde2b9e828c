package provision

import (
	"crypto/sha256"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"example.com/plateau/kubernetes/internal/objects"
)

const ingressClassKind = "IngressClass"

// NameFor returns the name of the data plane of a Gateway or an IngressClass. It is valid for a Service, though the owner's need not be.
func NameFor(owner objects.Key) string {
	suffix := "-plateau"
	if owner.Kind == ingressClassKind {
		suffix = "-ingress"
	}
	if validation.IsDNS1035Label(owner.Name+suffix) == nil {
		return owner.Name + suffix
	}
	return withDigest("x"+strings.ReplaceAll(owner.Name, ".", "-"), owner.Name, MaxLabel-len(suffix)) + suffix
}

// Shorten returns text, or a stand-in of at most that many bytes.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return withDigest(text, text, limit)
}

func withDigest(start, original string, limit int) string {
	sum := sha256.Sum256([]byte(original))
	digest := fmt.Sprintf("-%x", sum[:6])
	return strings.ToValidUTF8(start[:min(len(start), limit-len(digest))], "") + digest
}

// OwnerOf returns the Gateway or the IngressClass for which an object was made.
func OwnerOf(o metav1.Object) (owner objects.Key, ok bool) {
	ref := metav1.GetControllerOfNoCopy(o)
	switch {
	case ref == nil || o.GetLabels()[Label] == "":
		return owner, false
	case ref.Kind == ingressClassKind:
		return objects.Key{Kind: ref.Kind, Name: ref.Name}, true
	}
	return objects.Key{Kind: ref.Kind, Namespace: o.GetNamespace(), Name: ref.Name}, true
}

// Owns reports whether an object was made for the owner with that key, or for an earlier one of its name.
func Owns(owner objects.Key, o metav1.Object) bool {
	key, ok := OwnerOf(o)
	return ok && key == owner
}

// Has reports whether an object was made for this very data plane.
func (d *DataPlane) Has(o metav1.Object) bool {
	ref := metav1.GetControllerOfNoCopy(o)
	return ref != nil && ref.UID == d.Owner.UID
}

// MayTake reports whether an object with the data plane's name is its own, or was left by an earlier owner of the same name,
// as after a restore from a backup or a deletion with --cascade=orphan. Taking that over keeps the load balancer's address.
func (d *DataPlane) MayTake(o metav1.Object) bool {
	ref := metav1.GetControllerOfNoCopy(o)
	return d.Has(o) || o.GetLabels()[Label] == d.Name && (ref == nil || ref.Kind == d.Owner.Kind && ref.Name == d.Owner.Name)
}
