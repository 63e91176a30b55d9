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

func request(method, host string, header ...string) *http.Request {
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
		{all, "Bearer read-token", Ingest, ErrForbidden},
		{all, "Bearer read-token", Admin, ErrForbidden},
		{all, "Bearer ingest-token", Read, ErrForbidden},
		{all, "Basic cGs6aW5nZXN0LXRva2Vu", Ingest, nil}, // pk:ingest-token
		{all, "Basic ???", Ingest, ErrUnauthenticated},
		{Tokens{Ingest: "ingest-token"}, "", Admin, ErrUnauthenticated},
		{Tokens{Admin: "admin-token"}, "", Ingest, ErrUnauthenticated},
	} {
		err := guard(t, c.tokens).Check(request(http.MethodGet, "localhost", "Authorization", c.header), c.need)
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
		"other.example:4318": ErrForbidden, "localhost.other.example": ErrForbidden, "127.0.0.1.other.example": ErrForbidden, "": ErrForbidden,
	} {
		if err := guard(t, Tokens{}).Check(request(http.MethodGet, host), Read); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", host, err, want)
		}
	}
	if err := guard(t, all).Check(request(http.MethodGet, "evals.example", "Authorization", "Bearer read-token"), Read); err != nil {
		t.Errorf("with a token any name should do: %v", err)
	}
}

func TestCrossSiteWritesAreRefused(t *testing.T) {
	for _, c := range []struct {
		method, header, value string
		want                  error
	}{
		{http.MethodPost, "Sec-Fetch-Site", "cross-site", ErrForbidden},
		{http.MethodPost, "Sec-Fetch-Site", "same-site", ErrForbidden}, // another port on this machine
		{http.MethodDelete, "Origin", "http://other.example", ErrForbidden},
		{http.MethodPost, "Sec-Fetch-Site", "same-origin", nil},
		{http.MethodGet, "Sec-Fetch-Site", "cross-site", nil},
	} {
		if err := guard(t, Tokens{}).Check(request(c.method, "localhost", c.header, c.value), Admin); !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestCookieHasItsTokensRightAndNotItsText(t *testing.T) {
	g, w := guard(t, all), httptest.NewRecorder()
	for token, want := range map[string]error{"": ErrUnauthenticated, "ingest-token": ErrForbidden, "read-token": nil} {
		if err := g.SignIn(w, request(http.MethodPost, "localhost"), token); !errors.Is(err, want) {
			t.Errorf("signing in with %q: got %v, want %v", token, err, want)
		}
	}
	cookies := w.Result().Cookies()
	if len(cookies) != 1 || !cookies[0].HttpOnly || strings.Contains(cookies[0].Value, "read-token") {
		t.Fatalf("got cookies %v", cookies)
	}
	r := request(http.MethodGet, "localhost")
	r.AddCookie(cookies[0])
	if err := guard(t, all).Check(r, Read); err != nil {
		t.Errorf("another process refused the cookie: %v", err)
	}
	if err := g.Check(r, Admin); !errors.Is(err, ErrForbidden) {
		t.Errorf("a reader's cookie as admin: got %v", err)
	}
	if err := guard(t, Tokens{Read: "rotated"}).Check(r, Read); !errors.Is(err, ErrUnauthenticated) {
		t.Errorf("after the token changed: got %v", err)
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
