package ratelimits

import (
	"crypto/sha256"
	"encoding/hex"
	"net/netip"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/rate"
)

// A client is whose budget a request spends.
type client struct {
	key    rate.Key
	source config.KeySource
	// address or value is set, as source says.
	address netip.Addr
	value   []byte
	// issuer is nil unless it tells equal claims apart.
	issuer []byte
	// empty says that the key has only empty variables, as opposed to repeated ones.
	empty bool
}

// KeyOf returns the key that a limit with this `by` would give a request.
func KeyOf(by config.ClientKey, request attr.Request) rate.Key {
	return identify(by.Source, selectorFor(by), true, request).key
}

func (c *Check) identify(l *limit) client {
	return identify(l.By.Source, l.selector, l.PerIssuer, c.request)
}

// selectorFor returns nil unless the key is a header or a claim.
func selectorFor(by config.ClientKey) attr.Selector {
	switch {
	case by.Template != nil:
		return attr.ByTemplate(by.Template)
	case by.Source == config.ByClaim:
		return attr.ByClaim(by.Name)
	case by.Source != config.ByHeader:
		return nil
	case by.Name == "host":
		return attr.HostName
	}
	// With a repeated header, the upstream might read one value while the limit
	// read another, made up for each request.
	return attr.ByHeader(by.Name, attr.Unique)
}

// identify falls back on the address for a request that lacks the key.
func identify(source config.KeySource, selector attr.Selector, perIssuer bool, request attr.Request) client {
	if source == config.ByAll {
		return client{source: config.ByAll}
	}
	var value []byte
	if selector != nil {
		value = selector(request)
	}
	if len(value) == 0 {
		return client{key: rate.AddressKey(request.Client), source: config.ByAddress, address: request.Client, empty: value != nil}
	}
	who := client{key: rate.BytesKey(value), source: source, value: value}
	if perIssuer && source == config.ByClaim && request.Identity != nil {
		who.issuer = request.Identity.Issuer
		who.key ^= rate.BytesKey(who.issuer) << 1
	}
	return who
}

// redisName is the client's part of a key in Redis. Headers and claims are hashed,
// since they may be long, or secret.
func (c *client) redisName() string {
	switch c.source {
	case config.ByHeader:
		return "header:" + digest(c.value)
	case config.ByClaim:
		if c.issuer != nil {
			return "claim:" + digest(c.value) + ":" + digest(c.issuer)
		}
		return "claim:" + digest(c.value)
	case config.ByAddress:
		network := rate.Network(c.address)
		if network.IsSingleIP() {
			return "ip:" + network.Addr().String()
		}
		if network.IsValid() {
			return "ip:" + network.String()
		}
		return "ip:none" // a Unix socket
	}
	return "all"
}

func digest(value []byte) string {
	sum := sha256.Sum256(value)
	return hex.EncodeToString(sum[:16])
}
