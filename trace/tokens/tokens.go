// Package tokens estimates how many tokens a text takes.
package tokens

import (
	"sync"

	"github.com/tiktoken-go/tokenizer/codec"
)

// The vocabulary takes megabytes, so a process that never counts never loads it.
var encoding = sync.OnceValue(codec.NewO200kBase)

// Count returns the length of text in OpenAI's o200k_base encoding, which is an estimate for
// other makers' models. It is safe for concurrent use.
func Count(text string) int {
	if text == "" {
		return 0
	}
	// Count fails only in strict UTF-8 mode or on a regexp timeout, and neither is set.
	n, _ := encoding().Count(text)
	return n
}
