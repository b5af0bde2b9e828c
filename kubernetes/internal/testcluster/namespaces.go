//go:build linux

package testcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/plateau/internal/testkit/namespace"
)

// workDirVariable tells the program that it is inside the namespaces, and where its files are.
const workDirVariable = "PLATEAU_TEST_CLUSTER"

// A workDir holds links to the programs and sources that a cluster needs, and the mount point of its state.
type workDir string

func (d workDir) path(elements ...string) string {
	return filepath.Join(string(d), filepath.Join(elements...))
}

// state returns a path in memory that only the cluster's processes see.
func (d workDir) state(elements ...string) string {
	return d.path("state", filepath.Join(elements...))
}

// runInNamespaces gathers what needs the network, and then runs this program again where there is none.
func runInNamespaces(images []Image) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	temp, err := os.MkdirTemp("", "plateau-cluster")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	dir := workDir(temp)
	if err := dir.gather(ctx, images); err != nil {
		return err
	}

	return namespace.Run(namespace.Self(ctx, unix.CLONE_NEWNET|unix.CLONE_NEWNS|unix.CLONE_NEWPID,
		workDirVariable+"="+temp,
		"KUBECONFIG="+dir.state("kubeconfig"),
		"KUBECACHEDIR="+dir.state("kubectl"),
		"PATH="+dir.path("bin")+":"+os.Getenv("PATH"),
		"NO_PROXY=*", "no_proxy=*",
	))
}

func (d workDir) mount() error {
	// Once mounts are private, none of them is seen by the process that removes the folder.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	return errors.Join(
		unix.Mount("proc", "/proc", "proc", 0, ""),
		unix.Mount("tmpfs", d.state(), "tmpfs", 0, "mode=755"),
	)
}
