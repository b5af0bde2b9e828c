package gateway_test

import (
	"testing"

	"example.com/plateau/gateway"
	"example.com/plateau/gateway/spec"
)

func TestCheckNamesMistakesAndLiteralTextIsNone(t *testing.T) {
	withHeader := func(value string) *spec.Spec {
		edits := &spec.HeaderEdits{Set: []spec.Pair{{Name: "X-Note", Value: value}}}
		return &spec.Spec{
			Listeners: []spec.Listener{{Address: "127.0.0.1:0"}},
			Routes:    []spec.Route{{Path: []string{"/"}, Respond: &spec.Respond{}, ResponseHeaders: edits}},
		}
	}
	const text = "{client.ipp} of $host"
	if mistakes := gateway.Check(withHeader(text)); len(mistakes) != 1 || mistakes[0].Field != "Routes[0].ResponseHeaders.Set[0].Value" {
		t.Errorf("got %v, want a mistake in the header's value", mistakes)
	}
	if mistakes := gateway.Check(withHeader(gateway.Literal(text))); mistakes != nil {
		t.Error(mistakes)
	}
}
