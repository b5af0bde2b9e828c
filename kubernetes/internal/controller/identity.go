package controller

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/plateau/kubernetes/internal/provision"
	"example.com/plateau/kubernetes/internal/selfsigned"
)

// introduce finds what data planes take from the controller, and returns the certificate by which they know it.
// Its image comes from its own pod, so that there is one place to name it.
func (c *controller) introduce(ctx context.Context) (tls.Certificate, error) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: c.Pod}}
	if err := c.client.Get(ctx, pod); err != nil {
		return tls.Certificate{}, fmt.Errorf("reading the controller's own pod: %w", err)
	}
	container := pod.Spec.Containers[0]
	for _, each := range pod.Spec.Containers {
		if each.Name == "controller" { // a sidecar may have been put first
			container = each
		}
	}
	host := name + "." + c.Namespace + ".svc"
	secret, err := c.sharedSecret(ctx, host)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("getting Secret %s: %w", name, err)
	}
	certificate, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("the certificate in Secret %s: %w; delete the Secret to get a new one", name, err)
	}
	c.self = provision.Controller{
		Image: container.Image, PullPolicy: container.ImagePullPolicy, PullSecrets: pod.Spec.ImagePullSecrets,
		Address: net.JoinHostPort(host, feedPort), CA: secret.Data[corev1.TLSCertKey],
	}
	return certificate, nil
}

// sharedSecret returns the one that the first replica to start has made.
func (c *controller) sharedSecret(ctx context.Context, host string) (*corev1.Secret, error) {
	certificate, key, err := selfsigned.New(host)
	if err != nil {
		return nil, err
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: name},
		Type:       corev1.SecretTypeTLS,
		Data:       map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key},
	}
	if err = c.client.Create(ctx, secret); apierrors.IsAlreadyExists(err) {
		err = c.client.Get(ctx, secret)
	}
	return secret, err
}
