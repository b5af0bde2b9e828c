package proxy

import (
	"bytes"
	"net/http"

	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/observe/record"
)

var (
	challengePrefix = []byte("/.well-known/acme-challenge/")
	challengeType   = []byte("application/octet-stream")
)

// answerChallenge meets a certificate authority's HTTP-01 challenge, ahead of all that could
// refuse or redirect it. A token that is not the gateway's is left to the routes, since
// a server behind it may order certificates too.
func (x *exchange) answerChallenge() (cause record.Cause, answered bool) {
	token, ok := bytes.CutPrefix(x.Path, challengePrefix)
	if !ok || string(x.Method) != http.MethodGet {
		return record.OK, false
	}
	body := x.site.challenges(string(attr.WithoutPort(x.Host)), string(token))
	if body == nil {
		return record.OK, false
	}
	head := x.newHead(http.StatusOK)
	head.Fields.Add(contentTypeName, challengeType)
	return x.answer(head, body), true
}
