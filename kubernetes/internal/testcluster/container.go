//go:build linux

package testcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
)

// command prepares a root folder for the container, and the command that runs in it.
func (p *pod) command(ctx context.Context) (*exec.Cmd, error) {
	image, _, _ := strings.Cut(path.Base(p.container.Image), ":")
	if _, err := os.Stat(p.dir.path("images", image)); err != nil {
		return nil, fmt.Errorf("the test cluster has no image %q", image)
	}
	env, err := p.environment(ctx)
	if err != nil {
		return nil, err
	}
	root, err := os.MkdirTemp(p.dir.state(), "pod")
	if err != nil {
		return nil, err
	}
	if err := p.writeVolumes(ctx, root); err != nil {
		return nil, err
	}
	program := "/usr/local/bin/" + image
	resolver := fmt.Sprintf("nameserver %s\nsearch %s.svc.%s svc.%[3]s %[3]s\noptions ndots:5\n", nodeIP, p.Namespace, clusterDomain)
	if err := errors.Join(
		os.Chmod(root, 0o755),
		writeFile(filepath.Join(root, "etc/resolv.conf"), []byte(resolver)),
		writeFile(filepath.Join(root, "etc/hosts"), []byte("127.0.0.1 localhost\n")),
		bind(p.dir.path("images", image), filepath.Join(root, program)),
		bindSystem(root),
	); err != nil {
		return nil, err
	}

	// The image has one program, whatever the command calls it.
	args := slices.Concat(p.container.Command[min(1, len(p.container.Command)):], p.container.Args)
	cmd := &exec.Cmd{Path: program, Args: []string{image}, Env: env.list(), Dir: cmp.Or(p.container.WorkingDir, "/")}
	for _, arg := range args {
		cmd.Args = append(cmd.Args, env.expand(arg))
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: root, Credential: p.credential()}
	return cmd, nil
}

// credential is nil for root, and where the cluster's user namespace has no other user.
func (p *pod) credential() *syscall.Credential {
	user := cmp.Or(cmp.Or(p.container.SecurityContext, &corev1.SecurityContext{}).RunAsUser, p.Spec.SecurityContext.RunAsUser)
	if groups, _ := os.ReadFile("/proc/self/setgroups"); user == nil || strings.HasPrefix(string(groups), "deny") {
		return nil
	}
	return &syscall.Credential{Uid: uint32(*user), Gid: uint32(*user)}
}

// bindSystem gives a root folder what a dynamically linked program needs.
func bindSystem(root string) error {
	for _, shared := range []string{"/lib", "/lib64", "/usr/lib", "/proc", "/dev/null"} {
		if err := bind(shared, filepath.Join(root, shared)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func bind(source, target string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = os.MkdirAll(target, 0o755)
	} else {
		err = writeFile(target, nil)
	}
	if err != nil {
		return err
	}
	if err := unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return fmt.Errorf("mounting %s: %w", source, err)
	}
	return unix.MountSetattr(unix.AT_FDCWD, target, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

func writeFile(name string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return os.WriteFile(name, data, 0o644)
}
