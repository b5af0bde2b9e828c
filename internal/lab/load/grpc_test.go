package load

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"example.com/plateau/internal/lab/load/target"
)

const emptyMessage = "\x00\x00\x00\x00\x00"

func TestAGRPCCallIsJudgedByItsStatus(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		switch calls.Add(1) % 4 {
		case 0, 1:
			return nil, status.Error(codes.ResourceExhausted, "100% full")
		case 2:
			_ = grpc.SendHeader(ctx, nil) // so that the status comes in trailers
			return nil, status.Error(codes.Internal, "")
		}
		return handle(ctx, request)
	}))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	listener := listen(t, "127.0.0.1:0")
	go func() { _ = server.Serve(listener) }() // it ends with the test
	t.Cleanup(server.Stop)

	res := runPlan(t, connect(t, Options{Timeout: patient, Targets: []target.Target{{
		URL:    fmt.Sprintf("h2c://%v/grpc.health.v1.Health/Check", listener.Addr()),
		Header: []target.Field{{Name: "Content-Type", Value: "application/grpc"}, {Name: "TE", Value: "trailers"}}, Body: []byte(emptyMessage),
	}}}), Plan{Count: 8})
	same(t, res.Errors, []Failure{{"grpc_resource_exhausted", 4, "100% full"}, {"grpc_internal", 2, ""}})
	contains(t, res.Verdict, "got gRPC status RESOURCE_EXHAUSTED")
}

func TestAnErrorThatQuotesTheRequestKeepsNoCredential(t *testing.T) {
	t.Setenv("PASSWORD", "open sesame")
	options := plain.serve(t, func(w http.ResponseWriter, r *http.Request) {
		session, _ := r.Cookie("sid")
		w.Header().Set("Grpc-Status", "16")
		w.Header().Set("Grpc-Message", fmt.Sprintf("no %s, %s, %s or a1b2c3d4e5f6a7b8c9", r.Header.Get("Authorization"), session.Value, r.FormValue("p")))
	})
	options = withScenario(t, options, `
headers: {Content-Type: application/grpc-web, Authorization: Bearer hunter, Cookie: a=b; sid=sesame}
flows: [{steps: [{post: "/?p={{env.PASSWORD}}"}]}]`)
	same(t, runPlan(t, connect(t, options), Plan{Count: 1}).Errors, []Failure{{"grpc_unauthenticated", 1, "no Bearer REDACTED, REDACTED, REDACTED or REDACTED"}})
}

func TestAGRPCWebCallIsJudgedByItsLastFrame(t *testing.T) {
	t.Parallel()
	for contentType, encode := range map[string]func([]byte) string{
		"application/grpc-web+proto": func(b []byte) string { return string(b) },
		"application/grpc-web-text":  base64.StdEncoding.EncodeToString,
	} {
		options := plain.serve(t, func(w http.ResponseWriter, r *http.Request) {
			if fmt.Fprint(w, encode([]byte(emptyMessage))); seqOf(r) < 3 {
				fmt.Fprint(w, encode(fmt.Appendf(nil, "\x80\x00\x00\x00\x10grpc-status: %d\r\n", 5*(seqOf(r)-1))))
			}
		})
		options.Targets[0].Header = []target.Field{{Name: "Content-Type", Value: contentType}}
		same(t, runPlan(t, connect(t, options), Plan{Count: 3}).Errors, []Failure{{"grpc_not_found", 1, ""}, {"grpc_unknown", 1, errNoGRPCStatus.Error()}})
	}
}
