//go:build linux

// Conformance runs the unchanged Gateway API conformance suite against the controller, installed from the shipped
// manifests on a real control plane in a network namespace of its own.
//
//	go run -C kubernetes ./conformance -report report.yaml
package main

import (
	"flag"
	"net/netip"
	"os"
	"regexp"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/gateway-api/conformance"
	conformancev1 "sigs.k8s.io/gateway-api/conformance/apis/v1"
	"sigs.k8s.io/gateway-api/conformance/utils/suite"

	"example.com/plateau/internal/version"
	"example.com/plateau/kubernetes/internal/testcluster"
)

func main() {
	// The suite and package testing put dozens of flags on the default set.
	flags := flag.NewFlagSet("conformance", flag.ExitOnError)
	report := flags.String("report", "", "write the suite's report to this `file`")
	core := flags.Bool("core", false, "run only the core tests")
	only := flags.String("run", "", "run only the tests whose short name matches this `expression`")
	verbose := flags.Bool("v", false, "print the log of every test, not only of those that fail")
	_ = flags.Parse(os.Args[1:]) // exits on an error

	// The suite waits for a CoreDNS pod, which only the tests of UDPRoute use. Any program that stays up will do.
	images := []testcluster.Image{testcluster.Controller, testcluster.Echo, testcluster.Echo.As("coredns")}
	testcluster.Run(images, func(c *testcluster.Cluster) error {
		if err := c.InstallPlateau(); err != nil {
			return err
		}
		testing.Init()
		args := []string{"-test.parallel=6", "-test.run=Conformance/(" + *only + ")"}
		if *verbose {
			args = append(args, "-test.v")
		}
		if err := flag.CommandLine.Parse(args); err != nil {
			return err
		}
		testing.Main(regexp.MatchString, []testing.InternalTest{{Name: "Conformance", F: func(t *testing.T) {
			t.Cleanup(func() {
				if t.Failed() {
					t.Log(c.Logs("plateau-system"))
				}
			})
			conformance.RunConformanceWithOptions(t, options(t, *report, *core))
		}}}, nil, nil)
		return nil // testing.Main has exited
	})
}

func options(t *testing.T, report string, core bool) suite.ConformanceOptions {
	o := conformance.DefaultOptions(t)
	o.GatewayClassName = "plateau"
	o.ReportOutputPath = report
	o.CleanupBaseResources = false // they end with the cluster
	o.ConformanceProfiles = []suite.ConformanceProfileName{suite.GatewayHTTPConformanceProfileName, suite.GatewayGRPCConformanceProfileName}
	// Without a list of features, the suite tests all that the GatewayClass claims in its status.
	if core {
		o.SupportedFeatures = sets.List(suite.GatewayHTTPConformanceProfile.CoreFeatures.Union(suite.GatewayGRPCConformanceProfile.CoreFeatures))
	}
	if os.Getenv("CI") != "" { // the cluster shares its processors with other jobs
		timeouts := &o.TimeoutConfig
		timeouts.GetTimeout, timeouts.DeleteTimeout, timeouts.MaxTimeToConsistency = time.Minute, time.Minute, 2*time.Minute
	}
	o.Implementation = conformancev1.Implementation{
		Organization: "Plateau", Project: "Plateau", Version: version.Get().Release,
		URL: "https://example.com/plateau", Contact: []string{"https://example.com/plateau"},
	}
	// The load balancer hands out its range from the start, and refuses what is outside it.
	usable := netip.MustParsePrefix(testcluster.LoadBalancerRange).Addr().As4()
	usable[2], usable[3] = 255, 1
	o.UsableNetworkAddresses = []gatewayv1.GatewaySpecAddress{{Type: new(gatewayv1.IPAddressType), Value: netip.AddrFrom4(usable).String()}}
	o.UnusableNetworkAddresses = []gatewayv1.GatewaySpecAddress{{Type: new(gatewayv1.IPAddressType), Value: "10.129.0.1"}}
	return o
}
