package cli_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/cli"
	"github.com/tracegrade/tracegrade/server/servertest"
)

// spanWith is a line of OTLP/JSON with one span. Span 1 is the root, and the parent of the others.
func spanWith(traceID, spanID int, key string) string {
	parent := ""
	if spanID > 1 {
		parent = fmt.Sprintf("%016x", 1)
	}
	return fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"%032x","spanId":"%016x","parentSpanId":%q,"name":"GET",`+
		`"startTimeUnixNano":"%[4]d","endTimeUnixNano":"%[4]d","attributes":[{"key":%[5]q,"value":{"stringValue":"x"}}]}]}]}]}`+"\n",
		traceID, spanID, parent, time.Now().UnixNano(), key)
}

func TestOtherTrafficIsSetAsideUntilAnAISpanComes(t *testing.T) {
	r := reported{t, servertest.New(t, `
traces: {quiet: 100ms}
scorers: [{name: fine, rule: {expr: "!trace.error"}}]`)}
	send := func(lines ...string) {
		r.expect("import -", strings.Join(lines, ""), 0)
		servertest.Settle(t, r.Service)
	}
	send(spanWith(1, 1, "http.route"), spanWith(2, 1, "http.route"), spanWith(3, 1, "session.id"))
	send(spanWith(1, 2, "db.system")) // more of a trace that is already set aside
	r.expect("status", "", 0, ` 0 traces stored`, ` 3 set aside`)

	resp, err := http.Get(r.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if page, _ := io.ReadAll(resp.Body); !bytes.Contains(page, []byte("3 set aside")) {
		t.Errorf("the welcome page is %s", page)
	}

	send(spanWith(1, 3, "input.value"))
	r.expect("status", "", 0, ` 1 traces? stored \(0 partial\)`, ` 2 set aside`)
	r.expect(fmt.Sprintf("traces show %032x --json", 1), "", 0, `db\.system`, `"revision": ?1\b`)
	r.expect("report", "", 0, `fine +1 +1 `)
}

func TestScoreSetsOtherTrafficAside(t *testing.T) {
	t.Setenv("TRACEGRADE_CONFIG", "")
	health, run := spanWith(1, 1, "http.route")+spanWith(2, 1, "http.route"), spanWith(3, 1, "input.value")+spanWith(4, 1, "input.value")
	for _, c := range []struct {
		command, input string
		status, lines  int
	}{{"score -", health + run, 0, 2}, {"score --limit 1 -", health + run, 0, 1}, {"score -", health, 1, 0}} {
		var out, log bytes.Buffer
		status := cli.Run(t.Context(), strings.Fields(c.command), strings.NewReader(c.input), &out, &log)
		if (status == 0) != (c.status == 0) || strings.Count(out.String(), "\n") != c.lines || !strings.Contains(log.String(), "2 set aside") {
			t.Errorf("%s: exit status %d\n%s%s", c.command, status, &out, &log)
		}
	}
}
