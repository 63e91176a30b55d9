package tokens_test

import (
	"testing"

	"github.com/tracegrade/tracegrade/trace/tokens"
)

func TestCount(t *testing.T) {
	for text, want := range map[string]int{"": 0, "Hello, world!": 4, "你好": 1} {
		if got := tokens.Count(text); got != want {
			t.Errorf("%q has %d tokens, want %d", text, got, want)
		}
	}
	if got := tokens.Count("caf\xe9"); got == 0 {
		t.Error("text that is not UTF-8 has no tokens")
	}
}
