//go:build linux

package testcluster

import (
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
)

const clusterDomain = "cluster.local"

// serveDNS answers pods' queries for the addresses of Services.
func (s *services) serveDNS() error {
	conn, err := net.ListenPacket("udp", nodeIP+":53")
	if err != nil {
		return err
	}
	server := dns.Server{PacketConn: conn, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		warn("answering a DNS query", w.WriteMsg(s.answer(query)))
	})}
	go func() { warn("serving DNS", server.ActivateAndServe()) }()
	return nil
}

func (s *services) answer(query *dns.Msg) *dns.Msg {
	reply := new(dns.Msg).SetReply(query)
	reply.Authoritative = true
	question := query.Question[0]
	name, namespace, _ := strings.Cut(strings.TrimSuffix(strings.ToLower(question.Name), ".svc."+clusterDomain+"."), ".")
	service := s.get(namespace + "/" + name)
	if service == nil {
		reply.Rcode = dns.RcodeNameError
		return reply
	}
	if question.Qtype != dns.TypeA {
		return reply
	}
	ips := service.Spec.ClusterIPs
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		ips = slices.Collect(maps.Keys(s.ready(service)))
	}
	for _, ip := range ips {
		header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 5}
		reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: net.ParseIP(ip)})
	}
	return reply
}
