package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
)

const payloadSize = 64

func (sc scenario) isGRPC() bool { return sc.driver == grpcCalls || sc.driver == grpcStreams }

// loadGRPC has messages echoed through s for d, and returns their number.
func loadGRPC(ctx context.Context, sc scenario, s *server, d time.Duration) (int, error) {
	var clients []pb.BenchmarkServiceClient
	for range sc.connections {
		conn, err := grpc.NewClient("passthrough:///"+s.Plain,
			grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), grpc.WithDisableRetry())
		if err != nil {
			return 0, err
		}
		defer conn.Close()
		clients = append(clients, pb.NewBenchmarkServiceClient(conn))
	}

	loop := newClosedLoop(ctx, d)
	for id := range sc.connections * sc.streams {
		caller := grpcCaller{id: id, client: clients[id%len(clients)], loop: loop}
		if sc.driver == grpcStreams {
			loop.start(caller.stream)
		} else {
			loop.start(caller.call)
		}
	}
	return loop.wait()
}

// A grpcCaller is one worker of a loop.
type grpcCaller struct {
	id     int
	client pb.BenchmarkServiceClient
	loop   *closedLoop
}

func (c grpcCaller) call(ctx context.Context) error {
	return c.echo(func(req *pb.SimpleRequest) (*pb.SimpleResponse, error) { return c.client.UnaryCall(ctx, req) })
}

func (c grpcCaller) stream(ctx context.Context) error {
	stream, err := c.client.StreamingCall(ctx)
	if err != nil {
		return err
	}
	err = c.echo(func(req *pb.SimpleRequest) (*pb.SimpleResponse, error) {
		// Send reports a broken stream as EOF, and leaves its status to Recv.
		if err := stream.Send(req); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		return stream.Recv()
	})
	if err != nil {
		return err
	}
	if err := stream.CloseSend(); err != nil {
		return err
	}
	switch _, err := stream.Recv(); {
	case err == nil:
		return errors.New("got a message after the last echo")
	case !errors.Is(err, io.EOF):
		return err
	}
	return nil
}

// echo sends messages that no other caller or turn does, so that a reply on the wrong stream is noticed.
func (c grpcCaller) echo(exchange func(*pb.SimpleRequest) (*pb.SimpleResponse, error)) error {
	return c.loop.repeat(func(turn int) error {
		sent := make([]byte, payloadSize)
		binary.BigEndian.PutUint64(sent, uint64(c.id)<<32|uint64(turn))
		resp, err := exchange(&pb.SimpleRequest{Payload: &pb.Payload{Body: sent}})
		if got := resp.GetPayload().GetBody(); err == nil && !bytes.Equal(got, sent) {
			return fmt.Errorf("sent %x, got %.100x", sent, got)
		}
		return err
	})
}
