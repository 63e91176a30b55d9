package ingest

import (
	"context"
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

func TestLargeMediaIsNotStored(t *testing.T) {
	image := "data:image/png;base64," + base64.StdEncoding.EncodeToString(make([]byte, 300_000))
	for text, isMedia := range map[string]bool{image: true, strings.Repeat("ACGT", 100_000): false} {
		const spanID = "00000000000000a1"
		sent := otlp.Encode(trace.Raw{
			TraceID: strings.Repeat("a", 32),
			Spans: []trace.RawSpan{{SpanID: spanID, Name: "chat", Start: time.Unix(1e9, 0), End: time.Unix(1e9+1, 0), Attrs: trace.Attrs{
				{Key: "gen_ai.operation.name", Value: "chat"},
				{Key: "gen_ai.input.messages", Value: `[{"role":"user","content":[{"type":"image_url","image_url":{"url":"` + text + `"}}]}]`},
			}}},
			Records: []trace.Record{{SpanID: spanID, Name: "gen_ai.choice", Body: `{"message":{"content":"` + text + `"}}`}},
		})
		var stored []trace.Fragment
		receiver := New(Options{Write: func(_ context.Context, frags []trace.Fragment) error { stored = frags; return nil }})
		if err := receiver.Add(t.Context(), sent); err != nil {
			t.Fatal(err)
		}
		if size := payloadSize(stored); (size < 1000) != isMedia || (size == payloadSize(sent)) == isMedia || !stored[0].Root {
			t.Errorf("media %v: stored %d bytes of %d, root %v", isMedia, size, payloadSize(sent), stored[0].Root)
		}
		n := must(normalize.New(normalize.Options{}))
		if diff := cmp.Diff(must(Assemble(n, sent)), must(Assemble(n, stored))); diff != "" {
			t.Errorf("the trace reads otherwise (-sent +stored):\n%.2000s", diff)
		}
	}
}
