package spec

import "time"

// A Listener accepts clients. It needs an Address.
type Listener struct {
	Timeouts ListenerTimeouts `key:"timeouts"`
	// Name defaults to the Address.
	Name string `key:"name"`
	// Address is ":8080", "host:port" or "unix:PATH". Port 0 takes a free port.
	Address string       `key:"address" form:"short"`
	TLS     *ListenerTLS `key:"tls"`
	HTTP2   *bool        `key:"http2"`
	// HTTP3 serves QUIC on the same port number. AltSvcPort is the port that clients
	// are told, if they reach the listener by another.
	HTTP3           bool     `key:"http3"`
	AltSvcPort      int      `key:"alt_svc_port"`
	KeepAlive       *bool    `key:"keep_alive"`
	ProxyProtocol   bool     `key:"proxy_protocol"`
	ReusePort       bool     `key:"reuse_port"`
	RefuseMethods   []string `key:"refuse_methods"`
	MaxHeadSize     int64    `key:"max_head_size"`
	MaxHeaderFields int      `key:"max_header_fields"`
	// TrustedProxies are addresses and CIDR ranges, or just "all".
	TrustedProxies []string `key:"trusted_proxies"`
	TrustedHeaders []string `key:"trusted_headers"`
	// ClientIPHeader is where those proxies put the client's address, if not in the chain of X-Forwarded-For.
	ClientIPHeader string `key:"client_ip_header"`
}

// ListenerTimeouts bound a client's connection outside a request.
type ListenerTimeouts struct {
	Handshake time.Duration `key:"handshake"`
	Head      time.Duration `key:"head"`
	Idle      time.Duration `key:"idle"`
}

// ListenerTLS is the server's side of TLS. It needs a certificate, or ACME.
type ListenerTLS struct {
	Certificate
	Certificates []Certificate `key:"certificates" form:"list"`
	ACME         *ACME         `key:"acme" on:"true on yes" off:"false off no none"`
	// ClientCA names files of the authorities that issue clients' certificates.
	// ClientCAPEM holds further ones.
	ClientCA    []string `key:"client_ca"`
	ClientCAPEM []byte
	// ClientCert is "required", "optional", or "unverified" to admit an invalid one too.
	ClientCert string `key:"client_cert"`
	// Misdirected answers 421 where SNI and Host belong to different Hosts of the certificates.
	Misdirected   bool `key:"refuse_misdirected"`
	MaxHandshakes int  `key:"max_handshakes"`
	// MinVersion and MaxVersion are "1.2" or "1.3".
	MinVersion string `key:"min_version"`
	MaxVersion string `key:"max_version"`
	// Ciphers and Curves have IANA's or OpenSSL's names. An item may hold several, between colons.
	Ciphers    []string `key:"ciphers"`
	Curves     []string `key:"curves"`
	TicketKeys string   `key:"ticket_keys"`
}

// ACME gets certificates from an authority, for the hosts of the listener's routes.
// Using it accepts the authority's terms of service.
type ACME struct {
	Email string `key:"email"`
	// Directory is the authority's URL. The default is Let's Encrypt.
	Directory string `key:"directory"`
	// CA names files of the roots that verify that URL. CAPEM holds further ones.
	CA    []string `key:"ca"`
	CAPEM []byte
	// Storage is a folder, or "redis".
	Storage string `key:"storage"`
}

// A Certificate is a chain and its key, in files or in memory.
type Certificate struct {
	// Cert and Key name files, in pairs. They are read again when they change.
	Cert []string `key:"cert" form:"short"`
	Key  []string `key:"key"`
	// CertPEM and KeyPEM hold one pair. Without KeyPEM, CertPEM holds the key too.
	CertPEM, KeyPEM []byte
	// Hosts are the names that a listener serves with it, in place of those in the certificate.
	// "*.example.com" stands for any depth, and "*" for all other names.
	Hosts []string `key:"hosts"`
}

// Admin is the listener for metrics, health, status and actions.
type Admin struct {
	Token         string `key:"token"`
	TokenFile     string `key:"token_file"`
	Address       string `key:"address" form:"short"`
	ReadToken     string `key:"read_token"`
	ReadTokenFile string `key:"read_token_file"`
}
