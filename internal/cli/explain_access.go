package cli

import (
	"fmt"
	"strings"

	"example.com/plateau/internal/config"
)

func (e *explanation) explainCORS(c *config.CORS) {
	switch {
	case c == nil:
	case c.Credentials:
		e.row("cors", "%s, with credentials", anyOf(c.Origins, "origin"))
	default:
		e.row("cors", "%s", anyOf(c.Origins, "origin"))
	}
}

func (e *explanation) explainAccess(access config.Access) {
	for _, a := range access.Auth {
		switch {
		case a.Forward != nil:
			e.explainForwardAuth(a.Name, a.Forward)
		case a.Basic != nil:
			e.row("auth", "%s: a user and a password from %s, which has %d", a.Name, a.Basic.File, len(a.Basic.Loaded.Users))
		case a.Keys != nil:
			e.explainAPIKeys(a.Name, a.Keys)
		default:
			e.explainJWT(a)
		}
		for _, h := range a.ClaimHeaders {
			e.row("", "sends the claim %s as %s", strings.Join(h.Claim, " > "), h.Name)
		}
	}
	switch {
	case len(access.Auth) > 1 && access.AuthMode == config.AuthAll:
		e.row("auth mode", "all of these must admit the request")
	case len(access.Auth) > 0 && access.AuthMode == config.AuthOptional:
		e.row("auth mode", "optional: a request with no credentials is admitted too")
	}
	if len(access.Auth) > 0 && len(access.SkipAuth) > 0 {
		e.row("skip auth", "%s", joinRanges(access.SkipAuth))
	}
	for _, r := range access.Require {
		claim := strings.Join(r.Claim, " > ")
		if len(r.All) > 0 {
			e.row("requires", "%s has %s", claim, strings.Join(r.All, " and "))
		}
		if len(r.Any) > 0 {
			e.row("requires", "%s has %s", claim, strings.Join(r.Any, " or "))
		}
	}
}

func (e *explanation) explainJWT(a *config.Auth) {
	e.row("auth", "%s: a token from %s for %s", a.Name, anyOf(a.Issuers, "issuer"), anyOf(a.Audiences, "audience"))
	e.row("", "keys from %s", keySource(a))
	if len(a.Types) > 0 {
		e.row("", "of the type %s", strings.Join(a.Types, " or "))
	}
	if a.Cookie != "" {
		e.row("", "also in the cookie %s", a.Cookie)
	}
	e.explainLists(a)
}

func keySource(a *config.Auth) string {
	switch {
	case a.Remote != nil && a.Remote.Discover:
		return "OpenID discovery"
	case a.Remote != nil:
		return config.RedactURL(a.Remote.URL)
	}
	var sources []string
	if len(a.Local.Secrets) > 0 {
		sources = append(sources, "a secret")
	}
	return strings.Join(append(append(sources, a.Local.KeyFiles...), a.Local.SecretFiles...), ", ")
}

func (e *explanation) explainLists(a *config.Auth) {
	place := "Redis; 503 while that is down"
	if a.ListFile != nil {
		place = a.ListFile.Path
	} else if a.FailOpen {
		place = "Redis; unchecked while that is down"
	}
	switch {
	case a.AllowList && a.DenyList:
		e.row("", "allow-list and deny-list in %s", place)
	case a.AllowList:
		e.row("", "allow-list in %s", place)
	case a.DenyList:
		e.row("", "deny-list in %s", place)
	}
	if a.ListFile != nil && a.FailOpen {
		e.row("", "deny-list in Redis too; unchecked while that is down")
	}
}

func (e *explanation) explainLimits(limits []*config.Limit) {
	for _, l := range limits {
		text := fmt.Sprintf("%s: %d in %s by %s", l.Name, l.Rule.Requests, shortDuration(l.Rule.Per), l.By)
		if l.InFlight > 0 {
			text = fmt.Sprintf("%s: %d in flight by %s", l.Name, l.InFlight, l.By)
		}
		if l.Shared {
			text += ", shared through Redis"
		}
		if l.DryRun {
			text += ", in dry run"
		}
		e.row("limit", "%s", text)
	}
}

// anyOf words a list that means anything when empty.
func anyOf(choices []string, noun string) string {
	if len(choices) == 0 {
		return "any " + noun
	}
	return strings.Join(choices, " or ")
}
