//go:build linux

package testcluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// data is the content of a Secret, a ConfigMap or a volume, by key or file name.
type data map[string][]byte

// writeVolumes writes the container's volumes under root. Unlike a real kubelet's, they do not change afterwards.
func (p *pod) writeVolumes(ctx context.Context, root string) error {
	for _, mount := range p.container.VolumeMounts {
		volume := p.Spec.Volumes[slices.IndexFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		folder := filepath.Join(root, mount.MountPath)
		files, err := p.volume(ctx, volume.VolumeSource)
		err = errors.Join(err, os.MkdirAll(folder, 0o755))
		if writable(volume.VolumeSource) {
			err = errors.Join(err, os.Chmod(folder, 0o777))
		}
		for name, content := range files {
			err = errors.Join(err, writeFile(filepath.Join(folder, name), content))
		}
		if err != nil {
			return fmt.Errorf("volume %s: %w", volume.Name, err)
		}
	}
	return nil
}

// writable volumes start empty. A claim's does not outlast its process.
func writable(v corev1.VolumeSource) bool { return v.EmptyDir != nil || v.PersistentVolumeClaim != nil }

func (p *pod) volume(ctx context.Context, v corev1.VolumeSource) (data, error) {
	switch {
	case writable(v):
		return nil, nil
	case v.Secret != nil:
		all, err := p.secret(ctx, v.Secret.SecretName, v.Secret.Optional)
		return all.pick(v.Secret.Items), err
	case v.ConfigMap != nil:
		all, err := p.configMap(ctx, v.ConfigMap.Name, v.ConfigMap.Optional)
		return all.pick(v.ConfigMap.Items), err
	case v.Projected != nil:
		files := data{}
		for _, source := range v.Projected.Sources {
			more, err := p.projection(ctx, source)
			if err != nil {
				return nil, err
			}
			maps.Copy(files, more)
		}
		return files, nil
	}
	return nil, errors.New("the test cluster lacks this kind of volume")
}

func (p *pod) projection(ctx context.Context, v corev1.VolumeProjection) (data, error) {
	switch {
	case v.Secret != nil:
		all, err := p.secret(ctx, v.Secret.Name, v.Secret.Optional)
		return all.pick(v.Secret.Items), err
	case v.ConfigMap != nil:
		all, err := p.configMap(ctx, v.ConfigMap.Name, v.ConfigMap.Optional)
		return all.pick(v.ConfigMap.Items), err
	case v.ServiceAccountToken != nil:
		token, err := p.token(ctx, v.ServiceAccountToken.Audience)
		return data{v.ServiceAccountToken.Path: []byte(token)}, err
	case v.DownwardAPI != nil:
		files := data{}
		for _, item := range v.DownwardAPI.Items {
			value, err := p.valueFrom(ctx, &corev1.EnvVarSource{FieldRef: item.FieldRef, ResourceFieldRef: item.ResourceFieldRef})
			if err != nil {
				return nil, err
			}
			files[item.Path] = []byte(value)
		}
		return files, nil
	}
	return nil, errors.New("the test cluster lacks this kind of projection")
}

func (d data) pick(items []corev1.KeyToPath) data {
	if len(items) == 0 {
		return d
	}
	picked := data{}
	for _, item := range items {
		picked[item.Path] = d[item.Key]
	}
	return picked
}

// token returns a token of the pod's service account that lasts a day, since it is not renewed.
func (p *pod) token(ctx context.Context, audience string) (string, error) {
	request := authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: new(int64(24 * 60 * 60)),
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: p.Name, UID: p.UID},
	}}
	if audience != "" {
		request.Spec.Audiences = []string{audience}
	}
	issued, err := p.client.CoreV1().ServiceAccounts(p.Namespace).CreateToken(ctx, p.Spec.ServiceAccountName, &request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return issued.Status.Token, nil
}

func (p *pod) secret(ctx context.Context, name string, optional *bool) (data, error) {
	secret, err := p.client.CoreV1().Secrets(p.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unlessOptional(err, optional)
	}
	return secret.Data, nil
}

func (p *pod) configMap(ctx context.Context, name string, optional *bool) (data, error) {
	configMap, err := p.client.CoreV1().ConfigMaps(p.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unlessOptional(err, optional)
	}
	values := data{}
	maps.Copy(values, configMap.BinaryData)
	for key, text := range configMap.Data {
		values[key] = []byte(text)
	}
	return values, nil
}

func unlessOptional(err error, optional *bool) error {
	if optional != nil && *optional && apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
