package translate

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/api"
	"example.com/plateau/kubernetes/internal/objects"
)

// maxAncestors is the most entries that a policy's status can hold.
const maxAncestors = 16

// A tlsPolicy is a BackendTLSPolicy with its authorities.
type tlsPolicy struct {
	tls                 *spec.ClientTLS
	invalid, unresolved *problem
}

func targetsService(target gwv1.LocalPolicyTargetReferenceWithSectionName) bool {
	return target.Group == "" && target.Kind == "Service"
}

// winningTLSPolicy returns the oldest that names exactly this section of a Service, or nil. The empty section is the whole Service.
func winningTLSPolicy(policies []*gwv1.BackendTLSPolicy, service, section string) *gwv1.BackendTLSPolicy {
	for _, policy := range policies {
		for _, target := range policy.Spec.TargetRefs {
			if targetsService(target) && string(target.Name) == service && string(ptr.Deref(target.SectionName, "")) == section {
				return policy
			}
		}
	}
	return nil
}

// backendTLS returns how to reach a port of a Service, and all the policies on that Service.
// An invalid policy is a problem, and never means plain text.
func (t *translation) backendTLS(service objects.Key, port string) (tls *spec.ClientTLS, all []objects.Key, p *problem) {
	policies := objects.Indexed[*gwv1.BackendTLSPolicy](t.store, tlsPoliciesOf(service.Namespace, service.Name))
	for _, policy := range policies {
		all = append(all, objects.KeyOf(policy))
	}
	winner := cmp.Or(winningTLSPolicy(policies, service.Name, port), winningTLSPolicy(policies, service.Name, ""))
	if winner == nil {
		return nil, all, nil
	}
	key := objects.KeyOf(winner)
	policy := t.tlsPolicy(key)
	if policy.invalid != nil {
		return nil, all, problemf(unusableBackend, "%v is invalid: %s", key, policy.invalid.message)
	}
	return policy.tls, all, nil
}

func (t *translation) tlsPolicy(key objects.Key) *tlsPolicy {
	return objects.Memo(t.store, derived("checked", key), func() *tlsPolicy {
		validation := t.store.Find(key).(*gwv1.BackendTLSPolicy).Spec.Validation
		p := &tlsPolicy{tls: &spec.ClientTLS{ServerName: string(validation.Hostname)}}
		for _, name := range validation.SubjectAltNames {
			p.tls.SubjectAltNames = append(p.tls.SubjectAltNames, cmp.Or(string(name.Hostname), string(name.URI)))
		}
		var refs []reference
		for _, ref := range validation.CACertificateRefs {
			refs = append(refs, refer(key, ref.Group, ref.Kind, nil, ref.Name))
		}
		p.tls.CAPEM, p.unresolved = t.authorities(key, refs, string(gwv1.BackendTLSPolicyReasonInvalidKind))
		switch wellKnown := ptr.Deref(validation.WellKnownCACertificates, ""); {
		case p.unresolved != nil && p.tls.CAPEM == nil:
			p.invalid = problemf(gwv1.BackendTLSPolicyReasonNoValidCACertificate, "%s", p.unresolved.message)
		case refs == nil && wellKnown != gwv1.WellKnownCACertificatesSystem:
			p.invalid = problemf(gwv1.PolicyReasonInvalid, "wellKnownCACertificates %q is not supported; use System", wellKnown)
		default:
			if mistake := mistakeIn(spec.Spec{Upstreams: []spec.Upstream{{Name: "any", TLS: p.tls}}}); mistake != "" {
				p.invalid = problemf(gwv1.PolicyReasonInvalid, "%s", mistake)
			}
		}
		return p
	})
}

func (t *translation) tlsPolicyStatus(key objects.Key, gateways keySet) *gwv1.PolicyStatus {
	object, policy := t.store.Find(key).(*gwv1.BackendTLSPolicy), t.tlsPolicy(key)
	conditions := []metav1.Condition{
		condition(gwv1.PolicyConditionAccepted, cmp.Or(policy.invalid, t.whyNotInForce(object)), object.Generation),
		condition(gwv1.BackendTLSPolicyConditionResolvedRefs, policy.unresolved, object.Generation),
	}
	status := new(gwv1.PolicyStatus)
	for _, gateway := range slices.SortedFunc(maps.Keys(gateways), func(a, b objects.Key) int { return cmp.Compare(a.String(), b.String()) }) {
		ref := gwv1.ParentReference{
			Group: new(gwv1.Group(gwv1.GroupName)), Kind: new(gwv1.Kind(gatewayKind)),
			Namespace: new(gwv1.Namespace(gateway.Namespace)), Name: gwv1.ObjectName(gateway.Name),
		}
		status.Ancestors = append(status.Ancestors, gwv1.PolicyAncestorStatus{AncestorRef: ref, ControllerName: api.ControllerName, Conditions: conditions})
	}
	return status
}

// whyNotInForce returns nil if the policy holds for any of its targets.
func (t *translation) whyNotInForce(policy *gwv1.BackendTLSPolicy) (why *problem) {
	for _, target := range policy.Spec.TargetRefs {
		name, section := string(target.Name), string(ptr.Deref(target.SectionName, ""))
		service := objects.Get[corev1.Service](t.store, policy.Namespace, name)
		if !targetsService(target) || service == nil {
			continue
		}
		winner := winningTLSPolicy(objects.Indexed[*gwv1.BackendTLSPolicy](t.store, tlsPoliciesOf(policy.Namespace, name)), name, section)
		switch {
		case section != "" && !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == section }):
			why = problemf(gwv1.PolicyReasonTargetNotFound, "Service %s has no port named %s", name, section)
		case winner.Name != policy.Name:
			why = problemf(gwv1.PolicyReasonConflicted, "the older BackendTLSPolicy %s has the same target", winner.Name)
		default:
			return nil
		}
	}
	return why
}
