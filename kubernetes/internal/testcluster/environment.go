//go:build linux

package testcluster

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

type environment map[string]string

var reference = regexp.MustCompile(`\$\(\w+\)`)

// expand replaces each $(NAME) that is defined.
func (e environment) expand(text string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if value, ok := e[match[2:len(match)-1]]; ok {
			return value
		}
		return match
	})
}

func (e environment) list() (pairs []string) {
	for name, value := range e {
		pairs = append(pairs, name+"="+value)
	}
	return pairs
}

func (p *pod) environment(ctx context.Context) (environment, error) {
	env := environment{"HOSTNAME": p.Name, "KUBERNETES_SERVICE_HOST": nodeIP, "KUBERNETES_SERVICE_PORT": apiServerPort}
	for _, from := range p.container.EnvFrom {
		var values data
		var err error
		if ref := from.SecretRef; ref != nil {
			values, err = p.secret(ctx, ref.Name, ref.Optional)
		} else {
			values, err = p.configMap(ctx, from.ConfigMapRef.Name, from.ConfigMapRef.Optional)
		}
		if err != nil {
			return nil, err
		}
		for name, value := range values {
			env[from.Prefix+name] = string(value)
		}
	}
	for _, v := range p.container.Env {
		value := env.expand(v.Value)
		if v.ValueFrom != nil {
			var err error
			if value, err = p.valueFrom(ctx, v.ValueFrom); err != nil {
				return nil, fmt.Errorf("variable %s: %w", v.Name, err)
			}
		}
		env[v.Name] = value
	}
	return env, nil
}

func (p *pod) valueFrom(ctx context.Context, source *corev1.EnvVarSource) (string, error) {
	switch {
	case source.FieldRef != nil:
		return p.field(source.FieldRef.FieldPath)
	case source.SecretKeyRef != nil:
		values, err := p.secret(ctx, source.SecretKeyRef.Name, source.SecretKeyRef.Optional)
		return string(values[source.SecretKeyRef.Key]), err
	case source.ConfigMapKeyRef != nil:
		values, err := p.configMap(ctx, source.ConfigMapKeyRef.Name, source.ConfigMapKeyRef.Optional)
		return string(values[source.ConfigMapKeyRef.Key]), err
	case source.ResourceFieldRef != nil && source.ResourceFieldRef.Resource == "limits.memory":
		return strconv.FormatInt(p.container.Resources.Limits.Memory().Value(), 10), nil
	}
	return "", fmt.Errorf("the test cluster lacks the source %v", source)
}

func (p *pod) field(path string) (string, error) {
	switch name, key, _ := strings.Cut(strings.TrimSuffix(path, "']"), "['"); name {
	case "metadata.name":
		return p.Name, nil
	case "metadata.namespace":
		return p.Namespace, nil
	case "metadata.uid":
		return string(p.UID), nil
	case "metadata.labels":
		return p.Labels[key], nil
	case "metadata.annotations":
		return p.Annotations[key], nil
	case "spec.nodeName":
		return nodeName, nil
	case "spec.serviceAccountName":
		return p.Spec.ServiceAccountName, nil
	case "status.hostIP":
		return nodeIP, nil
	case "status.podIP", "status.podIPs":
		return p.ip.String(), nil
	}
	return "", fmt.Errorf("the test cluster lacks the field %s", path)
}
