package ingest

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

// storedUnder returns what reaches the store when frags are added.
func storedUnder(t *testing.T, store string, frags []trace.Fragment) []trace.Fragment {
	t.Helper()
	off := false // it is about text that leaves, and has no say here
	privacy := Privacy{
		Store:    store,
		Redactor: must(redact.New(config.Privacy{Redact: &off})),
		Fields:   map[string][]string{"input": {"app.q"}, "session_id": {"app.visit"}},
	}
	var stored sink
	if err := New(Options{Write: stored.write, Privacy: func() Privacy { return privacy }}).Add(t.Context(), frags); err != nil {
		t.Fatal(err)
	}
	return stored.take()
}

const email = "ada@example.com"

// personal has the address in every place that can hold text.
func personal(traceID string) []trace.Fragment {
	attrs := trace.Attrs{
		{Key: "gen_ai.input.messages", Value: `[{"role":"user","parts":[{"type":"text","content":"Mail\n` + email + `"}]}]`},
		{Key: "gen_ai.tool.call.arguments", Value: `{"card":4111111111111111,"to":"` + email + `"}`},
		{Key: "app.q", Value: "Lisbon"},
		{Key: "app.note", Value: "she wants to fly to Lisbon"},
		{Key: "app.memo", Value: "她想坐飞机去里斯本"},
		{Key: "app.answer", Value: "Lisbon"},
		{Key: "metadata", Value: `{"to":"Lisbon"}`},
		{Key: "url.full", Value: "https://example.com/search?q=Lisbon"},
		{Key: "llm.token_count.prompt", Value: "31337"},
		{Key: "langfuse.observation.usage_details", Value: `{"prompt_tokens": 300, "prompt_tokens_details": {"cached_tokens": 128, "audio_tokens": null}}`},
		{Key: "exception.message", Value: "no Lisbon"},
		{Key: "user.id", Value: email},
		{Key: "app.visit", Value: email},
		{Key: "quota." + email, Value: "3"},
		{Key: "gen_ai.agent.name", Value: "Travel Agent"},
	}
	records := []trace.Record{{Name: "sent to " + email + " about Lisbon", Body: "Lisbon " + email, Attrs: attrs}}
	return otlp.Encode(trace.Raw{TraceID: traceID, Records: records, Spans: []trace.RawSpan{{
		SpanID: "00000000000000a1", Name: "GET /" + email, Scope: email, Failed: true, StatusMessage: "Lisbon " + email,
		Attrs: attrs, Resource: attrs, Events: records,
	}}})
}

func holds(frags []trace.Fragment, text string) bool {
	return slices.ContainsFunc(frags, func(f trace.Fragment) bool { return bytes.Contains(f.Payload, []byte(text)) })
}

func TestRedactedStorage(t *testing.T) {
	first := storedUnder(t, config.StoreRedacted, personal(strings.Repeat("a", 32)))
	if holds(first, email) || holds(first, "4111111111111111") || !holds(first, "fly to Lisbon") || !first[0].Root {
		t.Errorf("stored %q", first[0].Payload)
	}
	one := must(otlp.Decode(first)).Spans[0].Attrs
	other := must(otlp.Decode(storedUnder(t, config.StoreRedacted, personal(strings.Repeat("b", 32))))).Spans[0].Attrs
	for _, key := range []string{"gen_ai.input.messages", "gen_ai.tool.call.arguments"} {
		if !json.Valid([]byte(one.Get(key))) || one.Get(key) == other.Get(key) {
			t.Errorf("%s must stay JSON, with placeholders of its trace: %s", key, one.Get(key))
		}
	}
	for _, key := range []string{"user.id", "app.visit"} {
		if one.Get(key) != other.Get(key) {
			t.Errorf("%s no longer groups traces: %s, %s", key, one.Get(key), other.Get(key))
		}
	}
}

func TestStoringNoContent(t *testing.T) {
	stored := storedUnder(t, config.StoreNone, personal(strings.Repeat("a", 32)))
	if holds(stored, email) || holds(stored, "Lisbon") || holds(stored, "里斯本") {
		t.Errorf("stored %q", stored[0].Payload)
	}
	for _, fact := range []string{"Travel Agent", "31337", `"cached_tokens": 128`} {
		if !holds(stored, fact) {
			t.Errorf("%s is lost", fact)
		}
	}
}

func TestPrivacyKeepsTheFactsOfEveryCapture(t *testing.T) {
	normalizer := must(normalize.New(normalize.Options{}))
	read := func(frags []trace.Fragment) *trace.Trace { return normalizer.Trace(must(otlp.Decode(frags))) }
	for _, path := range must(filepath.Glob("../testdata/captures/*-*.json")) {
		if strings.HasSuffix(path, ".logs.json") {
			continue
		}
		var frags []trace.Fragment
		for _, file := range append(must(filepath.Glob(strings.TrimSuffix(path, ".json")+".logs.json")), path) {
			add := func(more []trace.Fragment) error { frags = append(frags, more...); return nil }
			if err := otlp.ReadFile(file, add, func(err error) { t.Error(err) }); err != nil {
				t.Fatal(err)
			}
		}
		full := read(frags)

		redacted := read(storedUnder(t, config.StoreRedacted, frags))
		if redacted.Input != full.Input || redacted.Output != full.Output || len(redacted.ToolCalls) != len(full.ToolCalls) {
			t.Errorf("%s: redaction changed the run: %q, %q", path, redacted.Input, redacted.Output)
		}

		stored := storedUnder(t, config.StoreNone, frags)
		for _, word := range []string{"杭州", "Hangzhou", "travel assistant"} {
			if holds(stored, word) {
				t.Errorf("%s: %q is stored", path, word)
			}
		}
		facts := func(t *trace.Trace) []any { return []any{t.Model, t.SessionID, t.ModelCalls, t.DurationMS, t.Error} }
		none := read(stored)
		if diff := cmp.Diff(facts(full), facts(none)); diff != "" || none.Input+none.Output != "" {
			t.Errorf("%s: input %q, output %q\n%s", path, none.Input, none.Output, diff)
		}
		if diff := cmp.Diff(full.InputTokens, none.InputTokens); diff != "" && !full.TokensEstimated && !strings.Contains(path, "attrlimit") {
			t.Errorf("%s: tokens\n%s", path, diff)
		}
	}
}

func BenchmarkPrivacy(b *testing.B) {
	body := must(otlp.FromJSON(must(os.ReadFile("../testdata/captures/vercel-ai-7.1.21.json")), false))
	frags, _, _ := otlp.Split(body, false)
	frags = slices.Repeat(frags, 50)
	for _, store := range []string{config.StoreRedacted, config.StoreNone} {
		privacy := Privacy{Store: store, Redactor: must(redact.New(config.Privacy{}))}
		b.Run(store, func(b *testing.B) {
			b.SetBytes(int64(payloadSize(frags)))
			for b.Loop() {
				privacy.apply(frags, newRecentMasks())
			}
		})
	}
}
