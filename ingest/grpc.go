package ingest

import (
	"context"
	"io"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tracegrade/tracegrade/ingest/otlp"
)

// grpcReaders is how many gRPC messages are received at once. The library tells a message's size only
// when it has all of it, so until then this, and not the budget, bounds their memory.
const grpcReaders = 8

// GRPCServer returns a server for OTLP/gRPC. Pass credentials and the check of tokens as options.
// It handles messages as bytes, so no other service can be added to it.
func (r *Receiver) GRPCServer(opts ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append([]grpc.ServerOption{
		grpc.ForceServerCodecV2(rawCodec{}),
		grpc.RPCDecompressor(keepZipped{}), //nolint:staticcheck // the only way that is not global to the process
		grpc.MaxRecvMsgSize(otlp.MaxRequest),
		grpc.MaxConcurrentStreams(64),
		grpc.StaticStreamWindowSize(128 << 10), // what a stream can send before it has a reader
		grpc.StaticConnWindowSize(16 << 20),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: readTimeout / 2}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	}, opts...)...)
	type export func(ctx context.Context, receive func(any) error) ([]byte, error)
	for service, serve := range map[string]export{
		"trace.v1.TraceService": func(ctx context.Context, receive func(any) error) ([]byte, error) {
			return r.serveGRPC(ctx, receive, false)
		},
		"logs.v1.LogsService": func(ctx context.Context, receive func(any) error) ([]byte, error) {
			return r.serveGRPC(ctx, receive, true)
		},
		"metrics.v1.MetricsService": func(context.Context, func(any) error) ([]byte, error) { return []byte{}, nil }, // see dropMetrics
	} {
		server.RegisterService(&grpc.ServiceDesc{
			ServiceName: "opentelemetry.proto.collector." + service,
			Methods: []grpc.MethodDesc{{
				MethodName: "Export",
				Handler: func(_ any, ctx context.Context, receive func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
					return serve(ctx, receive)
				},
			}},
		}, nil)
	}
	return server
}

func (r *Receiver) serveGRPC(ctx context.Context, receive func(any) error, logs bool) ([]byte, error) {
	if !r.budget.fits(1) {
		return nil, r.grpcError(errBusy)
	}
	select {
	case r.grpcReaders <- struct{}{}:
	case <-ctx.Done():
		return nil, r.grpcError(errBusy)
	}
	var message *mem.Reader
	err := receive(&message)
	<-r.grpcReaders
	if err != nil {
		if status.Code(err) == codes.ResourceExhausted {
			r.refuse(errTooLarge)
		}
		return nil, err // the library has answered already
	}
	defer message.Close()

	req := exportRequest{body: message, logs: logs}
	if magic, err := message.Peek(1, nil); err == nil && magic[0][0] == 0x1f { // no protobuf tag has this value
		req.encoding = "gzip"
	}
	rejected, err := r.export(ctx, req)
	if err != nil {
		return nil, r.grpcError(err)
	}
	return rejected.Response(), nil
}

func (r *Receiver) grpcError(err error) error {
	refusal := r.refuse(err)
	answer := refusal.describe(err)
	if refusal.code == codes.Unavailable {
		if detailed, err := answer.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(retryAfter)}); err == nil {
			answer = detailed
		}
	}
	return answer.Err()
}

// rawCodec receives into a **mem.Reader and sends a []byte.
type rawCodec struct{}

func (rawCodec) Name() string { return "proto" }

func (rawCodec) Unmarshal(data mem.BufferSlice, v any) error {
	*v.(**mem.Reader) = data.Reader()
	return nil
}

func (rawCodec) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(v.([]byte))}, nil
}

// keepZipped leaves a gzipped message to be inflated within the budget.
type keepZipped struct{}

func (keepZipped) Type() string { return "gzip" }

func (keepZipped) Do(r io.Reader) ([]byte, error) { return io.ReadAll(r) }
