//go:build linux

package testcluster

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strings"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
)

// Pods sit on a bridge, since EndpointSlices refuse loopback addresses.
const (
	nodeIP       = "10.244.0.1"
	podRange     = "10.244.0.0/16"
	serviceRange = "10.96.0.0/16"
	// LoadBalancerRange has the addresses that a Service of type LoadBalancer gets, or may ask for.
	LoadBalancerRange = "10.128.0.0/16"
	bridgeName        = "pods"
)

func setUpNodeNetwork() error {
	loopback, err := bringUp("lo", "")
	if err != nil {
		return err
	}
	// A bridge without an address of its own would take that of a port, and change it as pods come and go.
	hardware := net.HardwareAddr{2, 0, 0, 0, 0, 1}
	if err := netlink.LinkAdd(&netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: bridgeName, HardwareAddr: hardware}}); err != nil {
		return fmt.Errorf("adding a bridge: %w", err)
	}
	if _, err := bringUp(bridgeName, nodeIP); err != nil {
		return err
	}
	// The node answers for every address of a Service.
	for _, local := range []string{serviceRange, LoadBalancerRange} {
		_, addresses, _ := net.ParseCIDR(local)
		route := netlink.Route{LinkIndex: loopback.Attrs().Index, Dst: addresses, Type: unix.RTN_LOCAL, Table: unix.RT_TABLE_LOCAL, Scope: netlink.SCOPE_HOST}
		if err := netlink.RouteAdd(&route); err != nil {
			return fmt.Errorf("routing %s: %w", local, err)
		}
	}
	return nil
}

func bringUp(name, ip string) (netlink.Link, error) {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return nil, err
	}
	if ip != "" {
		mask := net.CIDRMask(netip.MustParsePrefix(podRange).Bits(), 32)
		if err := netlink.AddrAdd(link, &netlink.Addr{IPNet: &net.IPNet{IP: net.ParseIP(ip), Mask: mask}}); err != nil {
			return nil, err
		}
	}
	return link, netlink.LinkSetUp(link)
}

// newPodNetwork returns a network namespace with the address ip on the bridge. Its links go when it is closed and empty.
func newPodNetwork(ip netip.Addr, sysctls []corev1.Sysctl) (pod netns.NsHandle, err error) {
	if err := onOwnThread(func() (err error) { pod, err = netns.New(); return err }); err != nil {
		return pod, err
	}
	bridge, err := netlink.LinkByName(bridgeName)
	if err != nil {
		return pod, err
	}
	outside := netlink.LinkAttrs{Name: fmt.Sprintf("pod%x", ip.AsSlice()), MasterIndex: bridge.Attrs().Index, Flags: net.FlagUp}
	veth := netlink.NewVeth(outside)
	veth.PeerName, veth.PeerNamespace = "eth0", netlink.NsFd(pod)
	if err := netlink.LinkAdd(veth); err != nil {
		return pod, err
	}
	return pod, inNetwork(pod, func() error {
		_, err := bringUp("lo", "")
		if err == nil {
			_, err = bringUp("eth0", ip.String())
		}
		for _, s := range sysctls {
			err = errors.Join(err, os.WriteFile("/proc/sys/"+strings.ReplaceAll(s.Name, ".", "/"), []byte(s.Value), 0))
		}
		return errors.Join(err, netlink.RouteAdd(&netlink.Route{Gw: net.ParseIP(nodeIP)}))
	})
}

// inNetwork calls do in a network namespace. A process that it starts stays there.
func inNetwork(network netns.NsHandle, do func() error) error {
	return onOwnThread(func() error {
		if err := netns.Set(network); err != nil {
			return err
		}
		return do()
	})
}

// onOwnThread calls do on a thread that then ends, so that no other goroutine runs in the namespace that it entered.
func onOwnThread(do func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		result <- do()
	}()
	return <-result
}
