package cli

import (
	"fmt"

	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/store"
)

func spendText(s store.Spend) string {
	text := fmt.Sprintf("%d tokens, at no known price", s.Tokens)
	if s.CostUSD != nil {
		text = fmt.Sprintf("%d tokens and %s", s.Tokens, format.USD(*s.CostUSD))
		if s.UnpricedTokens > 0 {
			text += fmt.Sprintf(" (%d of them have no known price)", s.UnpricedTokens)
		}
	}
	if s.EstimatedTokens > 0 {
		text += fmt.Sprintf("; %d of the tokens are estimates, for calls with no report from the provider", s.EstimatedTokens)
	}
	return text
}
