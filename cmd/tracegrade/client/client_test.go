package client

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func file(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSettingsComeFromTheEnvironment(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%q", r.URL.Path+" "+r.Header.Get("Authorization"))
	}))
	defer server.Close()
	t.Setenv("TRACEGRADE_URL", server.URL+"/api/v1/")
	t.Setenv("TRACEGRADE_TOKEN", "")
	t.Setenv("TRACEGRADE_TOKEN_FILE", file(t, []byte("secret\r\n")))
	t.Setenv("TRACEGRADE_CA_FILE", file(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	c, err := FromEnv("")
	if err != nil {
		t.Fatal(err)
	}
	var got string
	if err := c.Call(t.Context(), "GET /status", struct{}{}, &got); err != nil || got != "/api/v1/status Bearer secret" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestErrorsSayWhatToDo(t *testing.T) {
	answering := func(status int) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, "<html>", status)
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	stopped := httptest.NewServer(http.NotFoundHandler())
	cases := map[Options]string{
		{URL: stopped.URL}:                 "start `tracegrade serve`",
		{URL: untrusted.URL}:               "TRACEGRADE_CA_FILE",
		{URL: answering(401)}:              "needs a token",
		{URL: answering(401), Token: "x"}:  "does not accept the token",
		{URL: answering(302)}:              "answered 302",
		{URL: answering(200)}:              "did not answer as tracegrade does",
		{URL: "localhost:4318"}:            "must look like http://",
		{Token: "x", TokenFile: "missing"}: "not both",
	}
	stopped.Close()
	for opts, want := range cases {
		c, err := New(opts)
		if err == nil {
			err = c.Call(t.Context(), "POST /labels", struct{}{}, new(struct{}))
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", opts, err, want)
		}
	}
}
