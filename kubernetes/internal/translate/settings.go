package translate

import (
	"cmp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/api"
	"example.com/plateau/kubernetes/internal/feed"
	"example.com/plateau/kubernetes/internal/objects"
	"example.com/plateau/kubernetes/internal/provision"
)

// A site is what a Gateway and an IngressClass have in common: a data plane.
type site struct {
	key objects.Key
	// name is that of its Deployment, Service and ServiceAccount.
	name types.NamespacedName
	base *spec.Spec
	// resources is nil while the site is invalid.
	resources *provision.DataPlane

	// clientCertificate is shown to backends, unless it has a problem.
	clientCertificate spec.Certificate
	clientProblem     *problem
}

// settings are a GatewaySettings with its Secrets. What has a problem is left at its default.
type settings struct {
	api.GatewaySettingsSpec
	problem *problem
	// knowsClients says that the settings for finding a client's address are in force.
	knowsClients bool

	base               spec.Spec
	listener           spec.Listener
	defaultCertificate []spec.Certificate // none or one
}

func defaultSettings() *settings {
	return &settings{knowsClients: true, base: spec.Spec{
		Admin:        &spec.Admin{Address: ":" + strconv.Itoa(feed.AdminPort)},
		DrainDelay:   provision.DrainDelay,
		DrainTimeout: new(provision.DrainTimeout),
	}}
}

func (t *translation) settings(group, kind, namespace, name string) *settings {
	s, key := defaultSettings(), objects.Key{Kind: kind, Namespace: namespace, Name: name}
	fail := func(mistake string) bool {
		if mistake != "" {
			s.problem = cmp.Or(s.problem, problemf(gwv1.GatewayReasonInvalidParameters, "%v: %s", key, mistake))
		}
		return mistake != ""
	}
	object := objects.Get[api.GatewaySettings](t.store, namespace, name)
	switch {
	case group != api.Group || key != objects.KeyFor[api.GatewaySettings](namespace, name):
		fail("parameters must be a GatewaySettings of group " + api.Group)
	case namespace == "":
		fail("the reference needs a namespace")
	case object == nil:
		fail("it does not exist")
	}
	if s.problem != nil {
		s.knowsClients = false
		return s
	}

	s.GatewaySettingsSpec = object.Spec
	if s.AccessLog {
		s.base.AccessLog = &spec.AccessLog{To: "stdout"}
	}
	listener := spec.Listener{Address: ":0", ProxyProtocol: s.ProxyProtocol, TrustedProxies: nilIfEmpty(s.TrustedProxies)}
	if s.knowsClients = !fail(mistakeIn(spec.Spec{Listeners: []spec.Listener{listener}})); s.knowsClients {
		s.listener = listener
	}
	if s.Redis != nil {
		if redis, mistake := t.redis(namespace, s.Redis); !fail(mistake) {
			s.base.Redis = redis
		}
	}
	if s.MetricsSecretName != "" {
		token, mistake := t.secretEntry(namespace, s.MetricsSecretName, api.MetricsTokenEntry)
		admin := &spec.Admin{Address: s.base.Admin.Address, ReadToken: strings.TrimSpace(string(token))}
		if !fail(mistake) && !fail(mistakeIn(spec.Spec{Admin: admin})) {
			s.base.Admin = admin
		}
	}
	if s.DefaultCertificateSecretName != "" {
		if c, mistake := t.keyPair(objects.KeyFor[corev1.Secret](namespace, s.DefaultCertificateSecretName)); !fail(mistake) {
			c.Hosts = []string{anyName}
			s.defaultCertificate = []spec.Certificate{c}
		}
	}
	return s
}

func (t *translation) redis(namespace string, from *api.Redis) (_ *spec.Redis, mistake string) {
	redis := &spec.Redis{URL: []string{from.URL}}
	if from.SecretName != "" {
		password, mistake := t.secretEntry(namespace, from.SecretName, api.RedisPasswordEntry)
		if mistake != "" {
			return nil, mistake
		}
		redis.Password = strings.TrimRight(string(password), "\r\n")
	}
	return redis, mistakeIn(spec.Spec{Redis: redis})
}

// listenerOn returns the gateway's listener for a port. Its name is the port's number.
func (s *settings) listenerOn(port int32, tls *spec.ListenerTLS) spec.Listener {
	l := s.listener
	l.Name, l.TLS = portName(port), tls
	l.Address = ":" + l.Name
	return l
}

func portName(port int32) string { return strconv.Itoa(int(port)) }

// nilIfEmpty is for the lists of a spec, where an empty one is a mistake.
func nilIfEmpty[T any](list []T) []T {
	if len(list) == 0 {
		return nil
	}
	return list
}

func texts[T ~string](list []T) (all []string) {
	for _, item := range list {
		all = append(all, string(item))
	}
	return all
}
