package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/trace"
)

const scoreCaptures = "../../../testdata/captures/"

func scoreLines(t *testing.T, out string) (lines []scoreLine) {
	t.Helper()
	for text := range strings.Lines(out) {
		var line scoreLine
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			t.Fatal(err)
		}
		lines = append(lines, line)
	}
	return lines
}

// turnLine is a trace of one model call, as a line of OTLP/JSON.
func turnLine(id, second int, session string) string {
	attr := func(key, value string) string {
		return fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, key, value)
	}
	say := func(role string) string {
		return fmt.Sprintf(`[{"role":%q,"parts":[{"type":"text","content":"%[1]s %d"}]}]`, role, id)
	}
	return fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"%032x","spanId":"%016[1]x","name":"chat",`+
		`"startTimeUnixNano":"%[2]d000000000","endTimeUnixNano":"%[2]d500000000","attributes":[%s]}]}]}]}`+"\n", id, 1_700_000_000+second,
		strings.Join([]string{attr("gen_ai.operation.name", "chat"), attr("session.id", session),
			attr("gen_ai.input.messages", say("user")), attr("gen_ai.output.messages", say("assistant"))}, ","))
}

func TestScoreJoinsLogsAcrossFilesWithNoConfig(t *testing.T) {
	t.Setenv("TRACEGRADE_CONFIG", "")
	out, log := runLocally(t, 0, "score", scoreCaptures+"otel-openai-0.22.0.logs.json", scoreCaptures+"otel-openai-0.22.0.json", scoreCaptures+"otel-openai-0.22.0.json")
	lines := scoreLines(t, out)
	if len(lines) != 1 || !strings.Contains(lines[0].Trace.Output, "G7311") || lines[0].Trace.ModelCalls != 3 || !lines[0].Scores[0].Failed() {
		t.Errorf("got %s", out)
	}
	expectText(t, log, "tools_ok")
}

func TestScoreSkipsWhatACaptureLacks(t *testing.T) {
	path := tempFile(t, "c.yaml", `scorers:
  - {name: a, rule: {expr: trace.tool_errors == 0}}
  - {name: b, rule: {expr: trace.repeated_calls == 0}}
  - {name: c, rule: {no_tool_errors: true}}
  - {name: d, rule: {no_retry_loop: true}}
  - {name: e, rule: {not_contains: sorry}}`)
	out, _ := runLocally(t, 0, "score", "--config", path, scoreCaptures+"otel-openai-0.22.0-nocontent.json", scoreCaptures+"otel-openai-0.22.0-nocontent.logs.json")
	scores := scoreLines(t, out)[0].Scores
	for _, s := range scores {
		if s.Status != trace.Skipped || !strings.Contains(s.Reason, "absent") || len(scores) != 5 {
			t.Errorf("%s is %s: %s", s.Scorer, s.Status, s.Reason)
		}
	}
}

func TestScoreKeepsOrderAndTheNeighboursOfABadLine(t *testing.T) {
	var text strings.Builder
	for id := 200; id > 0; id-- {
		if text.WriteString(turnLine(id, id, "")); id == 199 {
			text.WriteString("{\"resourceSpans\": [oops\n")
		}
	}
	config := tempFile(t, "c.yaml", `scorers: [{name: a, when: trace.output.endsWith("0"), rule: {contains: a}}]`)
	out, log := runLocally(t, 2, "score", "--config", config, tempFile(t, "t.jsonl", text.String()))
	expectText(t, log, "t.jsonl:3")
	lines := scoreLines(t, out)
	for i, line := range lines {
		if id := 200 - i; line.Trace.Input != fmt.Sprint("user ", id) || (len(line.Scores) == 1) != (id%10 == 0) {
			t.Fatalf("line %d is %q with %v", i+1, line.Trace.Input, line.Scores)
		}
	}
	if len(lines) != 200 {
		t.Errorf("%d lines", len(lines))
	}
}

func TestScoreGivesAConversationsScoreToItsLastTrace(t *testing.T) {
	config := tempFile(t, "c.yaml", "scorers: [{name: one_turn, level: session, rule: {expr: trace.model_calls == 1}}]")
	out, _ := runLocally(t, 0, "score", "--config", config, tempFile(t, "t.jsonl", turnLine(1, 9, "s")+turnLine(2, 1, "s")+turnLine(3, 5, "other")))
	lines := scoreLines(t, out)
	if len(lines[0].Scores) != 1 || !lines[0].Scores[0].Failed() || len(lines[1].Scores) != 0 || lines[2].Scores[0].Failed() {
		t.Errorf("got %s", out)
	}
}

func TestDryRunShowsThePromptThatIsSent(t *testing.T) {
	var mu sync.Mutex
	var sent []string
	provider := judgetest.New(t, func(r judgetest.Request) judgetest.Reply {
		mu.Lock()
		defer mu.Unlock()
		sent = append(sent, r.System+r.User)
		return judgetest.Verdict("no", "wrong train")
	})
	args := []string{"score", "--limit", "1", "--config", judgeConfig(t, provider, "{name: j, judge: {rubric: Good}}"),
		scoreCaptures + "vercel-ai-7.1.21.json", scoreCaptures + "langfuse-6.1.0.json"}
	out, log := runLocally(t, 0, append(args, "--dry-run")...)
	expectText(t, log, "about $0.000", "for 1 call\n")
	shown := scoreLines(t, out)[0].Prompts[0]

	out, _ = runLocally(t, 0, args...)
	mu.Lock()
	defer mu.Unlock()
	if s := scoreLines(t, out)[0].Scores[0]; len(sent) != 1 || sent[0] != shown.System+shown.User || !s.Failed() {
		t.Errorf("shown %q, sent %q, scored %+v", shown.User, sent, s)
	}
}

func TestScoreWithARefusedKeyKeepsTheRules(t *testing.T) {
	provider := judgetest.New(t, judgetest.Always(judgetest.Reply{Status: 401}))
	path := judgeConfig(t, provider, "{name: j, judge: {rubric: Good}}, {name: r, rule: {contains: G7311}}")
	out, log := runLocally(t, 2, "score", "--config", path, scoreCaptures+"vercel-ai-7.1.21.json")
	expectText(t, log, "a judge could not be asked")
	if s := scoreLines(t, out)[0].Scores; s[0].Status != trace.Errored || s[1].Status != trace.OK {
		t.Errorf("got %+v", s)
	}
}
