package console_test

import (
	"encoding/json"
	"net/http"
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
	"github.com/tracegrade/tracegrade/server/api"
	"github.com/tracegrade/tracegrade/server/console"
	"github.com/tracegrade/tracegrade/server/servertest"
)

// guardedRoutes returns every route that needs a token, with the token that it should need. That is
// worked out here from the method, not taken from the route table, so that a wrong right in the table fails.
func guardedRoutes(t *testing.T, s *server.Service) map[string]string {
	req := request(t, s.URL+api.Prefix+"/openapi.json", nil)
	req.Header.Set("Authorization", "Bearer admin")
	var doc struct {
		Paths map[string]map[string]json.RawMessage
	}
	if _, body := do(t, req); json.Unmarshal([]byte(body), &doc) != nil || len(doc.Paths) == 0 {
		t.Fatalf("no routes in %.200s", body)
	}
	patterns := append(console.Patterns(), "GET /metrics")
	for path, methods := range doc.Paths {
		for method := range methods {
			patterns = append(patterns, strings.ToUpper(method)+" "+api.Prefix+path)
		}
	}
	needs := map[string]string{}
	for _, pattern := range patterns {
		switch {
		case slices.Contains([]string{"/", "GET /static/{file}", "POST /signin", "POST /signout"}, pattern):
		case strings.HasPrefix(pattern, "GET "):
			needs[pattern] = "read"
		case strings.HasSuffix(pattern, "/feedback"):
			needs[pattern] = "ingest"
		default:
			needs[pattern] = "admin"
		}
	}
	for _, path := range ingest.Paths {
		needs["POST "+path] = "ingest"
	}
	return needs
}

var wildcard = regexp.MustCompile(`\{\w+\}`)

func routeRequest(t *testing.T, s *server.Service, pattern string) *http.Request {
	method, path, _ := strings.Cut(strings.TrimSuffix(pattern, "{$}"), " ")
	req := request(t, s.URL+wildcard.ReplaceAllString(path, "x"), nil)
	req.Method = method
	return req
}

func TestEveryRouteWithNoTokenAndEachWrongOne(t *testing.T) {
	settings := servertest.Settings(t, rulesConfig)
	settings.Token, settings.IngestToken, settings.ReadToken = "admin", "ingest", "read"
	s := servertest.Start(t, settings)
	routes := guardedRoutes(t, s)
	conn, err := grpc.NewClient(s.GRPCAddress, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	for _, token := range []string{"", "wrong", "ingest", "read", "admin"} {
		for pattern, needs := range routes {
			req := routeRequest(t, s, pattern)
			if token != "" {
				req.Header.Set("Authorization", "Bearer "+token)
			}
			got, _ := do(t, req)
			ok := got == http.StatusForbidden
			switch token {
			case "", "wrong":
				ok = got == http.StatusUnauthorized
			case needs, "admin":
				ok = got != http.StatusUnauthorized && got != http.StatusForbidden && got < 500
			}
			if !ok {
				t.Errorf("%s, which needs %s, with token %q: got %d", pattern, needs, token, got)
			}
		}

		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
		_, tracesErr := ptraceotlp.NewGRPCClient(conn).Export(ctx, ptraceotlp.NewExportRequest())
		_, logsErr := plogotlp.NewGRPCClient(conn).Export(ctx, plogotlp.NewExportRequest())
		want := map[string]codes.Code{"": codes.Unauthenticated, "wrong": codes.Unauthenticated, "read": codes.PermissionDenied}[token]
		if status.Code(tracesErr) != want || status.Code(logsErr) != want {
			t.Errorf("gRPC with token %q: got %v and %v, want %s", token, tracesErr, logsErr, want)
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
