package gateway

import (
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
