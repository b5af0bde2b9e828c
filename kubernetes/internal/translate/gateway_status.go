package translate

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/kubernetes/internal/objects"
	"example.com/plateau/kubernetes/internal/provision"
)

// maxAddresses is the most that a Gateway's status can hold.
const maxAddresses = 16

// addGatewayStatuses adds those of a Gateway and its ListenerSets, once the routes are counted.
func (t *translation) addGatewayStatuses(g *gatewayView) {
	own := g.parents[g.key]
	status := &gwv1.GatewayStatus{AttachedListenerSets: new(int32(0))}
	addresses := t.addresses(&g.site)
	for _, address := range addresses {
		status.Addresses = append(status.Addresses, gwv1.GatewayStatusAddress{Type: new(address.kind()), Value: cmp.Or(address.ip, address.hostname)})
	}
	notServing := t.whyNotServing(g)
	status.Listeners = t.listenerStatuses(own, notServing)
	status.Conditions = []metav1.Condition{
		accepted(own, g.rejected),
		condition(gwv1.GatewayConditionProgrammed, cmp.Or(t.nameTaken(g), g.whyNoAddress(addresses), notServing), own.generation),
		condition(gwv1.GatewayConditionResolvedRefs, cmp.Or(g.clientProblem, unresolvedListener(own)), own.generation),
	}
	if g.admitsAnyClient {
		why := problemf(gwv1.GatewayReasonConfigurationChanged, "clients without a valid certificate are admitted")
		status.Conditions = append(status.Conditions, holds(gwv1.GatewayConditionInsecureFrontendValidationMode, why, own.generation))
	}
	t.result.Statuses[g.key] = status

	for key, set := range g.parents {
		if set == own {
			continue
		}
		rejected := g.whyNotAttached(set)
		if rejected == nil {
			*status.AttachedListenerSets++
		}
		setStatus := &gwv1.ListenerSetStatus{Conditions: []metav1.Condition{
			accepted(set, rejected),
			condition(gwv1.ListenerSetConditionProgrammed, cmp.Or(rejected, notServing), set.generation),
		}}
		for _, l := range t.listenerStatuses(set, notServing) {
			setStatus.Listeners = append(setStatus.Listeners, gwv1.ListenerEntryStatus(l))
		}
		t.result.Statuses[key] = setStatus
	}
}

// classlessStatus takes back what Plateau has said of a Gateway. It returns nil for one that never had a data plane.
func (t *translation) classlessStatus(key objects.Key) *gwv1.GatewayStatus {
	if account := objects.Get[corev1.ServiceAccount](t.store, key.Namespace, provision.NameFor(key)); account == nil || !provision.Owns(key, account) {
		return nil
	}
	object := t.store.Find(key).(*gwv1.Gateway)
	why := problemf(gwv1.GatewayReasonPending, "GatewayClass %s does not exist", object.Spec.GatewayClassName)
	undecided := condition(gwv1.GatewayConditionAccepted, why, object.Generation)
	undecided.Status = metav1.ConditionUnknown
	return &gwv1.GatewayStatus{Conditions: []metav1.Condition{undecided, condition(gwv1.GatewayConditionProgrammed, why, object.Generation)}}
}

func (g *gatewayView) whyNotAttached(set *parent) *problem {
	switch {
	case set.notAllowed != nil:
		return set.notAllowed
	case !set.serves():
		return problemf(gwv1.ListenerSetReasonListenersNotValid, "no listener is valid; see their conditions")
	case g.rejected != nil:
		return problemf(gwv1.ListenerSetReasonParentNotAccepted, "%v is not accepted", g.key)
	}
	return nil
}

func accepted(p *parent, rejected *problem) metav1.Condition {
	for _, l := range p.listeners {
		if rejected == nil && !l.serves() {
			return holds(gwv1.GatewayConditionAccepted, problemf(gwv1.GatewayReasonListenersNotValid, "listener %s: %s", l.Name, l.fault().message), p.generation)
		}
	}
	return condition(gwv1.GatewayConditionAccepted, rejected, p.generation)
}

func unresolvedListener(p *parent) *problem {
	for _, l := range p.listeners {
		if l.unresolved != nil {
			return problemf(gwv1.GatewayReasonListenersNotResolved, "listener %s: %s", l.Name, l.unresolved.message)
		}
	}
	return nil
}

func (t *translation) listenerStatuses(p *parent, notServing *problem) (all []gwv1.ListenerStatus) {
	for _, l := range p.listeners {
		notProgrammed := cmp.Or(l.conflict, l.broken, notServing)
		if l.conflict == nil && l.rejected != nil {
			notProgrammed = problemf(gwv1.ListenerReasonInvalid, "%s", l.rejected.message)
		}
		status := gwv1.ListenerStatus{Name: l.Name, AttachedRoutes: t.attached[l], Conditions: []metav1.Condition{
			condition(gwv1.ListenerConditionAccepted, cmp.Or(l.conflict, l.rejected), p.generation),
			condition(gwv1.ListenerConditionProgrammed, notProgrammed, p.generation),
			condition(gwv1.ListenerConditionResolvedRefs, l.unresolved, p.generation),
		}}
		if l.conflict != nil {
			status.Conditions = append(status.Conditions, holds(gwv1.ListenerConditionConflicted, l.conflict, p.generation))
		}
		if l.overlaps {
			why := &problem{string(gwv1.ListenerReasonOverlappingHostnames), "a request on a connection to another listener's name gets 421"}
			status.Conditions = append(status.Conditions, holds(gwv1.ListenerConditionOverlappingTLSConfig, why, p.generation))
		}
		for _, kind := range l.kinds {
			status.SupportedKinds = append(status.SupportedKinds, gwv1.RouteGroupKind{Group: new(gwv1.Group(gwv1.GroupName)), Kind: gwv1.Kind(kind)})
		}
		all = append(all, status)
	}
	return all
}

func (t *translation) whyNotServing(g *gatewayView) *problem {
	if g.resources == nil {
		return problemf(gwv1.GatewayReasonInvalid, "%s", cmp.Or(g.rejected, g.unusable).message)
	}
	deployment := objects.Get[appsv1.Deployment](t.store, g.name.Namespace, g.name.Name)
	if deployment == nil || !g.resources.Has(deployment) || deployment.Status.AvailableReplicas == 0 {
		return problemf(gwv1.GatewayReasonPending, "Deployment %v has no ready pod yet; see its events, and those of the Gateway", g.name)
	}
	service := objects.Get[corev1.Service](t.store, g.name.Namespace, g.name.Name)
	for _, number := range g.resources.Ports { // a quota or an admission policy may have refused the change
		if service == nil || !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == number }) {
			return problemf(gwv1.GatewayReasonPending, "Service %v does not have port %d yet; see the Gateway's events", g.name, number)
		}
	}
	return nil
}

func (t *translation) nameTaken(g *gatewayView) *problem {
	if service := objects.Get[corev1.Service](t.store, g.name.Namespace, g.name.Name); service != nil && !provision.Owns(g.key, service) {
		return problemf(gwv1.GatewayReasonNoResources, "Service %v belongs to something else; delete it, or rename the Gateway", g.name)
	}
	return nil
}

func (g *gatewayView) whyNoAddress(assigned []address) *problem {
	switch {
	case g.rejected != nil:
		return nil // there is a better reason
	case g.unusable != nil:
		return g.unusable
	case g.address != "" && !slices.Contains(assigned, address{ip: g.address}):
		return problemf(gwv1.GatewayReasonAddressNotUsable, "the load balancer has not given Service %v the address %s; see its events", g.name, g.address)
	case assigned == nil:
		return problemf(gwv1.GatewayReasonAddressNotAssigned, "Service %v has no address yet; without a load balancer, set service.type in a GatewaySettings", g.name)
	}
	return nil
}

// An address has one of its fields.
type address struct{ ip, hostname string }

func (a address) kind() gwv1.AddressType {
	if a.ip == "" {
		return gwv1.HostnameAddressType
	}
	return gwv1.IPAddressType
}

// addresses returns those of a site's Service.
func (t *translation) addresses(s *site) (all []address) {
	service := objects.Get[corev1.Service](t.store, s.name.Namespace, s.name.Name)
	if service == nil || !provision.Owns(s.key, service) {
		return nil
	}
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		for _, ip := range service.Spec.ClusterIPs {
			all = append(all, address{ip: ip})
		}
		return all
	}
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		if ingress.IP != "" {
			all = append(all, address{ip: ingress.IP})
		} else if ingress.Hostname != "" {
			all = append(all, address{hostname: ingress.Hostname})
		}
	}
	return all[:min(len(all), maxAddresses)]
}
