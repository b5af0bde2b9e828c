//go:build linux

package testcluster

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// services stands in for kube-proxy and a cloud's load balancer: it relays TCP from each Service's addresses to its ready endpoints.
type services struct {
	client    *kubernetes.Clientset
	objects   cache.Indexer
	endpoints cache.Indexer // EndpointSlices, by their Service

	mu        sync.Mutex
	listeners map[types.UID]map[string]net.Listener
	assigned  map[types.UID]netip.Addr
	lastIP    netip.Addr
}

const byService = "service"

func (c *Cluster) startServices() error {
	s := &services{
		client:    c.Client,
		listeners: map[types.UID]map[string]net.Listener{},
		assigned:  map[types.UID]netip.Addr{},
		lastIP:    netip.MustParsePrefix(LoadBalancerRange).Addr(),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endpoints = watch(c.Client.DiscoveryV1().RESTClient(), "endpointslices", cache.Indexers{byService: func(object any) ([]string, error) {
		slice := object.(*discoveryv1.EndpointSlice)
		return []string{slice.Namespace + "/" + slice.Labels[discoveryv1.LabelServiceName]}, nil
	}}, func(*discoveryv1.EndpointSlice, bool) {})
	s.objects = watch(c.Client.CoreV1().RESTClient(), "services", nil, s.changed)
	return s.serveDNS()
}

func (s *services) changed(service *corev1.Service, gone bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var ips []string
	if !gone && service.Spec.ClusterIP != "" && service.Spec.ClusterIP != corev1.ClusterIPNone {
		ips = append(ips, service.Spec.ClusterIP)
	}
	if ip, ok := s.loadBalancerIP(service); ok && !gone {
		ips = append(ips, ip.String())
		defer s.publish(service, ip) // once it listens
	}

	old, wanted := s.listeners[service.UID], map[string]net.Listener{}
	for _, ip := range ips {
		for _, port := range service.Spec.Ports {
			if port.Protocol != corev1.ProtocolTCP {
				continue
			}
			address := net.JoinHostPort(ip, strconv.Itoa(int(port.Port)))
			if old[address] != nil {
				wanted[address] = old[address]
				delete(old, address)
			} else if listener, err := net.Listen("tcp", address); err != nil {
				warn("serving "+service.Name, err)
			} else {
				wanted[address] = listener
				go s.accept(listener, service.Namespace+"/"+service.Name, port.Port)
			}
		}
	}
	for _, listener := range old {
		listener.Close()
	}
	s.listeners[service.UID] = wanted
}

// loadBalancerIP grants the address that a Service asks for if it is in the range. Otherwise the Service stays pending, as in a cloud.
func (s *services) loadBalancerIP(service *corev1.Service) (netip.Addr, bool) {
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return netip.Addr{}, false
	}
	if asked := service.Spec.LoadBalancerIP; asked != "" {
		ip, _ := netip.ParseAddr(asked)
		return ip, netip.MustParsePrefix(LoadBalancerRange).Contains(ip)
	}
	if !s.assigned[service.UID].IsValid() {
		s.lastIP = s.lastIP.Next()
		s.assigned[service.UID] = s.lastIP
	}
	return s.assigned[service.UID], true
}

func (s *services) publish(service *corev1.Service, ip netip.Addr) {
	if ingress := service.Status.LoadBalancer.Ingress; len(ingress) == 1 && ingress[0].IP == ip.String() {
		return
	}
	patch := fmt.Appendf(nil, `{"status": {"loadBalancer": {"ingress": [{"ip": %q}]}}}`, ip)
	request("publishing the address of "+service.Name, func() error {
		_, err := s.client.CoreV1().Services(service.Namespace).Patch(context.Background(), service.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	})
}

func (s *services) accept(listener net.Listener, key string, port int32) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go s.relay(client.(*net.TCPConn), key, port)
	}
}

func (s *services) relay(client *net.TCPConn, key string, port int32) {
	defer client.Close()
	service := s.get(key)
	if service == nil {
		return
	}
	targets := s.targets(service, port)
	if len(targets) == 0 {
		return
	}
	// Only this policy shows a pod the address of a client outside the cluster. Otherwise it sees the node's.
	var dialer net.Dialer
	from := client.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
	if service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal && !netip.MustParsePrefix(podRange).Contains(from) {
		dialer.LocalAddr = &net.TCPAddr{IP: from.AsSlice()}
	}
	conn, err := dialer.Dial("tcp", targets[rand.IntN(len(targets))])
	if err != nil {
		return
	}
	defer conn.Close()
	server := conn.(*net.TCPConn)
	go pipe(server, client)
	pipe(client, server)
}

// pipe drops errors, which each end sees for itself.
func pipe(to, from *net.TCPConn) {
	_, _ = io.Copy(to, from)
	_ = to.CloseWrite()
}

func (s *services) get(key string) *corev1.Service {
	object, _, _ := s.objects.GetByKey(key)
	service, _ := object.(*corev1.Service)
	return service
}

// targets returns the ready addresses behind a port of a Service.
func (s *services) targets(service *corev1.Service, number int32) (addresses []string) {
	var name string
	for _, port := range service.Spec.Ports {
		if port.Port == number {
			name = port.Name
		}
	}
	for ip, ports := range s.ready(service) {
		for _, port := range ports {
			if *port.Name == name {
				addresses = append(addresses, net.JoinHostPort(ip, strconv.Itoa(int(*port.Port))))
			}
		}
	}
	return addresses
}

// ready returns the ports of each ready endpoint of a Service, by its IP address.
func (s *services) ready(service *corev1.Service) map[string][]discoveryv1.EndpointPort {
	ready := map[string][]discoveryv1.EndpointPort{}
	objects, _ := s.endpoints.ByIndex(byService, service.Namespace+"/"+service.Name)
	for _, object := range objects {
		slice := object.(*discoveryv1.EndpointSlice)
		for _, endpoint := range slice.Endpoints {
			if endpoint.Conditions.Ready == nil || *endpoint.Conditions.Ready {
				ready[endpoint.Addresses[0]] = slice.Ports
			}
		}
	}
	return ready
}
