// Plateau-kubernetes is Plateau's controller for Gateway API and Ingress, and the data planes that it runs.
// Both take their settings from the environment of their pods: see docs/kubernetes.md.
package main

import (
	"context"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"example.com/plateau/kubernetes/internal/controller"
	"example.com/plateau/kubernetes/internal/dataplane"
	"example.com/plateau/kubernetes/internal/feed"
	"example.com/plateau/kubernetes/internal/kube"
	"example.com/plateau/kubernetes/internal/provision"
)

const usage = `Usage: plateau-kubernetes controller|data-plane

Both run in pods. Install them with: kubectl apply -k kubernetes/deploy
`

func main() {
	commands := map[string]func(context.Context, *slog.Logger) error{"controller": runController, "data-plane": runDataPlane}
	if len(os.Args) != 2 || commands[os.Args[1]] == nil {
		fmt.Fprint(os.Stderr, usage)
		os.Exit(2)
	}
	log := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	klog.SetSlogLogger(log)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := commands[os.Args[1]](ctx, log); err != nil {
		log.Error(err.Error())
		os.Exit(1)
	}
}

func runController(ctx context.Context, log *slog.Logger) error {
	options := controller.Options{Log: log}
	if err := readEnvironment(map[string]*string{"POD_NAMESPACE": &options.Namespace, "POD_NAME": &options.Pod, provision.AddressVariable: &options.Address}); err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50) // the heap is mostly the cluster's objects, and a change makes little garbage
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	client, err := kube.NewClient(config)
	if err != nil {
		return err
	}
	return controller.Run(ctx, client, options)
}

func runDataPlane(ctx context.Context, log *slog.Logger) error {
	client := &feed.Client{Roots: x509.NewCertPool(), TokenFile: "/var/run/secrets/kubernetes.io/serviceaccount/token", Log: log}
	var address, ca string
	if err := readEnvironment(map[string]*string{provision.AddressVariable: &address, provision.ControllerVariable: &client.Address, provision.CAVariable: &ca}); err != nil {
		return err
	}
	if !client.Roots.AppendCertsFromPEM([]byte(ca)) {
		return fmt.Errorf("$%s has no certificate", provision.CAVariable)
	}
	return dataplane.Run(ctx, address, client.Follow, log)
}

func readEnvironment(variables map[string]*string) error {
	for name, value := range variables {
		if *value = os.Getenv(name); *value == "" {
			return fmt.Errorf("$%s is not set; this command runs only in the pods that kubernetes/deploy and the controller make", name)
		}
	}
	return nil
}
