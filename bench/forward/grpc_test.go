package main

import (
	"context"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"
	pb "google.golang.org/grpc/interop/grpc_testing"
)

// crossed gives every call the reply that belongs to the first caller, and has no streams.
type crossed struct {
	pb.UnimplementedBenchmarkServiceServer
}

func (crossed) UnaryCall(context.Context, *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return &pb.SimpleResponse{Payload: &pb.Payload{Body: make([]byte, payloadSize)}}, nil
}

func TestWrongGRPCRepliesAreCounted(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	origin := grpc.NewServer()
	pb.RegisterBenchmarkServiceServer(origin, crossed{})
	go func() { _ = origin.Serve(listener) }() // until it is stopped
	defer origin.Stop()

	for driver, want := range map[driver]string{
		grpcCalls:   "3 requests failed and 1 succeeded",
		grpcStreams: "4 requests failed and 0 succeeded",
	} {
		sc := scenario{driver: driver, connections: 2, streams: 2}
		_, err := loadGRPC(t.Context(), sc, &server{Plain: listener.Addr().String()}, 0)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
