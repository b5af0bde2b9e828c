//go:build linux

// Scale measures Plateau and Traefik in one cluster with thousands of HTTPRoutes, one after the other: how soon a change
// serves, how much memory they take, and whether changes and a rolling update of the backends lose requests.
//
//	go run -C kubernetes ./scale
package main

import (
	_ "embed"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"example.com/plateau/internal/format"
	"example.com/plateau/kubernetes/internal/testcluster"
)

//go:embed traefik.yaml
var traefikManifests string

// A subject is an implementation of the Gateway API. Its class, and its Gateway in the default namespace, have its name.
type subject struct {
	name      string
	namespace string // of its controller
	image     testcluster.Image
	install   func(*testcluster.Cluster) error
	// slowStatus says that it serves nothing until it has written each route's status, a few in a second. The benchmark writes them for it.
	slowStatus bool
}

var subjects = []subject{
	{"plateau", "plateau-system", testcluster.Controller, (*testcluster.Cluster).InstallPlateau, false},
	{"traefik", "traefik", testcluster.Traefik, func(c *testcluster.Cluster) error {
		_, err := c.Kubectl(traefikManifests, "apply", "-f", "-")
		return err
	}, true},
}

var (
	routeCount  = flag.Int("routes", 5000, "HTTPRoutes in the cluster")
	sampleCount = flag.Int("samples", 100, "changes that are timed")
	changeCount = flag.Int("changes", 500, "changes made under load")
	patience    = flag.Duration("patience", 3*time.Minute, "the longest that a step may take")
	names       = flag.String("subjects", "plateau,traefik", "whom to measure")
)

func main() {
	flag.Parse()
	subjects = slices.DeleteFunc(subjects, func(s subject) bool { return !slices.Contains(strings.Split(*names, ","), s.name) })
	images := []testcluster.Image{testcluster.Echo}
	for _, s := range subjects {
		images = append(images, s.image)
	}
	testcluster.Run(images, func(c *testcluster.Cluster) error {
		routes, err := createRoutes(c)
		if err != nil {
			return err
		}
		for _, s := range subjects {
			t := trial{subject: s, cluster: c, routes: routes}
			err := t.run()
			fmt.Printf("%s, with %s routes\n%s\n", s.name, format.Count(int64(*routeCount)), t.results)
			if err != nil {
				fmt.Fprint(os.Stderr, c.Logs(s.namespace))
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
		return nil
	})
}
