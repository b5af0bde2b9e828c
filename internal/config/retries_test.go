package config_test

import (
	"slices"
	"testing"

	"example.com/plateau/internal/config"
)

func TestRetryStatusesTakeClassesAndRanges(t *testing.T) {
	parse := func(statuses string) (*config.Config, error) {
		return config.Parse("plateau.yaml", []byte("listeners: [{name: web, address: ':8080'}]\nupstreams: {a: {servers: ['http://127.0.0.1:9']}}\n"+
			"routes: [{path: /, upstream: a, retries: {statuses: "+statuses+"}}]"))
	}
	c, err := parse("[404, 408-409, 5xx]")
	if err != nil {
		t.Fatal(err)
	}
	if got := c.Routes[0].Retries.Statuses; len(got) != 103 || !slices.Equal(got[:4], []int{404, 408, 409, 500}) {
		t.Errorf("got %v", got)
	}
	for _, wrong := range []string{"2xx", "6xx", "often"} {
		if _, err := parse(wrong); err == nil {
			t.Errorf("%s was accepted", wrong)
		}
	}
}
