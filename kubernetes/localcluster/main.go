//go:build linux

// Localcluster starts a control plane with Plateau installed, and runs a command in its network: a shell by default.
// The cluster ends with the command. Pods may use the images plateau-kubernetes, plateau and echo-basic.
//
//	go run -C kubernetes ./localcluster kubectl get gatewayclass
package main

import (
	"cmp"
	"flag"
	"os"
	"os/exec"

	"example.com/plateau/kubernetes/internal/testcluster"
)

func main() {
	empty := flag.Bool("empty", false, "install only the Gateway API's CRDs, and not Plateau")
	flag.Parse()
	command := flag.Args()
	if len(command) == 0 {
		command = []string{cmp.Or(os.Getenv("SHELL"), "sh")}
	}
	images := []testcluster.Image{testcluster.Controller, testcluster.Gateway, testcluster.Echo}
	testcluster.Run(images, func(c *testcluster.Cluster) error {
		if !*empty {
			if err := c.InstallPlateau(); err != nil {
				return err
			}
		}
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		return cmd.Run()
	})
}
