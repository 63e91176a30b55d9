package model

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/judge/judgetest"
)

const testKey = "open/sesame-0123456789"

func withKey(t *testing.T) func(*config.Model) {
	t.Setenv("JUDGE_TEST_KEY", testKey+"\n")
	return func(m *config.Model) { m.APIKeyEnv = "JUDGE_TEST_KEY" }
}

func TestAKeyGoesOnlyToTheModelThatNamesIt(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", testKey)
	header := func(edits ...func(*config.Model)) *http.Request {
		r := newRig(t, judgetest.Always(compliant), edits...)
		wantAnswer(t, r.ask(t, 1))
		return r.Sent()[0].HTTP
	}
	if got := header().Header.Get("Authorization"); got != "" {
		t.Errorf("a model with no key sent %q", got)
	}
	if got := header(withKey(t)).Header.Get("Authorization"); got != "Bearer "+testKey {
		t.Errorf("sent %q", got)
	}
	azure := header(withKey(t), func(m *config.Model) {
		m.BaseURL, m.Model, m.AzureAPIVersion = strings.TrimSuffix(m.BaseURL, "v1"), "judge-3.5", "2024-10-21"
	})
	if azure.Header.Get("Api-Key") != testKey || azure.RequestURI != "/openai/deployments/judge-3.5/chat/completions?api-version=2024-10-21" {
		t.Errorf("Azure got %s with %v", azure.RequestURI, azure.Header)
	}

	elsewhere := judgetest.New(t, judgetest.Always(compliant))
	r := newRig(t, judgetest.Always(judgetest.Reply{Status: 307, Header: map[string]string{"Location": elsewhere.URL}}), withKey(t))
	wantFailure(t, r.ask(t, 1), "redirects are not followed")
	if elsewhere.Calls() != 0 {
		t.Error("the redirect was followed")
	}
}

func TestNoTextHoldsTheKey(t *testing.T) {
	for _, reply := range []judgetest.Reply{
		judgetest.Failure(401, "", "Wrong key "+testKey),
		{Status: 500, Body: `{"error":{"message":"Header was ` + strings.ReplaceAll(testKey, "/", `\/`) + `"}}`},
		{Content: "You sent " + testKey},
	} {
		r := newRig(t, judgetest.Always(reply), withKey(t), oneAttempt)
		res := r.ask(t, 1)
		text := res.err.Error() + res.Unusable
		if strings.Contains(text, "sesame") || !strings.Contains(text, "[key]") {
			t.Errorf("the text is %q", text)
		}
	}
}

// withKeyFile gives a model a file with an expired key, and returns the means to replace that.
func withKeyFile(t *testing.T) (edit func(*config.Model), write func(key string)) {
	file := filepath.Join(t.TempDir(), "key")
	write = func(key string) {
		if err := os.WriteFile(file, []byte(key), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("expired")
	return func(m *config.Model) { m.APIKeyFile = file }, write
}

func TestAPauseEndsWithAReplacedKeyFile(t *testing.T) {
	keyFile, write := withKeyFile(t)
	r := newRig(t, func(req judgetest.Request) judgetest.Reply {
		if req.HTTP.Header.Get("Authorization") != "Bearer fresh" {
			return judgetest.Failure(401, "", "No.")
		}
		return compliant
	}, keyFile)

	first := r.postponement(t, 1)
	r.model.limiter.pauseUntil = time.Time{}
	if second := r.postponement(t, 1); second.For != 2*first.For {
		t.Errorf("the pauses are %v and %v", first.For, second.For)
	}
	write("\ufefffresh\r\n")
	r.model.limiter.pauseUntil = time.Time{}
	wantAnswer(t, r.ask(t, 1))
	if pause := r.model.Pause(); pause != "" {
		t.Errorf("still paused: %s", pause)
	}
}

func TestExtraHeadersAreSentAndSecretOnesNeverShown(t *testing.T) {
	t.Setenv("JUDGE_TEST_HEADERS", "x-gateway-key=Bearer%20sesame-42")
	r := newRig(t, judgetest.Always(judgetest.Failure(404, "", "No route for sesame-42")), func(m *config.Model) {
		m.Headers, m.HeadersEnv = map[string]string{"x-team": "evals"}, "JUDGE_TEST_HEADERS"
	})
	wantFailure(t, r.ask(t, 1), "No route for [key]")
	if h := r.Sent()[0].HTTP.Header; h.Get("X-Team") != "evals" || h.Get("X-Gateway-Key") != "Bearer sesame-42" {
		t.Errorf("sent %v", h)
	}
	if off := mustModel(t, config.Model{Model: "m", BaseURL: r.URL, HeadersEnv: "JUDGE_TEST_UNSET"}).Off(); !strings.Contains(off, "JUDGE_TEST_UNSET is not set") {
		t.Errorf("with no variable the model is off because %q", off)
	}
}

func TestARenewedTokenIsUsedWithoutAPause(t *testing.T) {
	keyFile, write := withKeyFile(t)
	r := newRig(t, judgetest.InTurn(judgetest.Failure(401, "", "Expired."), compliant), keyFile)
	write("fresh")
	wantAnswer(t, r.ask(t, 1))
	if got := r.Sent()[1].HTTP.Header.Get("Authorization"); got != "Bearer fresh" {
		t.Errorf("sent %q", got)
	}
}
