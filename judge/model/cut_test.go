package model

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/tokens"
)

const ollama = "fp_ollama"

// counting answers every prompt, and reports the tokens that count gives for its text.
func counting(fingerprint string, count func(text string) int) func(judgetest.Request) judgetest.Reply {
	return func(req judgetest.Request) judgetest.Reply {
		return judgetest.Reply{Content: compliant.Content, InputTokens: count(req.System + " " + req.User), Fingerprint: fingerprint}
	}
}

// keeping counts a token a word, and keeps so many of a prompt that is longer than the context.
func keeping(context, kept int) func(string) int {
	return func(text string) int {
		if n := len(strings.Fields(text)); n <= context {
			return n
		}
		return kept
	}
}

func words(n int) string { return strings.Repeat("trip ", n) }

func (r *rig) askAbout(t testing.TB, text string) result {
	return r.put(t, Prompt{Name: "verdict", System: "Judge", User: text, Schema: []byte(`{"type":"object"}`)})
}

func TestACutPromptIsAnError(t *testing.T) {
	for _, c := range []struct {
		name, fingerprint   string
		context, kept, sent int
	}{
		{"by a word", ollama, 4096, 4096, 4096},
		{"to half", ollama, 4096, 2050, 4100},
		{"at an odd size", ollama, 3333, 3333, 3400},
		{"by a word, behind a gateway", "", 4096, 4096, 4096},
		{"to half, behind a gateway", "", 4096, 2050, 4100},
		{"at an odd size, behind a gateway", "", 3333, 3333, 5000},
		{"at a tiny size", "", 512, 512, 2000},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, counting(c.fingerprint, keeping(c.context, c.kept)))
			for range 2 {
				wantAnswer(t, r.askAbout(t, words(c.context-50))) // only its padded form is cut
				wantFailure(t, r.askAbout(t, words(c.sent)), fmt.Sprintf("cut the prompt to %d tokens", c.kept))
			}
		})
	}
}

func TestACutIsFoundWhereTheServersTokenizerCountsMoreThanOurs(t *testing.T) {
	for _, fingerprint := range []string{ollama, ""} {
		r := newRig(t, counting(fingerprint, func(text string) int { return min(len(text), 4096) }))
		wantAnswer(t, r.askAbout(t, words(700)))
		wantFailure(t, r.askAbout(t, strings.Repeat("予約を変更", 280)), "OLLAMA_CONTEXT_LENGTH")
	}
}

func TestADroppedTurnIsAnError(t *testing.T) {
	r := newRig(t, func(req judgetest.Request) judgetest.Reply {
		reply := judgetest.Reply{Content: "Done.", Fingerprint: ollama}
		messages := gjson.Get(req.Body, "messages.#.content").Array()
		for i := len(messages) - 1; i >= 0; i-- {
			n := len(strings.Fields(messages[i].Str))
			if reply.InputTokens+n > 2048 {
				break
			}
			reply.InputTokens += n
		}
		return reply
	})
	chat := func(first int) error {
		_, _, err := r.model.Chat(t.Context(), []trace.Message{
			{Role: trace.RoleUser, Content: words(first)}, {Role: trace.RoleAssistant, Content: "Yes?"}, {Role: trace.RoleUser, Content: words(1800)},
		}, nil)
		return err
	}
	if err := chat(200); err != nil {
		t.Fatal(err)
	}
	wantFailure(t, result{err: chat(300)}, "cut the prompt to 1801 tokens")
}

func TestAServerThatReadsAllIsBelievedAfterFewTests(t *testing.T) {
	uncached := func() func(string) int {
		var last string
		return func(text string) int {
			fresh := strings.TrimPrefix(text, last)
			last = text
			return min(len(strings.Fields(fresh)), 1500) // the rest was cached by an earlier call
		}
	}
	for _, c := range []struct {
		name, text string
		answer     func(judgetest.Request) judgetest.Reply
		tests      int
	}{
		{"prose", words(3000), counting("", tokens.Count), 0},
		{"Japanese", strings.Repeat("予約を変更してください。", 400), counting("", tokens.Count), 0},
		{"Russian", strings.Repeat("Пожалуйста, измените бронирование. ", 400), counting("", tokens.Count), 0},
		{"runs of spaces", strings.Repeat("trip"+strings.Repeat(" ", 60), 1500), counting("", keeping(1e6, 0)), 0},
		{"no usage", words(3000), judgetest.Always(judgetest.Reply{Body: `{"choices":[{"message":{"content":"{\"choice\":\"compliant\"}"}}]}`}), 0},
		{"a small fixed figure", words(3000), counting("", func(string) int { return 100 }), 0},
		{"a large fixed figure", words(3000), counting("", func(string) int { return 1500 }), 2},
		{"a fixed figure that could be a context size", words(3000), counting("", func(string) int { return 1024 }), 2},
		{"a thriftier tokenizer", words(3000), counting("", func(text string) int { return tokens.Count(text) / 2 }), 1},
		{"cached tokens left out", words(3000), counting("", uncached()), 1},
		{"a round count by chance", words(2047), counting("", keeping(1e6, 0)), 1},
		{"Ollama", words(3100), counting(ollama, keeping(8192, 8192)), 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, c.answer)
			for range 3 {
				wantAnswer(t, r.askAbout(t, c.text))
			}
			wantCalls(t, r, 3+c.tests)
		})
	}
}

func TestAThriftyTokenizerIsTestedOnce(t *testing.T) {
	r := newRig(t, counting("", func(text string) int { return min(tokens.Count(text)*2/3, 6000) }))
	results := make([]result, 8)
	var wg sync.WaitGroup
	for i := range results {
		wg.Go(func() { results[i] = r.askAbout(t, words(3100+3*i)) })
	}
	wg.Wait()
	for i, res := range results {
		wantAnswer(t, res)
		wantAnswer(t, r.askAbout(t, words(4000+30*i))) // each is the longest so far
	}
	wantCalls(t, r, 2*len(results)+1)
	wantFailure(t, r.askAbout(t, words(9500)), "cut the prompt to 6000 tokens")
}

func TestATestThatFailsIsRepeatedAloneAndWithinTheCap(t *testing.T) {
	full := judgetest.Reply{Content: compliant.Content, InputTokens: 2048, OutputTokens: 10}
	longer := judgetest.Reply{Content: "{", InputTokens: 2148, OutputTokens: 16, FinishReason: "length"}
	r := newRig(t, judgetest.InTurn(full, throttle("Retry-After-Ms", "1"), longer))
	res := r.askAbout(t, words(2040))
	wantAnswer(t, res)
	wantCalls(t, r, 3)
	if res.Usage.Input != 2048+2148 || res.Usage.Output != 26 {
		t.Errorf("the receipt has %+v, want the answer and its test", res.Usage)
	}

	r = newRig(t, judgetest.InTurn(full, longer), func(m *config.Model) { m.TokensPerDay = 13_000 }) // one call's worst case
	wantOverBudget(t, r.askAbout(t, words(2040)), "13000 tokens")
	wantCalls(t, r, 1)
}

func TestADoubtThatCannotBeTestedGivesNoAnswer(t *testing.T) {
	full := judgetest.Reply{Content: compliant.Content, InputTokens: 2048}
	r := newRig(t, judgetest.InTurn(full, judgetest.Failure(http.StatusBadGateway, "", "Gone.")), oneAttempt)
	wantFailure(t, r.askAbout(t, words(3000)), "502")

	// A server that refuses a longer prompt does not cut.
	r = newRig(t, judgetest.InTurn(full, judgetest.Failure(http.StatusBadRequest, "context_length_exceeded", "Too long.")))
	wantAnswer(t, r.askAbout(t, words(2040)))
}
