package cors

import (
	"testing"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/httpmsg"
)

func TestAnyOriginWithCredentialsIsEchoed(t *testing.T) {
	p := New(&config.CORS{Credentials: true})
	for _, origin := range []string{"https://any.test", ""} {
		var request, reply httpmsg.Fields
		request.Add([]byte("Origin"), []byte(origin))
		p.Mark(request, &reply)
		if got := reply.Get(string(allowOrigin)); string(got) != origin || string(reply.Get("Vary")) != "Origin" {
			t.Errorf("origin %q: got %s", origin, reply)
		}
	}
}
