// Package provision describes the ServiceAccount, Deployment and Service of a data plane.
package provision

import (
	"cmp"
	"maps"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"example.com/plateau/kubernetes/internal/api"
	"example.com/plateau/kubernetes/internal/feed"
	"example.com/plateau/kubernetes/internal/objects"
)

const (
	// Label is on all that belongs to a data plane, and has its name.
	Label = api.Group + "/data-plane"
	// MaxLabel is the length of a label's longest value, and of a Service's longest name.
	MaxLabel = validation.LabelValueMaxLength

	// DrainDelay is how long a terminating pod still accepts connections, while the load balancer takes it out.
	DrainDelay = 15 * time.Second
	// DrainTimeout is how long its requests may then take.
	DrainTimeout = 30 * time.Second
)

// The environment of a data plane.
const (
	AddressVariable    = "POD_IP"
	ControllerVariable = "PLATEAU_CONTROLLER"
	CAVariable         = "PLATEAU_CONTROLLER_CA"
)

const nonRootUser = 65532

// A DataPlane is what a Gateway or an IngressClass needs.
type DataPlane struct {
	types.NamespacedName
	Owner               metav1.OwnerReference
	Labels, Annotations map[string]string
	Ports               []int32
	// Address is the one to ask the load balancer for, or empty.
	Address  string
	Settings api.GatewaySettingsSpec
}

// A Controller is what data planes take from the controller that makes them.
type Controller struct {
	Image      string
	PullPolicy corev1.PullPolicy
	// PullSecrets are looked up in each data plane's own namespace.
	PullSecrets []corev1.LocalObjectReference
	// Address is where it serves their configuration, and CA verifies it.
	Address string
	CA      []byte
}

// Objects returns the fields that Plateau sets. Any others, such as a pod's tolerations, are left to whoever else sets them.
func (d *DataPlane) Objects(c Controller) []objects.Object {
	return []objects.Object{
		&corev1.ServiceAccount{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceAccount"}, ObjectMeta: d.meta()},
		d.service(),
		d.deployment(c),
	}
}

func (d *DataPlane) selector() map[string]string { return map[string]string{Label: d.Name} }

func (d *DataPlane) meta() metav1.ObjectMeta {
	labels := map[string]string{"app.kubernetes.io/name": "plateau", "app.kubernetes.io/component": "data-plane"}
	maps.Copy(labels, d.Labels)
	maps.Copy(labels, d.selector())
	owner := d.Owner
	owner.Controller = new(true)
	return metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name, Labels: labels, Annotations: d.Annotations, OwnerReferences: []metav1.OwnerReference{owner}}
}

func (d *DataPlane) service() *corev1.Service {
	settings := d.Settings.Service
	s := &corev1.Service{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: d.meta(),
		Spec: corev1.ServiceSpec{Type: cmp.Or(settings.Type, corev1.ServiceTypeLoadBalancer), Selector: d.selector()},
	}
	s.Annotations = map[string]string{}
	maps.Copy(s.Annotations, settings.Annotations)
	maps.Copy(s.Annotations, d.Annotations)
	if s.Spec.Type != corev1.ServiceTypeClusterIP {
		// Only with Local does a pod see the client's address.
		s.Spec.ExternalTrafficPolicy = cmp.Or(settings.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyLocal)
	}
	if s.Spec.Type == corev1.ServiceTypeLoadBalancer {
		s.Spec.LoadBalancerIP, s.Spec.LoadBalancerClass = d.Address, settings.LoadBalancerClass
	}
	for _, port := range d.Ports {
		s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{
			Name: "port-" + strconv.Itoa(int(port)), Protocol: corev1.ProtocolTCP, Port: port, TargetPort: intstr.FromInt32(port),
		})
	}
	return s
}

// deployment does not list the listeners' ports, so that a change to those restarts no pod.
func (d *DataPlane) deployment(c Controller) *appsv1.Deployment {
	meta, selector := d.meta(), &metav1.LabelSelector{MatchLabels: d.selector()}
	return &appsv1.Deployment{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: meta,
		Spec: appsv1.DeploymentSpec{
			Replicas: d.Settings.Replicas,
			Selector: selector,
			Strategy: appsv1.DeploymentStrategy{
				Type:          appsv1.RollingUpdateDeploymentStrategyType,
				RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0))},
			},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels, Annotations: meta.Annotations},
				Spec: corev1.PodSpec{
					ImagePullSecrets:              c.PullSecrets,
					ServiceAccountName:            d.Name,
					AutomountServiceAccountToken:  new(true),
					EnableServiceLinks:            new(false),
					TerminationGracePeriodSeconds: new(int64((DrainDelay+DrainTimeout)/time.Second) + 5),
					SecurityContext: &corev1.PodSecurityContext{
						RunAsNonRoot: new(true), RunAsUser: new(int64(nonRootUser)), RunAsGroup: new(int64(nonRootUser)),
						SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
						// This lets any user bind ports 80 and 443, and the restricted security standard allows it.
						Sysctls: []corev1.Sysctl{{Name: "net.ipv4.ip_unprivileged_port_start", Value: "0"}},
					},
					TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
						MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selector,
					}},
					Containers: []corev1.Container{d.container(c)},
					Volumes:    []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
				},
			},
		},
	}
}

func (d *DataPlane) container(c Controller) corev1.Container {
	resources := ptr.Deref(d.Settings.Resources, corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi")},
	})
	env := []corev1.EnvVar{
		{Name: AddressVariable, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "status.podIP"}}},
		{Name: ControllerVariable, Value: c.Address},
		{Name: CAVariable, Value: string(c.CA)},
	}
	return corev1.Container{
		Name: "plateau", Image: c.Image, ImagePullPolicy: c.PullPolicy, Args: []string{"data-plane"}, Env: env, Resources: resources,
		Ports: []corev1.ContainerPort{{Name: "admin", ContainerPort: feed.AdminPort, Protocol: corev1.ProtocolTCP}},
		ReadinessProbe: &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/readyz", Port: intstr.FromInt32(feed.AdminPort)}},
			PeriodSeconds: 2, TimeoutSeconds: 2, FailureThreshold: 5,
		},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
		VolumeMounts: []corev1.VolumeMount{{Name: "tmp", MountPath: "/tmp"}},
	}
}
