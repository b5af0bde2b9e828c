package httpdate_test

import (
	"net/http"
	"testing"
	"time"

	"example.com/plateau/internal/format/httpdate"
)

func TestDatesAreWrittenAsNetHTTPWritesThem(t *testing.T) {
	for at := time.Unix(0, 0).In(time.FixedZone("", 3600)); at.Year() < 2200; at = at.Add(1234567 * time.Second) {
		if got, want := string(httpdate.Append(nil, at)), at.UTC().Format(http.TimeFormat); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}
