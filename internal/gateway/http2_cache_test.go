package gateway_test

import (
	"net/http"
	"testing"
)

func TestAResponseEndsWhileItsDownloadGoesOnForOthers(t *testing.T) {
	eachFront(t, func(t *testing.T, p pairing) {
		head, end := make(chan struct{}), make(chan struct{})
		old := withFields(says("old"), "Cache-Control: max-age=600", `ETag: "old"`)
		changed := withFields(func(w http.ResponseWriter, r *http.Request) {
			flush(w, "first")
			after(end, says("last"))(w, r)
		}, "Cache-Control: max-age=9000", `ETag: "new"`)
		gw := p.start(t, setup{Route: "cache: true", Origin: oneAfterAnother(old, after(head, changed))})
		gw.Call("GET /")
		gw.Origin.Received()
		gw.WantCause("ok")

		const fresher = "Cache-Control: min-fresh=1000"
		leader := gw.Start(gw.Request("GET /", nil, fresher, `If-None-Match: "new"`))
		gw.Origin.Received()
		gw.Client = gw.NewClient() // on a shared connection, one response would flush the other
		follower := gw.Follow("GET /", fresher)
		close(head)
		want(t, "the leader's status", leader.Reply().StatusCode, http.StatusNotModified)
		close(end)
		want(t, "the follower's body", follower.Reply().Text, "firstlast")
	})
}
