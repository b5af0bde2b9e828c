// Interop runs gRPC's interoperability cases through the gateway, with and without TLS on
// each side of it:
//
//	go run -C bench ./interop
//
// It leaves out the cases that need cloud credentials or a load balancer, and orca_oob, whose
// server needs an option that is private to grpc-go. A case that fails ends the program.
package main

import (
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/interop"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/orca"

	"example.com/plateau/bench/internal/rig"
)

const patience = time.Minute

// A dialer returns a new connection to the gateway.
type dialer func(...grpc.DialOption) *grpc.ClientConn

type testCase struct {
	name string
	run  func(context.Context, dialer)
}

var cases = []testCase{
	{"empty_unary", withOptions(interop.DoEmptyUnaryCall)},
	{"large_unary", withOptions(interop.DoLargeUnaryCall)},
	{"client_streaming", withOptions(interop.DoClientStreaming)},
	{"server_streaming", withOptions(interop.DoServerStreaming)},
	{"ping_pong", withOptions(interop.DoPingPong)},
	{"empty_stream", withOptions(interop.DoEmptyStream)},
	{"timeout_on_sleeping_server", withOptions(interop.DoTimeoutOnSleepingServer)},
	{"cancel_after_begin", withOptions(interop.DoCancelAfterBegin)},
	{"cancel_after_first_response", withOptions(interop.DoCancelAfterFirstResponse)},
	{"custom_metadata", withOptions(interop.DoCustomMetadata)},
	{"status_code_and_message", withOptions(interop.DoStatusCodeAndMessage)},
	{"special_status_message", withOptions(interop.DoSpecialStatusMessage)},
	{"unimplemented_method", func(ctx context.Context, dial dialer) { interop.DoUnimplementedMethod(ctx, dial()) }},
	{"unimplemented_service", func(ctx context.Context, dial dialer) {
		interop.DoUnimplementedService(ctx, pb.NewUnimplementedServiceClient(dial()))
	}},
	{"rpc_soak", func(ctx context.Context, dial dialer) {
		shared := dial()
		soak(ctx, func() *grpc.ClientConn { return shared })
	}},
	{"channel_soak", func(ctx context.Context, dial dialer) { soak(ctx, func() *grpc.ClientConn { return dial() }) }},
	{"orca_per_rpc", func(ctx context.Context, dial dialer) {
		const config = `{"loadBalancingConfig": [{"test_backend_metrics_load_balancer": {}}]}`
		interop.DoORCAPerRPCTest(ctx, pb.NewTestServiceClient(dial(grpc.WithDefaultServiceConfig(config))))
	}},
}

func withOptions(run func(context.Context, pb.TestServiceClient, ...grpc.CallOption)) func(context.Context, dialer) {
	return func(ctx context.Context, dial dialer) { run(ctx, pb.NewTestServiceClient(dial())) }
}

func soak(ctx context.Context, channel func() *grpc.ClientConn) {
	interop.DoSoakTest(ctx, interop.SoakTestConfig{
		RequestSize: 271828, ResponseSize: 314159, NumWorkers: 1, Iterations: 10,
		PerIterationMaxAcceptableLatency: patience, OverallTimeout: patience,
		ChannelForTest: func() (*grpc.ClientConn, func()) { return channel(), func() {} },
	})
}

func main() {
	binary := flag.String("plateau", "", "the binary to test, in place of one built from the checkout")
	flag.Parse()
	if err := run(*binary); err != nil {
		fmt.Fprintln(os.Stderr, "interop:", err)
		os.Exit(1)
	}
}

func run(binary string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	r, err := rig.New()
	if err != nil {
		return err
	}
	defer r.Close()
	b := bench{rig: r}
	if b.plateau, err = r.Plateau(ctx, binary); err != nil {
		return err
	}
	if b.certificate, err = r.Certificate(); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var pairings errgroup.Group
	for _, front := range []string{"h2c", "https"} {
		for _, back := range []string{"h2c", "https"} {
			pairings.Go(func() error { return b.runCases(ctx, front, back) })
		}
	}
	return pairings.Wait()
}

type bench struct {
	rig         *rig.Rig
	plateau     string
	certificate rig.Certificate
}

// runCases takes the schemes on both sides of the gateway.
func (b bench) runCases(ctx context.Context, front, back string) error {
	server, err := b.startServer(ctx, back)
	if err != nil {
		return err
	}
	address, err := b.startGateway(ctx, front, back, server)
	if err != nil {
		return err
	}
	creds := insecure.NewCredentials()
	if front == "https" {
		creds = credentials.NewTLS(&tls.Config{RootCAs: b.certificate.Roots})
	}
	dial := func(options ...grpc.DialOption) *grpc.ClientConn {
		conn, err := grpc.NewClient("passthrough:///"+address, append(options, grpc.WithTransportCredentials(creds))...)
		if err != nil {
			panic(err) // only the options can be wrong
		}
		context.AfterFunc(ctx, func() { conn.Close() })
		return conn
	}
	for _, c := range cases {
		c.run(ctx, dial)
		fmt.Printf("ok  %-5s to %-5s  %s\n", front, back, c.name)
	}
	return nil
}

func (b bench) startServer(ctx context.Context, scheme string) (_ net.Addr, err error) {
	creds := insecure.NewCredentials()
	if scheme == "https" {
		if creds, err = credentials.NewServerTLSFromFile(b.certificate.CertFile, b.certificate.KeyFile); err != nil {
			return nil, err
		}
	}
	server := grpc.NewServer(grpc.Creds(creds), orca.CallMetricsServerOption(nil))
	pb.RegisterTestServiceServer(server, interop.NewTestServer())
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, server.Stop)
	go func() { _ = server.Serve(l) }() // a failure shows in the first case
	return l.Addr(), nil
}

const gatewayConfig = `listeners: [{address: %q, %s}]
admin: {address: "127.0.0.1:0"}
upstreams: {origin: {servers: ["%s://%s"], %s}}
routes: [{path: /, upstream: origin}]
`

func (b bench) startGateway(ctx context.Context, front, back string, server net.Addr) (address string, err error) {
	if address, err = b.rig.Addr(); err != nil {
		return "", err
	}
	var listenerTLS, upstreamTLS string
	if front == "https" {
		listenerTLS = fmt.Sprintf("tls: {cert: %q, key: %q}", b.certificate.CertFile, b.certificate.KeyFile)
	}
	if back == "https" {
		upstreamTLS = fmt.Sprintf("tls: {ca: %q}", b.certificate.CertFile)
	}
	file, err := b.rig.Write(front+"-"+back+".yaml", fmt.Sprintf(gatewayConfig, address, listenerTLS, back, server, upstreamTLS))
	if err == nil {
		_, err = b.rig.Start(ctx, rig.Command{Args: []string{b.plateau, "serve", "--config", file}, Listens: []string{address}})
	}
	return address, err
}
