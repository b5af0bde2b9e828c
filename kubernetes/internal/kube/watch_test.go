package kube_test

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/kubernetes/internal/kube"
	"example.com/plateau/kubernetes/internal/objects"
)

func TestAnObjectThatItsTypeCannotHoldStopsNoWatch(t *testing.T) {
	route := func(maxAge int64, time string) string {
		return fmt.Sprintf(`{"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRoute", "metadata": {"name": "r", "resourceVersion": "2"},
			"spec": {"rules": [{"filters": [{"cors": {"maxAge": %d}}]}]}, "status": {"parents": [{"conditions": [{"lastTransitionTime": %q}]}]}}`, maxAge, time)
	}
	const usualTime, oddTime = "2026-01-01T00:00:00Z", "2026-01-01t00:00:00z"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.FormValue("sendInitialEvents") != "":
			http.Error(w, "{}", http.StatusUnprocessableEntity)
		case r.FormValue("watch") == "":
			fmt.Fprintf(w, `{"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRouteList", "metadata": {"resourceVersion": "1"}, "items": [%s, %s, %s]}`,
				route(1, usualTime), route(1<<40, usualTime), route(2, oddTime))
		default:
			fmt.Fprintf(w, `{"type": "MODIFIED", "object": %s}`, route(-1<<40, oddTime))
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	client, err := kube.NewClient(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	seen := make(chan objects.Object, 8)
	set := func(o objects.Object) { seen <- o }
	go client.Watch(t.Context(), kube.Watch{Kind: &gwv1.HTTPRoute{}, Trim: func(objects.Object) {}, Set: set, Replace: func(all []objects.Object) {
		for _, o := range all {
			set(o)
		}
	}})
	for _, want := range []struct{ maxAge, parents int }{{1, 1}, {math.MaxInt32, 1}, {2, 0}, {math.MinInt32, 0}} {
		got := (<-seen).(*gwv1.HTTPRoute)
		if maxAge := got.Spec.Rules[0].Filters[0].CORS.MaxAge; int(maxAge) != want.maxAge || len(got.Status.Parents) != want.parents {
			t.Errorf("got maxAge %d and %d parents in the status, want %+v", maxAge, len(got.Status.Parents), want)
		}
	}
}
