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
	changes map[string]int64 // by a route's name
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

	r := &routes{api: c.Client.RESTClient(), changes: map[string]int64{}}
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
	name := fmt.Sprint("route-", route)
	r.version++
	r.changes[name]++
	patch := fmt.Appendf(nil, `{"spec": {"rules": %s}}`, rules(route, r.version))
	err = r.api.Patch(types.MergePatchType).AbsPath(routesPath, name).Body(patch).Do(context.Background()).Error()
	return strconv.Itoa(r.version), err
}

// statuses returns what a Gateway's controller wrote in one route's status, and the names of the routes with no entry for it.
func (r *routes) statuses(gateway string) (sample []gatewayv1.RouteParentStatus, lacking []string, err error) {
	body, err := r.api.Get().AbsPath(routesPath).DoRaw(context.Background())
	if err != nil {
		return nil, nil, err
	}
	var list gatewayv1.HTTPRouteList
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, nil, err
	}
	for _, route := range list.Items {
		parents := route.Status.Parents
		if i := slices.IndexFunc(parents, func(p gatewayv1.RouteParentStatus) bool { return string(p.ParentRef.Name) == gateway }); i >= 0 {
			controller := parents[i].ControllerName
			sample = slices.DeleteFunc(parents, func(p gatewayv1.RouteParentStatus) bool { return p.ControllerName != controller })
		} else {
			lacking = append(lacking, route.Name)
		}
	}
	return sample, lacking, nil
}

// copyStatus gives every route the status that a Gateway's controller has given to one, and reports whether there was one.
func (r *routes) copyStatus(gateway string) (bool, error) {
	sample, lacking, err := r.statuses(gateway)
	if sample == nil {
		return false, err
	}
	var group errgroup.Group
	group.SetLimit(8)
	for _, name := range lacking {
		for _, parent := range sample {
			for i := range parent.Conditions {
				parent.Conditions[i].ObservedGeneration = 1 + r.changes[name]
			}
		}
		patch, err := json.Marshal(map[string]any{"status": gatewayv1.RouteStatus{Parents: sample}})
		if err != nil {
			return false, err
		}
		group.Go(func() error {
			return r.api.Patch(types.MergePatchType).AbsPath(routesPath, name, "status").Body(patch).Do(context.Background()).Error()
		})
	}
	return true, group.Wait()
}
