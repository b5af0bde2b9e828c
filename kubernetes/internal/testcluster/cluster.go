//go:build linux

// Package testcluster runs a real Kubernetes control plane on one Linux machine, in namespaces of its own with no route out.
//
// etcd, kube-apiserver and kube-controller-manager are the real programs. This package stands in for the scheduler,
// the kubelet, the container runtime, kube-proxy, the cluster's DNS and a cloud's load balancer.
package testcluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// A Cluster is running. KUBECONFIG names its administrator's credentials, and kubectl is on the PATH.
type Cluster struct {
	Config *rest.Config
	Client *kubernetes.Clientset

	dir                          workDir
	apiServer, controllerManager *exec.Cmd
	kubelet                      *kubelet
}

// Run starts a cluster that has the Gateway API and whose pods may use the given images, calls use, and exits.
//
// A process cannot move all its threads into new namespaces, so Run starts the program again inside them, with the same
// arguments. What the program does before it calls Run is thus done twice. Everything in the cluster ends with that second process.
func Run(images []Image, use func(*Cluster) error) {
	RunWithoutGatewayAPI(images, func(c *Cluster) error {
		if err := c.InstallGatewayAPI(); err != nil {
			return err
		}
		return use(c)
	})
}

// RunWithoutGatewayAPI is like Run, but installs no CRD.
func RunWithoutGatewayAPI(images []Image, use func(*Cluster) error) {
	syscall.Umask(0o022) // pods run as other users
	var err error
	if dir := os.Getenv(workDirVariable); dir == "" {
		err = runInNamespaces(images)
	} else {
		err = startAndUse(workDir(dir), use)
	}
	if exit, ok := err.(*exec.ExitError); ok { //nolint:errorlint // only a bare one has already said what went wrong
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func startAndUse(dir workDir, use func(*Cluster) error) error {
	c := &Cluster{dir: dir}
	for _, step := range []func() error{
		dir.mount,
		setUpNodeNetwork,
		c.startControlPlane,
		c.startKubelet,
		c.startServices,
	} {
		if err := step(); err != nil {
			return fmt.Errorf("starting the cluster: %w", err)
		}
	}
	return use(c)
}

// InstallGatewayAPI installs the CRDs of the experimental channel.
func (c *Cluster) InstallGatewayAPI() error {
	if _, err := c.Kubectl("", "apply", "--server-side", "-k", c.dir.path("gateway-api", "config", "crd", "experimental")); err != nil {
		return err
	}
	// kubectl wait fails on a CRD that has no conditions yet, and discovery lags behind those.
	return Eventually(func() error {
		_, err := c.Kubectl("", "get", "gatewayclasses,gateways,listenersets,httproutes,grpcroutes,referencegrants,backendtlspolicies")
		return err
	})
}

// InstallPlateau applies the shipped manifests as the manual says, and waits for the controller.
func (c *Cluster) InstallPlateau() error {
	if _, err := c.Kubectl("", "apply", "-k", c.RepositoryPath("kubernetes", "deploy")); err != nil {
		return err
	}
	for _, state := range []string{"create", "condition=Accepted"} {
		if _, err := c.Kubectl("", "wait", "--for="+state, "--timeout=2m", "gatewayclass/plateau"); err != nil {
			return fmt.Errorf("%w\n%s", err, c.Logs("plateau-system"))
		}
	}
	return nil
}

// RepositoryPath returns the path of a file in Plateau's repository.
func (c *Cluster) RepositoryPath(elements ...string) string {
	return c.dir.path("repository", filepath.Join(elements...))
}

// Kubectl runs kubectl as the administrator, and returns its output.
func (c *Cluster) Kubectl(stdin string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command("kubectl", args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout.String(), nil
}

// Eventually calls try until it succeeds, and gives up with its last error after two minutes.
func Eventually(try func() error) error {
	var last error
	err := wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		last = try()
		return last == nil, nil
	})
	return errors.Join(err, last)
}
