package certs_test

import (
	"testing"

	"example.com/plateau/internal/certs"
	"example.com/plateau/internal/testkit/certstest"
)

func TestAPairInUseIsParsedOnceButNotForAnotherKey(t *testing.T) {
	ca := certstest.NewCA(t)
	leaf, other := ca.Server("a.example.com"), ca.Server("b.example.com")
	first, err := certs.ParsePair(leaf.CertPEM, leaf.KeyPEM)
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := certs.ParsePair(leaf.CertPEM, leaf.KeyPEM); again != first {
		t.Error("the pair was parsed again")
	}
	if _, err := certs.ParsePair(leaf.CertPEM, other.KeyPEM); err == nil {
		t.Error("the certificate was accepted with another's key")
	}
}
