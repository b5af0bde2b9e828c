package translate

import (
	"fmt"
	"reflect"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/kubernetes/internal/api"
	"example.com/plateau/kubernetes/internal/feed"
	"example.com/plateau/kubernetes/internal/objects"
)

// maxParents is the most entries that a route's status can hold.
const maxParents = 32

// StatusOf returns the whole status that an object should have, or nil if it has it already.
// What other controllers wrote stays, and a condition that stays keeps its time.
func (r *Result) StatusOf(object objects.Object, now metav1.Time) any {
	wanted := r.Statuses[objects.KeyOf(object)]
	var current, next any
	switch o := object.(type) {
	case *gwv1.HTTPRoute:
		current, next = o.Status.RouteStatus, routeStatus(o.Status.RouteStatus, wanted, now)
	case *gwv1.GRPCRoute:
		current, next = o.Status.RouteStatus, routeStatus(o.Status.RouteStatus, wanted, now)
	case *gwv1.BackendTLSPolicy:
		current, next = o.Status, policyStatus(o.Status, wanted, now)
	case *api.RoutePolicy:
		current, next = o.Status, policyStatus(o.Status, wanted, now)
	}
	switch wanted := wanted.(type) {
	case *gwv1.GatewayClassStatus:
		old, status := object.(*gwv1.GatewayClass).Status, *wanted
		status.Conditions = mergeConditions(old.Conditions, wanted.Conditions, now)
		current, next = old, status
	case *gwv1.GatewayStatus:
		old, status := object.(*gwv1.Gateway).Status, *wanted
		status.Conditions, status.Listeners = mergeConditions(old.Conditions, wanted.Conditions, now), mergeListeners(old.Listeners, wanted.Listeners, now)
		current, next = old, status
	case *gwv1.ListenerSetStatus:
		old, status := object.(*gwv1.ListenerSet).Status, *wanted
		status.Conditions, status.Listeners = mergeConditions(old.Conditions, wanted.Conditions, now), mergeListeners(old.Listeners, wanted.Listeners, now)
		current, next = old, status
	case *ingressStatus:
		current, next = object.(*networkingv1.Ingress).Status, wanted.IngressStatus
	}
	if equality.Semantic.DeepEqual(current, next) {
		return nil
	}
	return next
}

// Warnings returns what an object's owner should be told, and its status has no place for.
func (r *Result) Warnings(key objects.Key) (all []Warning) {
	if status, ok := r.Statuses[key].(*ingressStatus); ok {
		all = status.warnings
	}
	if r.overLimit[key] {
		message := fmt.Sprintf("older objects have all the %d auths or rate limits that a data plane can, so this one refuses its requests", feed.MaxGuards)
		all = append(slices.Clip(all), Warning{closedReason, message})
	}
	return all
}

func routeStatus(old gwv1.RouteStatus, wanted any, now metav1.Time) gwv1.RouteStatus {
	var own []gwv1.RouteParentStatus
	if status, ok := wanted.(*gwv1.RouteStatus); ok {
		own = status.Parents
	}
	return gwv1.RouteStatus{Parents: mergeEntries(old.Parents, own, maxParents, now)}
}

func policyStatus(old gwv1.PolicyStatus, wanted any, now metav1.Time) gwv1.PolicyStatus {
	asParents := func(ancestors []gwv1.PolicyAncestorStatus) (all []gwv1.RouteParentStatus) {
		for _, a := range ancestors {
			all = append(all, gwv1.RouteParentStatus{ParentRef: a.AncestorRef, ControllerName: a.ControllerName, Conditions: a.Conditions})
		}
		return all
	}
	var own []gwv1.RouteParentStatus
	if status, ok := wanted.(*gwv1.PolicyStatus); ok {
		own = asParents(status.Ancestors)
	}
	status := gwv1.PolicyStatus{Ancestors: []gwv1.PolicyAncestorStatus{}}
	for _, p := range mergeEntries(asParents(old.Ancestors), own, maxAncestors, now) {
		status.Ancestors = append(status.Ancestors, gwv1.PolicyAncestorStatus{AncestorRef: p.ParentRef, ControllerName: p.ControllerName, Conditions: p.Conditions})
	}
	return status
}

// mergeEntries replaces Plateau's entries where they stand. If it moved them, it and another controller could reorder the list for ever.
func mergeEntries(old, own []gwv1.RouteParentStatus, limit int, now metav1.Time) []gwv1.RouteParentStatus {
	merged, own := []gwv1.RouteParentStatus{}, slices.Clone(own)
	for _, entry := range old {
		if entry.ControllerName == api.ControllerName {
			i := slices.IndexFunc(own, func(e gwv1.RouteParentStatus) bool { return reflect.DeepEqual(e.ParentRef, entry.ParentRef) })
			if i < 0 {
				continue
			}
			entry.Conditions = mergeConditions(entry.Conditions, own[i].Conditions, now)
			own = slices.Delete(own, i, i+1)
		}
		merged = append(merged, entry)
	}
	for _, entry := range own[:min(len(own), max(limit-len(merged), 0))] {
		entry.Conditions = mergeConditions(nil, entry.Conditions, now)
		merged = append(merged, entry)
	}
	return merged
}

func mergeListeners[T gwv1.ListenerStatus | gwv1.ListenerEntryStatus](old, wanted []T, now metav1.Time) (merged []T) {
	for _, each := range wanted {
		l := gwv1.ListenerStatus(each)
		var before []metav1.Condition
		if i := slices.IndexFunc(old, func(other T) bool { return gwv1.ListenerStatus(other).Name == l.Name }); i >= 0 {
			before = gwv1.ListenerStatus(old[i]).Conditions
		}
		l.Conditions = mergeConditions(before, l.Conditions, now)
		merged = append(merged, T(l))
	}
	return merged
}

// passingConditions are Plateau's conditions that are only there while they hold.
var passingConditions = []string{
	string(gwv1.RouteConditionPartiallyInvalid), string(gwv1.GatewayConditionInsecureFrontendValidationMode),
	string(gwv1.ListenerConditionConflicted), string(gwv1.ListenerConditionOverlappingTLSConfig),
}

// mergeConditions keeps the types that are not Plateau's.
func mergeConditions(old, wanted []metav1.Condition, now metav1.Time) []metav1.Condition {
	merged := slices.DeleteFunc(slices.Clone(old), func(c metav1.Condition) bool {
		return slices.Contains(passingConditions, c.Type) && meta.FindStatusCondition(wanted, c.Type) == nil
	})
	for _, c := range wanted {
		c.LastTransitionTime = now
		meta.SetStatusCondition(&merged, c)
	}
	return merged
}
