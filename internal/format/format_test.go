package format_test

import (
	"testing"

	"github.com/tracegrade/tracegrade/internal/format"
)

func TestFormats(t *testing.T) {
	for want, got := range map[string]string{
		"$0": format.USD(0), "$0.00047": format.USD(0.000468), "$0.03": format.USD(0.03), "$1,234.50": format.USD(1234.5),
		"0%": format.Percent(0), "<0.01%": format.Percent(0.00002), "0.25%": format.Percent(0.0025), "12.5%": format.Percent(0.125),
		"1 trace": format.Plural(1, "trace"), "12,345 traces": format.Plural(12345, "trace"),
		"999 ms": format.Millis(999), "1.5 s": format.Millis(1500), "3 min": format.Millis(180_000),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
