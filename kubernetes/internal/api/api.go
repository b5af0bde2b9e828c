// Package api has Plateau's own resources. Their schemas are in deploy/crds.yaml.
package api

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"
)

const (
	// Group is that of the resources, and the prefix of Plateau's labels.
	Group = "plateau.example.com"
	// ControllerName is what a GatewayClass or an IngressClass names to be Plateau's.
	ControllerName = "example.com/plateau"
)

// GroupVersion is that of the resources.
var GroupVersion = schema.GroupVersion{Group: Group, Version: "v1alpha1"}

// A RoutePolicy adds priority, authentication, rate limits and caching to routes.
type RoutePolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              RoutePolicySpec   `json:"spec"`
	Status            gwv1.PolicyStatus `json:"status"`
}

// RoutePolicySpec is what a RoutePolicy asks for.
type RoutePolicySpec struct {
	TargetRefs []gwv1.LocalPolicyTargetReferenceWithSectionName `json:"targetRefs"`
	Priority   string                                           `json:"priority"`
	Auth       *Auth                                            `json:"auth"`
	RateLimits []RateLimit                                      `json:"rateLimits"`
	Cache      *Cache                                           `json:"cache"`
}

// Auth has one way of identifying clients.
type Auth struct {
	JWT     *JWT     `json:"jwt"`
	Basic   *Basic   `json:"basic"`
	APIKeys *Keys    `json:"apiKeys"`
	Forward *Forward `json:"forward"`
	// ClaimHeaders maps the names of request headers to the claims that fill them.
	ClaimHeaders map[string]string `json:"claimHeaders"`
	Require      []Requirement     `json:"require"`
}

// JWT accepts bearer tokens. With neither JWKSURL nor SecretName, the issuer's keys are discovered.
type JWT struct {
	Issuer     string   `json:"issuer"`
	Audiences  []string `json:"audiences"`
	JWKSURL    string   `json:"jwksURL"`
	SecretName string   `json:"secretName"`
	Cookie     string   `json:"cookie"`
}

// Basic accepts the users of an htpasswd file.
type Basic struct {
	SecretName string `json:"secretName"`
	Realm      string `json:"realm"`
}

// Keys accepts the API keys of a list.
type Keys struct {
	SecretName string `json:"secretName"`
	Header     string `json:"header"`
}

// Forward asks a Service about each request.
type Forward struct {
	BackendRef  gwv1.BackendObjectReference `json:"backendRef"`
	Path        string                      `json:"path"`
	CopyHeaders []string                    `json:"copyHeaders"`
	SignIn      string                      `json:"signIn"`
	Cache       gwv1.Duration               `json:"cache"`
}

// A Requirement is a condition on one claim.
type Requirement struct {
	Claim string   `json:"claim"`
	All   []string `json:"all"`
	Any   []string `json:"any"`
}

// A RateLimit is one budget for all the routes of its policy.
type RateLimit struct {
	Rate      string `json:"rate"`
	Burst     int    `json:"burst"`
	By        string `json:"by"`
	Algorithm string `json:"algorithm"`
	DryRun    bool   `json:"dryRun"`
}

// Cache has responses stored and used again.
type Cache struct {
	TTL                  gwv1.Duration `json:"ttl"`
	StaleWhileRevalidate gwv1.Duration `json:"staleWhileRevalidate"`
	StaleIfError         gwv1.Duration `json:"staleIfError"`
	Key                  string        `json:"key"`
}

// GatewaySettings are the parameters of a Gateway, a GatewayClass or an IngressClass.
type GatewaySettings struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              GatewaySettingsSpec `json:"spec"`
}

// GatewaySettingsSpec describes a data plane. Its Secrets are in its own namespace.
type GatewaySettingsSpec struct {
	Replicas  *int32                       `json:"replicas"`
	Resources *corev1.ResourceRequirements `json:"resources"`
	Service   Service                      `json:"service"`

	TrustedProxies               []string `json:"trustedProxies"`
	ProxyProtocol                bool     `json:"proxyProtocol"`
	AccessLog                    bool     `json:"accessLog"`
	Redis                        *Redis   `json:"redis"`
	MetricsSecretName            string   `json:"metricsSecretName"`
	DefaultCertificateSecretName string   `json:"defaultCertificateSecretName"`
}

// Service describes the Service in front of a data plane.
type Service struct {
	Type                  corev1.ServiceType                  `json:"type"`
	ExternalTrafficPolicy corev1.ServiceExternalTrafficPolicy `json:"externalTrafficPolicy"`
	LoadBalancerClass     *string                             `json:"loadBalancerClass"`
	Annotations           map[string]string                   `json:"annotations"`
}

// Redis is where replicas share their rate limits.
type Redis struct {
	URL        string `json:"url"`
	SecretName string `json:"secretName"`
}

// The entries that Plateau reads from Secrets and ConfigMaps. It keeps no others in memory.
const (
	CAEntry            = "ca.crt"
	HtpasswdEntry      = "htpasswd"
	APIKeysEntry       = "api-keys"
	JWTSecretEntry     = "jwt-secret"
	RedisPasswordEntry = "redis-password"
	MetricsTokenEntry  = "metrics-token"
)

// Entries lists them, with those of a certificate.
var Entries = []string{
	corev1.TLSCertKey, corev1.TLSPrivateKeyKey, CAEntry, HtpasswdEntry, APIKeysEntry, JWTSecretEntry, RedisPasswordEntry, MetricsTokenEntry,
}

// A List is what the API server sends for a list of either resource.
type List[T any] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []T `json:"items"`
}

// AddToScheme registers the resources.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &RoutePolicy{}, &GatewaySettings{})
	scheme.AddKnownTypeWithName(GroupVersion.WithKind("RoutePolicyList"), &List[RoutePolicy]{})
	scheme.AddKnownTypeWithName(GroupVersion.WithKind("GatewaySettingsList"), &List[GatewaySettings]{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// DeepCopyObject implements runtime.Object.
func (p *RoutePolicy) DeepCopyObject() runtime.Object { return clone(p) }

// DeepCopyObject implements runtime.Object.
func (s *GatewaySettings) DeepCopyObject() runtime.Object { return clone(s) }

// DeepCopyObject implements runtime.Object.
func (l *List[T]) DeepCopyObject() runtime.Object { return clone(l) }

// clone goes through JSON, which saves generated code. Objects are never changed, so it is rarely called.
func clone[T any](object *T) *T {
	copied := new(T)
	text, err := json.Marshal(object)
	if err == nil {
		err = json.Unmarshal(text, copied)
	}
	if err != nil {
		panic(err)
	}
	return copied
}
