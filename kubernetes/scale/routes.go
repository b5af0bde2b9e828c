//go:build linux

package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/kubernetes/internal/testcluster"
)

//go:embed backends.yaml
var backendManifests string

const (
	serviceCount  = 50
	routesPath    = "/apis/gateway.networking.k8s.io/v1/namespaces/default/httproutes"
	versionHeader = "X-Version"
)

// routes are HTTPRoutes that every subject serves. Each has a host of its own, and names its version in a response header.
type routes struct {
	api     rest.Interface
	version int
}

func host(route int) string { return fmt.Sprintf("app-%d.example.com", route) }

func createRoutes(c *testcluster.Cluster) (*routes, error) {
	manifests := []string{backendManifests}
	for i := range serviceCount {
		manifests = append(manifests, fmt.Sprintf(
			"apiVersion: v1\nkind: Service\nmetadata: {name: service-%d}\nspec: {selector: {app: backend}, ports: [{port: 80, targetPort: 3000}]}\n", i))
	}
	if _, err := c.Kubectl(strings.Join(manifests, "---\n"), "create", "-f", "-"); err != nil {
		return nil, err
	}
	var parents []string
	for _, s := range subjects {
		parents = append(parents, fmt.Sprintf(`{"name": %q}`, s.name))
	}

	r := &routes{api: c.Client.RESTClient()}
	var group errgroup.Group
	group.SetLimit(8)
	for i := range *routeCount {
		group.Go(func() error {
			route := fmt.Appendf(nil, `{"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRoute", "metadata": {"name": "route-%d"},
				"spec": {"parentRefs": [%s], "hostnames": [%q], "rules": %s}}`, i, strings.Join(parents, ","), host(i), rules(i, 0))
			return r.api.Post().AbsPath(routesPath).Body(route).Do(context.Background()).Error()
		})
	}
	return r, group.Wait()
}

func rules(route, version int) string {
	return fmt.Sprintf(`[{
		"matches": [{"path": {"value": "/api"}}],
		"filters": [{"type": "ResponseHeaderModifier", "responseHeaderModifier": {"set": [{"name": %q, "value": "%d"}]}}],
		"backendRefs": [{"name": "service-%d", "port": 80}]}]`, versionHeader, version, route%serviceCount)
}

// change gives a route a new version, and returns once the API server has accepted it.
func (r *routes) change(route int) (version string, err error) {
	r.version++
	patch := fmt.Appendf(nil, `{"spec": {"rules": %s}}`, rules(route, r.version))
	err = r.api.Patch(types.MergePatchType).AbsPath(routesPath, fmt.Sprint("route-", route)).Body(patch).Do(context.Background()).Error()
	return strconv.Itoa(r.version), err
}

// withStatus counts the routes whose status has an entry for a Gateway.
func (r *routes) withStatus(gateway string) (count int, err error) {
	body, err := r.api.Get().AbsPath(routesPath).DoRaw(context.Background())
	if err != nil {
		return 0, err
	}
	var list gatewayv1.HTTPRouteList
	if err := json.Unmarshal(body, &list); err != nil {
		return 0, err
	}
	for _, route := range list.Items {
		if slices.ContainsFunc(route.Status.Parents, func(p gatewayv1.RouteParentStatus) bool { return string(p.ParentRef.Name) == gateway }) {
			count++
		}
	}
	return count, nil
}
