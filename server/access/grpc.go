package access

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/tracegrade/tracegrade/internal/request"
)

// RequireGRPC makes a server refuse calls without the right. It acts on the headers,
// so a refused caller's message is never read or inflated.
func (g *Guard) RequireGRPC(need Right) grpc.ServerOption {
	return grpc.InTapHandle(func(ctx context.Context, info *tap.Info) (context.Context, error) {
		var header string
		if values := info.Header.Get("authorization"); len(values) > 0 {
			header = values[0]
		}
		who, err := g.identifyToken(ctx, tokenIn(header))
		if err == nil {
			_, err = g.admit(who, need)
		}
		switch {
		case errors.Is(err, ErrUnauthenticated):
			return ctx, status.Error(codes.Unauthenticated, err.Error())
		case errors.Is(err, request.ErrForbidden):
			return ctx, status.Error(codes.PermissionDenied, err.Error())
		case err != nil:
			return ctx, status.Error(codes.Unavailable, err.Error())
		}
		return ctx, nil
	})
}
