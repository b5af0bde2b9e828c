package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/files/textfile"
)

// AdminTokenVariable holds the admin token, for a gateway whose config gives none
// and for the commands that talk to it.
const AdminTokenVariable = "PLATEAU_ADMIN_TOKEN"

const (
	minAdminToken = 16
	maxAdminToken = 1024

	lockedOutAdvice = "is beyond loopback and has no token, so it answers only /healthz and /readyz; "
)

// Admin is the listener for metrics, health, status and actions.
type Admin struct {
	Address Address
	// Token opens everything, and ReadToken metrics and status. Empty means none.
	Token, ReadToken string
}

// lockedOut reports whether the listener will demand a token that nobody can have.
// A name may turn out to be loopback; the listener goes by what it has bound.
func (a *Admin) lockedOut() bool {
	host, _, _ := net.SplitHostPort(a.Address.Bound().Address)
	addr, _ := netip.ParseAddr(host)
	return a.Address.Network == "tcp" && !addr.IsLoopback() && a.Token == "" && a.ReadToken == ""
}

func (b *builder) admin(s *spec.Admin, sockets *sockets) *Admin {
	if s == nil {
		return nil
	}
	at := b.at(s)
	admin := &Admin{
		Address:   parse(b, &s.Address, Address{}, b.parseListenAddress),
		Token:     b.adminToken(&s.Token, &s.TokenFile),
		ReadToken: b.adminToken(&s.ReadToken, &s.ReadTokenFile),
	}
	at.require(&s.Address, `add one, such as address: "127.0.0.1:9901"`)
	sockets.claim(admin.Address, at)

	if !b.at(&s.Token).given() && !b.at(&s.TokenFile).given() {
		var err error
		if admin.Token, err = AdminTokenFromEnv(); err != nil {
			at.fail("%v", err)
		}
	}
	if admin.Token != "" && admin.Token == admin.ReadToken {
		at.fail("admin has the same token for reading as for acting; make them differ")
	}
	if admin.lockedOut() {
		at.warn("admin %sgive it a token or token_file, or set %s", lockedOutAdvice, AdminTokenVariable)
	}
	return admin
}

// adminToken never quotes a token.
func (b *builder) adminToken(text, fileName *string) (token string) {
	inline, file := b.at(text), b.at(fileName)
	var err error
	if inline.given() && file.given() {
		file.fail("%s and %s are both given; keep one", inline.key(), file.key())
	} else if inline.usable() {
		if token, err = parseAdminToken(*text); err != nil {
			inline.fail("%s %v", inline.key(), err)
		}
	} else if name := b.secret(b.file(fileName)); name != "" {
		if token, err = AdminTokenFromFile(name); err != nil {
			file.fail("%s %v", file.key(), err)
		}
	}
	return token
}

// AdminTokenFromEnv returns the token in AdminTokenVariable, or "" if there is none.
func AdminTokenFromEnv() (string, error) {
	text := os.Getenv(AdminTokenVariable)
	if text == "" {
		return "", nil
	}
	token, err := parseAdminToken(text)
	if err != nil {
		return "", fmt.Errorf("%s %w", AdminTokenVariable, err)
	}
	return token, nil
}

// AdminTokenFromFile returns the token that is all of a file.
func AdminTokenFromFile(name string) (string, error) {
	text, err := textfile.Read(name, 8*maxAdminToken)
	if err != nil {
		return "", err
	}
	token, err := parseAdminToken(string(text))
	if err != nil {
		return "", fmt.Errorf("%s: the token %w", name, err)
	}
	return token, nil
}

func parseAdminToken(text string) (string, error) {
	const advice = "; make one with: openssl rand -hex 32"
	switch token := strings.TrimSpace(text); {
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", errors.New("has a space, a line break or a letter outside ASCII" + advice)
	case len(token) < minAdminToken || len(token) > maxAdminToken:
		return "", fmt.Errorf("has %d characters, and needs %d to %d%s", len(token), minAdminToken, maxAdminToken, advice)
	default:
		return token, nil
	}
}
