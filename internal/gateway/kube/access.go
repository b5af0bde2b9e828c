package kube

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"

	"example.com/plateau/internal/certs"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/files/textfile"
)

// podFiles is where a pod finds its service account.
var podFiles = "/var/run/secrets/kubernetes.io/serviceaccount/"

const maxFile = 4 << 20

var errNoCluster = errors.New("no cluster is known from KUBECONFIG or from a pod; name one with kubernetes: {kubeconfig: FILE} or {api_server: URL}")

// withDefaults fills in what the environment says. A pod's token goes to no other API server unasked.
func withDefaults(k config.Kubernetes) config.Kubernetes {
	if k.APIServer == "" && k.TokenFile == "" && k.CA == "" {
		k.Kubeconfig = cmp.Or(k.Kubeconfig, os.Getenv("KUBECONFIG"))
	}
	if k.Kubeconfig != "" {
		// The context is fixed until a reload, or "kubectl config use-context" would move the traffic.
		if file, err := readKubeconfig(k.Kubeconfig); err == nil {
			k.Context = cmp.Or(k.Context, file.CurrentContext)
		}
	} else if host := os.Getenv("KUBERNETES_SERVICE_HOST"); k.APIServer == "" && k.Context == "" && host != "" {
		k.APIServer = "https://" + net.JoinHostPort(host, cmp.Or(os.Getenv("KUBERNETES_SERVICE_PORT"), "443"))
		k.TokenFile, k.CA = cmp.Or(k.TokenFile, podFiles+"token"), cmp.Or(k.CA, podFiles+"ca.crt")
	}
	return k
}

// An access is the way to an API server. It is found anew for each use, since all of it is rotated.
type access struct {
	server, serverName              string
	insecure                        bool
	namespace, token, ca, cert, key content
}

// A content is given as it is, or as a file.
type content struct {
	text []byte
	file string
}

// read returns nothing if neither is given.
func (c content) read() ([]byte, error) {
	if len(c.text) > 0 || c.file == "" {
		return c.text, nil
	}
	text, err := textfile.Read(c.file, maxFile)
	if text = bytes.TrimSpace(text); err == nil && len(text) == 0 {
		err = fmt.Errorf("%s is empty", c.file)
	}
	return text, err
}

func accessBy(settings config.Kubernetes) (access, error) {
	switch {
	case settings.Kubeconfig != "":
		file, err := readKubeconfig(settings.Kubeconfig)
		if err != nil {
			return access{}, err
		}
		a, err := file.access(settings.Context)
		if err != nil {
			err = fmt.Errorf("%s: %w", settings.Kubeconfig, err)
		}
		return a, err
	case settings.APIServer == "":
		return access{}, errNoCluster
	}
	return access{
		server: settings.APIServer, namespace: content{file: podFiles + "namespace"},
		token: content{file: settings.TokenFile}, ca: content{file: settings.CA},
	}, nil
}

// Check reports what on this machine keeps a service from being followed. It sends no request.
func Check(settings config.Kubernetes, service config.Service) error {
	a, err := accessBy(withDefaults(settings))
	if err != nil {
		return err
	}
	if _, err := a.readToken(); err != nil {
		return err
	}
	if _, err := a.tlsConfig(); err != nil {
		return err
	}
	_, err = a.namespaceOf(service)
	return err
}

func (a access) readToken() (string, error) {
	token, err := a.token.read()
	if err != nil && a.token.file == podFiles+"token" {
		return "", fmt.Errorf("cannot read the pod's token; set automountServiceAccountToken: %w", err)
	}
	return string(token), err
}

func (a access) tlsConfig() (*tls.Config, error) {
	ca, caErr := a.ca.read()
	cert, certErr := a.cert.read()
	key, keyErr := a.key.read()
	if err := errors.Join(caErr, certErr, keyErr); err != nil {
		return nil, err
	}
	c := &tls.Config{NextProtos: []string{"h2", "http/1.1"}, ServerName: a.serverName, InsecureSkipVerify: a.insecure}
	if len(ca) > 0 {
		c.RootCAs = x509.NewCertPool()
		if err := certs.AddToPool(c.RootCAs, ca); err != nil {
			return nil, fmt.Errorf("the API server's CA: %w", err)
		}
	}
	if len(cert) > 0 {
		pair, err := certs.ParsePair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("the client certificate for the API server: %w", err)
		}
		c.Certificates = []tls.Certificate{*pair}
	}
	return c, nil
}

func (a access) namespaceOf(service config.Service) (string, error) {
	if service.Namespace != "" {
		return service.Namespace, nil
	}
	own, err := a.namespace.read()
	if err != nil {
		return "", fmt.Errorf("the gateway has no namespace of its own, so write %s.NAMESPACE: %w", service.Name, err)
	}
	return string(own), nil
}
