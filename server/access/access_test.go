package access

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tracegrade/tracegrade/internal/request"
)

var all = Tokens{Admin: "admin-token", Ingest: "ingest-token", Read: "read-token"}

func guard(t *testing.T, tokens Tokens) *Guard {
	t.Helper()
	g, err := New(tokens)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func newRequest(method, host string, header ...string) *http.Request {
	r := httptest.NewRequest(method, "/", nil)
	r.Host = host
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	return r
}

func TestRights(t *testing.T) {
	for _, c := range []struct {
		tokens Tokens
		header string
		need   Right
		want   error
	}{
		{Tokens{}, "", Admin, nil},
		{Tokens{}, "Bearer anything", Admin, nil},
		{all, "", Read, ErrUnauthenticated},
		{all, "Bearer ", Read, ErrUnauthenticated},
		{all, "Bearer admin-toke", Read, ErrUnauthenticated},
		{all, "admin-token", Read, ErrUnauthenticated},
		{all, "bearer admin-token", Ingest, nil},
		{all, "Bearer read-token", Read, nil},
		{all, "Bearer read-token", Ingest, request.ErrForbidden},
		{all, "Bearer read-token", Admin, request.ErrForbidden},
		{all, "Bearer ingest-token", Read, request.ErrForbidden},
		{all, "Basic cGs6aW5nZXN0LXRva2Vu", Ingest, nil}, // pk:ingest-token
		{all, "Basic ???", Ingest, ErrUnauthenticated},
		{Tokens{Ingest: "ingest-token"}, "", Admin, ErrUnauthenticated},
		{Tokens{Admin: "admin-token"}, "", Ingest, ErrUnauthenticated},
	} {
		_, err := guard(t, c.tokens).Check(newRequest(http.MethodGet, "localhost", "Authorization", c.header), c.need)
		if !errors.Is(err, c.want) {
			t.Errorf("%+v, %q, needing %s: got %v, want %v", c.tokens, c.header, c.need, err, c.want)
		}
	}
}

func TestUnusableTokensAreRefused(t *testing.T) {
	for _, tokens := range []Tokens{{Admin: "s3cret", Read: "s3cret"}, {Admin: "s3cret\n"}, {Ingest: " s3cret"}, {Read: "\ufeffs3cret"}} {
		if _, err := New(tokens); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v, want an error that does not show the token", tokens, err)
		}
	}
}

func TestForeignHostIsRefusedWithoutAToken(t *testing.T) {
	for host, want := range map[string]error{
		"localhost:4318": nil, "LOCALHOST": nil, "127.0.0.1:4318": nil, "[::1]:4318": nil,
		"other.example:4318": request.ErrForbidden, "localhost.other.example": request.ErrForbidden, "127.0.0.1.other.example": request.ErrForbidden, "": request.ErrForbidden,
	} {
		if _, err := guard(t, Tokens{}).Check(newRequest(http.MethodGet, host), Read); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", host, err, want)
		}
	}
	if _, err := guard(t, all).Check(newRequest(http.MethodGet, "evals.example", "Authorization", "Bearer read-token"), Read); err != nil {
		t.Errorf("with a token any name should do: %v", err)
	}
}

func TestCrossSiteWritesAreRefused(t *testing.T) {
	for _, c := range []struct {
		method, header, value string
		want                  error
	}{
		{http.MethodPost, "Sec-Fetch-Site", "cross-site", request.ErrForbidden},
		{http.MethodPost, "Sec-Fetch-Site", "same-site", request.ErrForbidden}, // another port on this machine
		{http.MethodDelete, "Origin", "http://other.example", request.ErrForbidden},
		{http.MethodPost, "Sec-Fetch-Site", "same-origin", nil},
		{http.MethodGet, "Sec-Fetch-Site", "cross-site", nil},
	} {
		if _, err := guard(t, Tokens{}).Check(newRequest(c.method, "localhost", c.header, c.value), Admin); !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestOnlyLoopbackMayListenWithoutAToken(t *testing.T) {
	for address, ok := range map[string]bool{
		"127.0.0.1:4318": true, "localhost:0": true, "[::1]:4318": true,
		":4318": false, "0.0.0.0:4318": false, "[::]:4318": false, "192.0.2.1:4318": false, "evals.example:4318": false, "4318": false,
	} {
		if err := guard(t, Tokens{}).CheckListen(address); (err == nil) != ok {
			t.Errorf("%s: got %v", address, err)
		}
	}
	if err := guard(t, all).CheckListen(":4318"); err != nil {
		t.Error(err)
	}
}

func TestGRPC(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(guard(t, all).RequireGRPC(Ingest))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	for header, want := range map[string]codes.Code{
		"": codes.Unauthenticated, "Bearer wrong": codes.Unauthenticated, "Bearer read-token": codes.PermissionDenied,
		"Bearer ingest-token": codes.OK, "Bearer admin-token": codes.OK,
	} {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", header)
		if _, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{}); status.Code(err) != want {
			t.Errorf("%q: got %v, want %s", header, err, want)
		}
	}
}
