package console_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tracegrade/tracegrade/ingest"
	"github.com/tracegrade/tracegrade/server"
	"github.com/tracegrade/tracegrade/server/access"
	"github.com/tracegrade/tracegrade/server/api"
	"github.com/tracegrade/tracegrade/server/console"
	"github.com/tracegrade/tracegrade/server/servertest"
)

// guardedRoutes returns every route that needs a right, with the right that it declares. It reads the
// route tables, so a new route is tested as soon as it exists.
func guardedRoutes(t *testing.T, s *server.Service) map[string]access.Right {
	req := request(t, s.URL+api.Prefix+"/openapi.json", nil)
	req.Header.Set("Authorization", "Bearer admin")
	var doc struct {
		Paths map[string]map[string]struct{ Description string }
	}
	if _, body := do(t, req); json.Unmarshal([]byte(body), &doc) != nil || len(doc.Paths) == 0 {
		t.Fatalf("no routes in %.200s", body)
	}
	needs := console.Rights()
	for _, public := range []string{"/", "GET /static/{file}", "GET /signin", "POST /signin", "GET /signin/provider", "GET /signin/callback", "POST /signout"} {
		delete(needs, public)
	}
	for path, methods := range doc.Paths {
		for method, op := range methods {
			needs[strings.ToUpper(method)+" "+api.Prefix+path] = access.Right(strings.Fields(op.Description)[2]) // Needs the read right.
		}
	}
	needs["GET /metrics"] = access.Read
	for _, path := range ingest.Paths {
		needs["POST "+path] = access.Ingest
	}
	return needs
}

// dueRight works out from a route's method and path what it should need, so that a wrong right in a table fails.
func dueRight(pattern string) access.Right {
	method, path, _ := strings.Cut(strings.Replace(pattern, api.Prefix, "", 1), " ")
	switch {
	case strings.HasPrefix(path, "/users"):
		return access.Admin
	case method == http.MethodGet:
		return access.Read
	case strings.HasSuffix(path, "/feedback") || slices.Contains(ingest.Paths, path):
		return access.Ingest
	case curation.MatchString(path):
		return access.Review
	}
	return access.Admin
}

// curation matches what reviewers may change.
var curation = regexp.MustCompile(`^/(labels|review|promote|problems|datasets/\{name\}/cases)\b`)

var wildcard = regexp.MustCompile(`\{\w+\}`)

func routeRequest(t *testing.T, s *server.Service, pattern string) *http.Request {
	method, path, _ := strings.Cut(strings.TrimSuffix(pattern, "{$}"), " ")
	req := request(t, s.URL+wildcard.ReplaceAllString(path, "x"), nil)
	req.Method = method
	return req
}

func addUser(t *testing.T, s *server.Service, name string, role access.Role) (token string) {
	t.Helper()
	added, err := s.Backend.Users.AddUser(t.Context(), access.AddUserRequest{Name: name, Role: role, Replace: true})
	if err != nil {
		t.Fatal(err)
	}
	return added.Token
}

// signIn returns the cookie that a token is given, or nil.
func signIn(t *testing.T, s *server.Service, token string) *http.Cookie {
	t.Helper()
	resp, err := http.DefaultTransport.RoundTrip(request(t, s.URL+"/signin", url.Values{"token": {token}}))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if len(resp.Cookies()) == 0 {
		return nil
	}
	cookie := resp.Cookies()[0]
	if !cookie.HttpOnly || strings.Contains(cookie.Value, token) {
		t.Errorf("got the cookie %v", cookie)
	}
	return cookie
}

func TestEveryRouteAgainstEveryRole(t *testing.T) {
	settings := servertest.Settings(t, rulesConfig)
	settings.Token, settings.IngestToken, settings.ReadToken = "admin", "ingest", "read"
	s := servertest.Start(t, settings)
	routes := guardedRoutes(t, s)
	for pattern, right := range routes {
		if right != dueRight(pattern) {
			t.Errorf("%s needs the right %q, and a route like it should need %q", pattern, right, dueRight(pattern))
		}
	}
	conn, err := grpc.NewClient(s.GRPCAddress, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	revoked := addUser(t, s, "left", access.RoleAdmin)
	if _, err := s.Backend.Users.RemoveUser(t.Context(), access.RemoveUserRequest{Name: "left"}); err != nil {
		t.Fatal(err)
	}
	const everything = "ingest read review admin"
	for _, who := range []struct{ name, token, rights string }{
		{"nobody", "", ""}, {"a wrong token", "wrong", ""}, {"a revoked token", revoked, ""},
		{"the ingest token", "ingest", "ingest"}, {"the read token", "read", "read"}, {"the admin token", "admin", everything},
		{"a viewer", addUser(t, s, "vi", access.RoleViewer), "read"},
		{"a reviewer", addUser(t, s, "re", access.RoleReviewer), "read review"},
		{"an admin", addUser(t, s, "ad", access.RoleAdmin), everything},
	} {
		can := func(right access.Right) bool { return slices.Contains(strings.Fields(who.rights), string(right)) }
		credentials := []http.Header{{"Authorization": {"Bearer " + who.token}}}
		if cookie := signIn(t, s, who.token); (cookie != nil) != can(access.Read) {
			t.Errorf("%s signing in: got the cookie %v", who.name, cookie)
		} else if cookie != nil {
			credentials = append(credentials, http.Header{"Cookie": {cookie.Name + "=" + cookie.Value}})
		}
		for pattern, right := range routes {
			for _, header := range credentials {
				req := routeRequest(t, s, pattern)
				req.Header = header
				got, _ := do(t, req)
				ok := got == http.StatusForbidden
				if who.rights == "" {
					ok = got == http.StatusUnauthorized
				} else if can(right) {
					ok = got != http.StatusUnauthorized && got != http.StatusForbidden && got < 500
				}
				if !ok {
					t.Errorf("%s, which needs %s, as %s by %v: got %d", pattern, right, who.name, slices.Collect(maps.Keys(header)), got)
				}
			}
		}

		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+who.token)
		_, tracesErr := ptraceotlp.NewGRPCClient(conn).Export(ctx, ptraceotlp.NewExportRequest())
		_, logsErr := plogotlp.NewGRPCClient(conn).Export(ctx, plogotlp.NewExportRequest())
		want := codes.PermissionDenied
		if who.rights == "" {
			want = codes.Unauthenticated
		} else if can(access.Ingest) {
			want = codes.OK
		}
		if status.Code(tracesErr) != want || status.Code(logsErr) != want {
			t.Errorf("gRPC as %s: got %v and %v, want %s", who.name, tracesErr, logsErr, want)
		}
	}
}

func TestWithNoTokenOtherSitesReachNoRoute(t *testing.T) {
	s := servertest.New(t, rulesConfig)
	for pattern := range guardedRoutes(t, s) {
		rebound := routeRequest(t, s, pattern)
		rebound.Host = "other.example"
		if got, _ := do(t, rebound); got != http.StatusForbidden {
			t.Errorf("%s under a foreign Host: got %d", pattern, got)
		}
		if write := routeRequest(t, s, pattern); write.Method != http.MethodGet {
			write.Header.Set("Sec-Fetch-Site", "cross-site")
			if got, _ := do(t, write); got != http.StatusForbidden {
				t.Errorf("%s from another site: got %d", pattern, got)
			}
		}
	}
}
