package gateway_test

import (
	"io"
	"net/http"
	"strconv"
	"testing"
)

// The end of such a response is held back, to leave with the FIN.
func TestTheLastResponseOfAConnectionArrivesWhole(t *testing.T) {
	body := noise(8 << 20)
	gw := plain.start(t, setup{Origin: func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.URL.RawQuery)
		w.Header().Set("Content-Length", r.URL.RawQuery)
		_, _ = io.WriteString(w, body[:size]) // the client checks it
	}})
	for name, then := range map[string]func(*wire){
		"waiting":     func(*wire) {},
		"half-closed": (*wire).CloseWrite,
	} {
		for _, size := range []int{0, 1, 5000, 70_000, len(body)} {
			w := gw.Dial()
			w.Send(get("/?"+strconv.Itoa(size), "Connection: close"))
			then(w)
			if w.ReadHead(); w.Rest() != body[:size] {
				t.Errorf("a %s client did not get its %d bytes", name, size)
			}
			gw.WantCause("ok")
		}
	}
	gw.WantMetric(1, "plateau_upstream_connections_total", `kind="fresh"`)
}
