package kube

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

type endpoint struct {
	Addresses  []string `json:"addresses"`
	Conditions struct {
		Ready       *bool `json:"ready"`
		Serving     *bool `json:"serving"`
		Terminating bool  `json:"terminating"`
	} `json:"conditions"`
}

// A port is a Service's, or in a slice that of the pods. The two have the same name.
type port struct {
	Name     string `json:"name"`
	Port     uint16 `json:"port"`
	Protocol string `json:"protocol"`
}

func (p port) usable() bool { return p.Port != 0 && cmp.Or(p.Protocol, "TCP") == "TCP" }

// addressesOf returns the pods that are ready or, if there are none, those that are
// terminating but still serve. An address may be in several slices at once.
func addressesOf(all []object, portName string) []netip.AddrPort {
	var ready, terminating []netip.AddrPort
	for _, slice := range all {
		i := slices.IndexFunc(slice.Ports, func(p port) bool { return p.Name == portName && p.usable() })
		if i < 0 {
			continue
		}
		for _, e := range slice.Endpoints {
			if len(e.Addresses) == 0 {
				continue
			}
			// Only the first address has a meaning, and a slice of names has none.
			addr, err := netip.ParseAddr(e.Addresses[0])
			address := netip.AddrPortFrom(addr, slice.Ports[i].Port)
			switch c := e.Conditions; {
			case err != nil:
			case !c.Terminating && isTrue(c.Ready):
				ready = append(ready, address)
			case c.Terminating && isTrue(cmp.Or(c.Serving, c.Ready)):
				terminating = append(terminating, address)
			}
		}
	}
	if ready == nil {
		ready = terminating
	}
	slices.SortFunc(ready, netip.AddrPort.Compare)
	return slices.Compact(ready)
}

// isTrue takes an unknown condition for true, as the API asks.
func isTrue(condition *bool) bool { return condition == nil || *condition }

func portsOf(objects []object) (all []port) {
	for _, o := range objects {
		for _, p := range slices.Concat(o.Ports, o.Spec.Ports) {
			if p.usable() && !slices.Contains(all, p) {
				all = append(all, p)
			}
		}
	}
	return all
}

// choosePort returns the name of the port that a URL means. A number is the Service's, which
// the slices do not have. It needs no Service if the pods have one port, with that number.
func choosePort(wanted string, ofPods, ofService []port) (name string, ok bool) {
	single := !slices.ContainsFunc(ofPods, func(p port) bool { return p.Name != ofPods[0].Name })
	number, isNumber := portNumber(wanted)
	hasNumber := func(p port) bool { return int(p.Port) == number }
	switch i := slices.IndexFunc(ofService, hasNumber); {
	case len(ofPods) == 0:
		return "", true // there are no pods to choose among
	case wanted == "":
		return ofPods[0].Name, single
	case !isNumber:
		return wanted, slices.ContainsFunc(ofPods, func(p port) bool { return p.Name == wanted })
	case i >= 0:
		return ofService[i].Name, true
	}
	return ofPods[0].Name, single && slices.ContainsFunc(ofPods, hasNumber)
}

func portNumber(text string) (int, bool) {
	number, err := strconv.Atoi(text)
	return number, err == nil
}

func describePorts(ports []port) string {
	texts := make([]string, len(ports))
	for i, p := range ports {
		texts[i] = strings.TrimSpace(fmt.Sprint(p.Name, " ", p.Port))
	}
	return strings.Join(texts, ", ")
}
