package cli

import (
	"net"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/server"
)

func TestDemo(t *testing.T) {
	// Whoever holds the default port, the demo must find another.
	if taken, err := net.Listen("tcp", server.Defaults().Listen); err == nil {
		defer taken.Close()
	}
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Setenv("OPENAI_API_KEY", "")
	t.Setenv("TRACEGRADE_CLICKHOUSE_DSN", "not for the demo")

	// One judge has a model, and the other has none.
	provider := judgetest.New(t, judgetest.Always(judgetest.Verdict("violation", "over the cap")))
	config, _ := runLocally(t, 0, "demo", "config")
	config = strings.Replace(config, "models:\n", "models:\n  local: {model: gpt-4o-mini, base_url: "+provider.URL+"}\n", 1)
	config = strings.Replace(config, "      rubric:", "      model: local\n      rubric:", 1)

	out, _ := runLocally(t, 0, "demo", "--exit", "--config", tempFile(t, "demo.yaml", config))
	for _, scorer := range []string{"follows_policy", "no_loop", "no_leak", "policy_judge"} {
		if !regexp.MustCompile(`(?m)^` + scorer + ` +\d+ +[1-9]`).MatchString(out) {
			t.Errorf("%s caught nothing:\n%s", scorer, out)
		}
	}
	expectText(t, out, "search_trains: ", "1.5.0 is better than 1.4.0 by ", "FROM scored_traces", "\n1.5.0 ", "cases of the dataset regressions", "OPENAI_API_KEY is not set", "http://127.0.0.1:")
	left, _ := os.ReadDir(temp)
	for _, entry := range left {
		if strings.HasPrefix(entry.Name(), "tracegrade-demo") {
			t.Errorf("the demo left %s behind", entry.Name())
		}
	}
}
