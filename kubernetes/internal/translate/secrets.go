package translate

import (
	"cmp"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/api"
	"example.com/plateau/kubernetes/internal/objects"
)

// entry returns an entry of a Secret or a ConfigMap, or else what is wrong.
func (t *translation) entry(key objects.Key, name string) (value []byte, mistake string) {
	switch o := t.store.Find(key).(type) {
	case *corev1.Secret:
		value = o.Data[name]
	case *corev1.ConfigMap:
		value = []byte(o.Data[name])
	}
	if len(value) == 0 {
		return nil, key.String() + " does not exist, or has no " + name
	}
	return value, ""
}

func (t *translation) secretEntry(namespace, secret, name string) (value []byte, mistake string) {
	return t.entry(objects.KeyFor[corev1.Secret](namespace, secret), name)
}

type checked[T any] struct {
	value   T
	mistake string
}

// keyPair returns the certificate in a Secret, or else what is wrong.
func (t *translation) keyPair(secret objects.Key) (spec.Certificate, string) {
	result := objects.Memo(t.store, derived("key pair", secret), func() (c checked[spec.Certificate]) {
		if c.value.CertPEM, c.mistake = t.entry(secret, corev1.TLSCertKey); c.mistake != "" {
			return c
		}
		if c.value.KeyPEM, c.mistake = t.entry(secret, corev1.TLSPrivateKeyKey); c.mistake != "" {
			return c
		}
		if mistake := mistakeInCertificate(c.value); mistake != "" {
			c.mistake = secret.String() + ": " + entryNames.Replace(mistake)
		}
		return c
	})
	return result.value, result.mistake
}

func mistakeInCertificate(c spec.Certificate) string {
	return mistakeIn(spec.Spec{Listeners: []spec.Listener{{Address: ":0", TLS: &spec.ListenerTLS{Certificates: []spec.Certificate{c}}}}})
}

// mistakeInHost finds the few names that Kubernetes allows and the gateway does not, such as a.123.
// In a listener or a certificate, one of those would fail the whole configuration.
func mistakeInHost(host string) string {
	if _, err := netip.ParseAddr(host); err == nil {
		return host + " is an address, and not a name"
	}
	return mistakeIn(spec.Spec{Routes: []spec.Route{{Host: []string{host}, Path: []string{"/"}, Respond: &spec.Respond{}}}})
}

var entryNames = strings.NewReplacer("CertPEM", corev1.TLSCertKey, "KeyPEM", corev1.TLSPrivateKeyKey, "the text", api.CAEntry)

// certificate follows a reference to a certificate. invalid is the reason for any problem but a missing grant.
func (t *translation) certificate(from objects.Key, ref gwv1.SecretObjectReference, invalid string) (c spec.Certificate, p *problem) {
	to := refer(from, ptr.Deref(ref.Group, ""), ptr.Deref(ref.Kind, "Secret"), ref.Namespace, ref.Name)
	if p := t.permit(from, to); p != nil {
		return c, p
	}
	if !to.is("Secret") {
		return c, problemf(invalid, "%v of group %q is not a Secret", to.Key, to.group)
	}
	c, mistake := t.keyPair(to.Key)
	if mistake != "" {
		return spec.Certificate{}, problemf(invalid, "%s", mistake)
	}
	return c, nil
}

// authorities returns the certificates of those references that are valid, and the problem of the first that is not.
func (t *translation) authorities(from objects.Key, refs []reference, invalidKind string) (pem []byte, first *problem) {
	for _, to := range refs {
		p := t.permit(from, to)
		if !to.is("ConfigMap", "Secret") {
			p = problemf(invalidKind, "%v of group %q is neither a ConfigMap nor a Secret", to.Key, to.group)
		}
		if p == nil {
			if ca := t.authority(to.Key); ca.mistake != "" {
				p = problemf(gwv1.ListenerReasonInvalidCACertificateRef, "%s", ca.mistake)
			} else {
				pem = append(append(pem, ca.value...), '\n')
			}
		}
		first = cmp.Or(first, p)
	}
	return pem, first
}

func (t *translation) authority(key objects.Key) checked[[]byte] {
	return objects.Memo(t.store, derived("authority", key), func() (c checked[[]byte]) {
		if c.value, c.mistake = t.entry(key, api.CAEntry); c.mistake != "" {
			return c
		}
		if mistake := mistakeIn(spec.Spec{Upstreams: []spec.Upstream{{Name: "any", TLS: &spec.ClientTLS{CAPEM: c.value}}}}); mistake != "" {
			c.mistake = key.String() + ": " + entryNames.Replace(mistake)
		}
		return c
	})
}
