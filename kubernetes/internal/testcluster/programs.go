//go:build linux

package testcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// An Image is one program that stands for the container images of that name, whatever their registry and tag.
type Image struct {
	Name string
	// provide puts the program, or a link to it, at path.
	provide func(ctx context.Context, dir workDir, path string) error
}

const gatewayAPIModule = "sigs.k8s.io/gateway-api"

// The images that a cluster can have.
var (
	Controller = Image{"plateau-kubernetes", build("kubernetes", "./cmd/plateau-kubernetes")}
	Gateway    = Image{"plateau", build(".", "./cmd/plateau")}
	Echo       = Image{"echo-basic", build("kubernetes", gatewayAPIModule+"/conformance/echo-basic")}
	Redis      = Image{"redis", link("redis-server")}
	Traefik    = Image{"traefik", link("traefik")}
)

// As returns the same program under the name of another image.
func (i Image) As(name string) Image { return Image{name, i.provide} }

// condaPackages are the packages of conda-forge that have the outside programs.
var condaPackages = map[string]string{
	"etcd":                    "etcd",
	"kube-apiserver":          "kubernetes-server",
	"kube-controller-manager": "kubernetes-server",
	"kubectl":                 "kubernetes-client",
	"redis-server":            "redis-server",
	"traefik":                 "traefik",
}

var controlPlanePrograms = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kubectl"}

// Missing returns an error if a program of the control plane is not installed. Run would try to install it.
func Missing() error {
	for _, name := range controlPlanePrograms {
		if _, err := find(name); err != nil {
			return err
		}
	}
	return nil
}

func (d workDir) gather(ctx context.Context, images []Image) error {
	for _, folder := range []string{"bin", "images", "state"} {
		if err := os.Mkdir(d.path(folder), 0o755); err != nil {
			return err
		}
	}
	if _, err := output(ctx, "go", "mod", "download", gatewayAPIModule); err != nil { // or it may have no folder yet
		return err
	}
	for name, module := range map[string]string{"repository": "example.com/plateau", "gateway-api": gatewayAPIModule} {
		source, err := output(ctx, "go", "list", "-m", "-f", "{{.Dir}}", module)
		if err != nil {
			return err
		}
		if err := os.Symlink(source, d.path(name)); err != nil {
			return err
		}
	}
	for _, name := range controlPlanePrograms {
		if err := link(name)(ctx, d, d.path("bin", name)); err != nil {
			return err
		}
	}
	for _, image := range images {
		if err := image.provide(ctx, d, d.path("images", image.Name)); err != nil {
			return err
		}
	}
	return nil
}

func build(module, pkg string) func(context.Context, workDir, string) error {
	return func(ctx context.Context, dir workDir, path string) error {
		folder, err := filepath.EvalSymlinks(dir.path("repository", module))
		if err == nil {
			_, err = output(ctx, "go", "build", "-C", folder, "-ldflags=-s", "-o", path, pkg)
		}
		return err
	}
}

// link finds an outside program, and installs it in the user's cache if that is possible.
func link(name string) func(context.Context, workDir, string) error {
	return func(ctx context.Context, _ workDir, path string) error {
		program, err := find(name)
		if _, noInstaller := exec.LookPath("micromamba"); err != nil && noInstaller == nil {
			if err = install(ctx, name); err == nil {
				program, err = find(name)
			}
		}
		if err != nil {
			return err
		}
		return os.Symlink(program, path)
	}
}

// install tries again, since a download can fail, and another micromamba may hold the lock.
func install(ctx context.Context, program string) (err error) {
	fmt.Fprintf(os.Stderr, "installing %s from conda-forge in %s\n", condaPackages[program], installDir(program))
	for try := range 3 {
		time.Sleep(time.Duration(try) * 5 * time.Second)
		_, err = output(ctx, "micromamba", "create", "-q", "-y", "-p", installDir(program), "-c", "conda-forge", condaPackages[program])
		if err == nil || ctx.Err() != nil {
			break
		}
	}
	return err
}

func find(name string) (string, error) {
	candidates := []string{name, filepath.Join(installDir(name), "bin", name)}
	if _, err := exec.LookPath("kube-apiserver"); err != nil && name == "kubectl" {
		candidates = candidates[1:] // the machine's own may be too old for the API server, or a cloud's wrapper
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("%s is not installed: put it on the PATH, or install micromamba, which then fetches it from conda-forge", name)
}

func installDir(program string) string {
	cache, _ := os.UserCacheDir()
	return filepath.Join(cache, "plateau-ci", condaPackages[program])
}

func output(ctx context.Context, program string, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, program, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, exit.Stderr)
	}
	return strings.TrimSpace(string(out)), err
}
