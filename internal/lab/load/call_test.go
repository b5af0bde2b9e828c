package load

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"example.com/plateau/internal/lab/load/rpc"
	"example.com/plateau/internal/lab/load/target"
)

const (
	unaryCall     = "grpc.testing.TestService/UnaryCall"
	streamingCall = "grpc.testing.TestService.StreamingOutputCall"
)

// testService answers a call with the size that it asked for, as a user's name.
type testService struct {
	pb.UnimplementedTestServiceServer
	sizes notes[int32]
}

func (s *testService) UnaryCall(_ context.Context, r *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	s.sizes.add(r.GetResponseSize())
	return &pb.SimpleResponse{Username: fmt.Sprint(r.GetResponseSize() * 10)}, status.Error(codes.Code(r.GetResponseStatus().GetCode()), r.GetResponseStatus().GetMessage())
}

// StreamingOutputCall sends a message for each that is asked for, and ends only if it is given a status.
func (*testService) StreamingOutputCall(r *pb.StreamingOutputCallRequest, stream pb.TestService_StreamingOutputCallServer) error {
	for _, p := range r.GetResponseParameters() {
		if err := stream.Send(&pb.StreamingOutputCallResponse{Payload: &pb.Payload{Body: make([]byte, p.GetSize())}}); err != nil {
			return err
		}
	}
	if r.GetResponseStatus() == nil {
		<-stream.Context().Done()
	}
	return status.Error(codes.Code(r.GetResponseStatus().GetCode()), "")
}

func reflectV1(s *grpc.Server)  { reflection.RegisterV1(s) }
func noReflection(*grpc.Server) {}

func serveGRPC(t *testing.T, register func(*grpc.Server), options ...grpc.ServerOption) (*testService, Options) {
	server, service, listener := grpc.NewServer(options...), new(testService), listen(t, "127.0.0.1:0")
	pb.RegisterTestServiceServer(server, service)
	register(server)
	go func() { _ = server.Serve(listener) }() // it ends with the test
	t.Cleanup(server.Stop)
	return service, Options{Targets: []target.Target{{URL: "http://" + listener.Addr().String()}}, Timeout: patient}
}

func calling(options Options, method, body string) Options {
	options.Targets = []target.Target{{URL: options.Targets[0].URL, Call: method, Body: []byte(body)}}
	return options
}

func testSchema(t *testing.T) *rpc.Schema {
	file := pb.File_grpc_testing_test_proto
	set := &descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(file)}}
	for i := range file.Imports().Len() {
		set.File = append(set.File, protodesc.ToFileDescriptorProto(file.Imports().Get(i)))
	}
	data, _ := proto.Marshal(set)
	path := filepath.Join(t.TempDir(), "test.protoset")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	schema, err := rpc.ReadSchema(path)
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestAMethodIsCalledByName(t *testing.T) {
	t.Parallel()
	for name, register := range map[string]func(*grpc.Server){
		"v1": reflectV1,
		"v1alpha": func(s *grpc.Server) {
			grpc_reflection_v1alpha.RegisterServerReflectionServer(s, reflection.NewServer(reflection.ServerOptions{Services: s}))
		},
		"protoset": noReflection,
	} {
		t.Run(name, func(t *testing.T) {
			service, options := serveGRPC(t, register)
			if name == "protoset" {
				options.Schema = testSchema(t)
			}
			res := runPlan(t, connect(t, calling(options, unaryCall, `{"responseSize": {{seq}}}`)), Plan{Count: 3})
			same(t, res.Requests, Counts{Planned: 3, OK: 3})
			same(t, service.sizes.all(), map[int32]int64{1: 1, 2: 1, 3: 1})
			same(t, res.Events, EventTimes{})
		})
	}
}

func TestAWrongCallIsExplainedBeforeTheRun(t *testing.T) {
	t.Parallel()
	_, options := serveGRPC(t, reflectV1)
	_, silent := serveGRPC(t, noReflection)
	for want, options := range map[string]Options{
		`no method "UnaryCal"; did you mean "UnaryCall"?`:         calling(options, "grpc.testing.TestService/UnaryCal", ""),
		`"TestService"; did you mean "grpc.testing.TestService"?`: calling(options, "TestService/UnaryCall", ""),
		`choose from grpc.reflection.v1.ServerReflection and`:     calling(options, "shop.Orders/Get", ""),
		`EchoStatus has no field "cod"; did you mean "code"?`:     calling(options, unaryCall, `{"response_status": {"cod": {{seq}}}}`),
		`no field "sise"; did you mean "size"?`:                   calling(options, streamingCall, `{"responseParameters": [{"sise": 1}]}`),
		`invalid value for int32 field responseSize`:              calling(options, unaryCall, `{"responseSize": "many"}`),
		`must be JSON`:                 calling(options, unaryCall, `size=1`),
		`write package.Service/Method`: calling(options, "UnaryCall", ""),
		`has no gRPC reflection`:       calling(silent, unaryCall, ""),
	} {
		_, err := New(t.Context(), options)
		contains(t, fmt.Sprint(err), want)
	}
}

func TestAValueThatDoesNotFitFailsItsCallAndIsNotSaved(t *testing.T) {
	t.Parallel()
	_, options := serveGRPC(t, reflectV1)
	res := runPlan(t, connect(t, calling(options, unaryCall, `{"responseSize": "{{uuid}}"}`)), Plan{Count: 2})
	same(t, res.Errors, []Failure{{CauseBadMessage, 2, "the body does not fit grpc.testing.SimpleRequest: invalid value for int32 field responseSize"}})
}

func TestAScenarioReadsRepliesAsJSONAndReflectsAsItsUser(t *testing.T) {
	t.Parallel()
	service, options := serveGRPC(t, reflectV1, grpc.StreamInterceptor(func(s any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		if len(metadata.ValueFromIncomingContext(stream.Context(), "x-key")) == 0 {
			return status.Error(codes.Unauthenticated, "no key")
		}
		return handle(s, stream)
	}))
	res := runPlan(t, connect(t, withScenario(t, options, `
headers: {X-Key: k}
setup: [{grpc: `+unaryCall+`, json: {response_size: 7}, take: {user: {json: username}}}]
flows:
  - steps:
      - {name: next, grpc: `+unaryCall+`, json: {response_size: "{{user}}"}, expect: {contains: '"username":"700"'}}
      - name: list
        grpc: `+streamingCall+`
        json: {response_parameters: [{size: 0}, {size: 3}, {size: 70000}], response_status: {}}
        expect: {contains: '"body":"AAAA"'}
      - {name: watch, grpc: `+streamingCall+`, json: {response_parameters: [{}, {}]}, stream: {events: 2}}
      - {name: refused, grpc: `+streamingCall+`, json: {response_parameters: [{}], response_status: {code: 8}}}
`)), Plan{Count: 2, Connections: 1})
	same(t, service.sizes.all(), map[int32]int64{7: 1, 70: 2})
	same(t, res.Errors, []Failure{{"grpc_resource_exhausted", 2, ""}})
	for i, want := range [][2]int64{{0, 0}, {2, 4}, {2, 2}, {2, 0}} {
		same(t, eventCounts(res.Endpoints[i].Events), want)
	}
	same(t, res.Connections.Opened, 1)
	contains(t, summary(res), "first event of watch")
}
