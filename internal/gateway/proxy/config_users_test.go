package proxy

import (
	"testing"

	"example.com/plateau/internal/gateway/auth"
)

func TestARequestUsesItsConfigUntilItReleasesIt(t *testing.T) {
	var x exchange
	x.site, x.route = &site{users: new(ConfigUsers)}, &liveRoute{routeLinks: routeLinks{auth: new(auth.Policy)}}
	if x.holdConfig(); !x.site.users.Any() {
		t.Error("a request that authenticates is not counted")
	}
	if x.releaseConfig(); x.site.users.Any() {
		t.Error("the request is still counted")
	}
}
