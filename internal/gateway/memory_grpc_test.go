//go:build linux && !portable

package gateway_test

import (
	"testing"

	pb "google.golang.org/grpc/interop/grpc_testing"
)

func TestAQuietGRPCStreamKeepsNothingOfItsMessages(t *testing.T) {
	const count, size = 100, 40_000
	gw := pairing{front: h2c, back: h2c}.startGRPC(t, setup{})
	var streams []pb.TestService_FullDuplexCallClient
	for range count {
		streams = append(streams, gw.converse())
	}
	heap, message := liveHeap(), &pb.StreamingOutputCallRequest{Payload: payload(noise(size))}
	for _, stream := range streams {
		check(t, stream.Send(message))
		_, err := stream.Recv()
		check(t, err)
	}
	if each := (liveHeap() - heap) / count; each > size/2 {
		t.Errorf("each stream has grown by %d bytes", each)
	}
}
