package model

import (
	"testing"

	"github.com/tracegrade/tracegrade/trace/price"
)

func TestCacheWritesAreReadUnderEitherName(t *testing.T) {
	for _, details := range []string{
		`"prompt_tokens_details": {"cached_tokens": 20, "cache_write_tokens": 70}`,
		`"cache_read_input_tokens": 20, "cache_creation_input_tokens": 70`,
	} {
		got := usageIn([]byte(`{"usage": {"prompt_tokens": 100, "completion_tokens": 5, ` + details + `}}`))
		if want := (price.Usage{Input: 100, Output: 5, CacheRead: 20, CacheWrite: 70, Calls: 1}); got != want {
			t.Errorf("%s: got %+v", details, got)
		}
	}
}
