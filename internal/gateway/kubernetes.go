package gateway

import (
	"errors"
	"fmt"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/kube"
)

// checkCluster refuses kubernetes:// servers that could never be found from this machine.
func checkCluster(cfg *config.Config) error {
	checked := map[string]bool{} // by namespace, the only part of a Service that Check reads
	for _, u := range cfg.Upstreams {
		for _, server := range u.Servers {
			if server.Service.Name == "" || checked[server.Service.Namespace] {
				continue
			}
			checked[server.Service.Namespace] = true
			if err := kube.Check(cfg.Kubernetes, server.Service); err != nil {
				return fmt.Errorf("upstream %s: %s: %w", u.Name, server.URL, err)
			}
		}
	}
	return nil
}

// ready returns why the gateway wants no new requests, or nil.
func (g *Gateway) ready() error {
	if g.draining.Load() {
		return errors.New("draining")
	}
	if g.cluster.Unlisted() {
		return errors.New("waiting for the Kubernetes API server")
	}
	return nil
}
