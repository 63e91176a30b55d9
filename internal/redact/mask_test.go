package redact

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/trace"
)

const account = `{"first_name": "Xolo", "last_name": "Qwabe", "address1": "9 Kloof Nek", "dob": "1984-03-05", "phone": "+14155550132", "password": "Tr0ub4dor"}`

func TestAValueFoundOnceIsReplacedEverywhere(t *testing.T) {
	r := newRedactor(t, config.Privacy{})
	mask := r.LearnLocally(&trace.Trace{TraceID: "t", Output: "Done.", ToolCalls: []trace.ToolCall{{Result: account}}})
	var want map[string]string
	if err := json.Unmarshal([]byte(mask.Text(account)), &want); err != nil {
		t.Fatal(err)
	}
	first, last := want["first_name"], want["last_name"]
	for text, redacted := range map[string]string{
		"XOLO QWABE, or qwabe": first + " " + last + ", or " + last,
		"xolo_qwabe_7272":      first + "_" + last + "_7272",
		"/u/XoloQwabe1":        "/u/" + first + last + "1",
		"to 9 kloof nek.":      "to " + want["address1"] + ".",
		"March 5th, 1984":      want["dob"],
		"5/3/1984 03-05-84":    want["dob"] + " " + want["dob"],
		"got 4155550132.":      "got " + want["phone"] + ".",
		"use Tr0ub4dor":        "use " + want["password"],
	} {
		if got := mask.Text(text); got != redacted {
			t.Errorf("%s is %s, want %s", text, got, redacted)
		}
		if r.Text("t", text) != text {
			t.Errorf("%s gives itself away, so it shows nothing", text)
		}
	}
	for _, other := range []string{"1984-03-06", "19 Kloofside", "Xolotl", "item 4155550133"} {
		if got := mask.Text(other); got != other {
			t.Errorf("%s became %s", other, got)
		}
	}
}

func TestNamesThatAreWords(t *testing.T) {
	mask := newRedactor(t, config.Privacy{}).LearnLocally(&trace.Trace{Tools: []trace.Tool{{Name: "ask_mia"}}},
		`[{"first_name": "May", "last_name": "Price"}, {"first_name": "Mia", "last_name": "Li"}, {"first_name": "Will", "last_name": "Brown"}]`)
	for text, want := range map[string]string{
		"Thanks, May. Is Ms. Price with Will? may_price_12, Li, Mia": "Thanks, [NAME]. Is Ms. [NAME] with [NAME]? [NAME]_[NAME]_12, [NAME], [NAME]",
		"Mia Li's bag, for mia li, and May Price":                    "[NAME] [NAME]'s bag, for [NAME] [NAME], and [NAME] [NAME]",
		"May I help? You may price it in May, on May 15 or 15 May.":  "",
		`**Price:** $5. Total Price. {"price": 5, "color": "Brown"}`: "",
		"Will it come? It will, in brown. <li>MIA to LAX, 4LI2T9":    "",
		"ask_mia": "",
	} {
		if got := kindsOnly(mask.Text(text)); got != want && (want != "" || got != text) {
			t.Errorf("%s\n got %s", text, got)
		}
	}
}

func TestAnAnswerIsReadWithItsQuestion(t *testing.T) {
	for question, hidden := range map[string]bool{"May I have your full name?": true, "Which hotel?": false} {
		run := &trace.Trace{Messages: []trace.Message{{Role: trace.RoleAssistant, Content: question}, {Role: trace.RoleUser, Content: "Sure, it is Qwabe"}}}
		if got := newRedactor(t, config.Privacy{}).LearnLocally(run).Text("Qwabe"); (got != "Qwabe") != hidden {
			t.Errorf("after %q: %s", question, got)
		}
	}
}

func TestAPlaceholderGivesAwayItsValue(t *testing.T) {
	r := newRedactor(t, config.Privacy{Key: "k"})
	const answer = "Qwabe it is, at 4155550132. Leeds, item 4155550133."
	for id, want := range map[string]string{"t": "[NAME] it is, at [PHONE]. Leeds, item 4155550133.", "another": answer} {
		if got := kindsOnly(r.LearnLocally(&trace.Trace{TraceID: id, Input: r.Text("t", account), Output: answer}).Text(answer)); got != want {
			t.Errorf("in trace %s: %s", id, got)
		}
	}
}

func TestRedactingATraceTwiceChangesNothing(t *testing.T) {
	r := newRedactor(t, config.Privacy{Key: "k"})
	pieces := rapid.SampledFrom([]string{
		"my name is ", "Mr. ", "Dear ", "May", "Price", "Xolo", "Qwabe", "mei", "Patel", "van ", "12 ", "Elm", " Street", "Apt 4", "born ", "1984-03-05", "5 May",
		"first_name", "address", "dob", "password", "phone", "Cookie", "4155550132", ": ", "=", `"`, "'", " ", " ", ", ", "_", ".", "\n", "|", "<", ">", "{", "[", "]", "- ", "我叫", "王明", "路8号", "é",
		"for ", " and ", "R. ", "Grace", "Kamaria", " said", "'s ", "deliver to ", "The ", " grove", "W 3rd", "LS1 4AB", "Thanks,",
	})
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 12), func(p []string) string { return strings.Join(p, "") })
	rapid.Check(t, func(t *rapid.T) {
		result, _ := json.Marshal(map[string]string{text.Draw(t, "key"): text.Draw(t, "value")})
		run := &trace.Trace{Input: text.Draw(t, "input"), Output: text.Draw(t, "output"), ToolCalls: []trace.ToolCall{{Result: string(result)}}}
		once := r.LearnLocally(run).Trace(run)
		if diff := cmp.Diff(once, r.LearnLocally(once).Trace(once)); diff != "" || !json.Valid([]byte(once.ToolCalls[0].Result)) || !utf8.ValidString(once.Input) {
			t.Fatalf("%s\n%s", once.ToolCalls[0].Result, diff)
		}
	})
}

func TestAnalyser(t *testing.T) {
	var answer atomic.Value
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct{ Text, Language string }
		if err := json.NewDecoder(r.Body).Decode(&req); err != nil || r.URL.Path != "/analyze" || req.Language != "en" || len(req.Text) > 2*maxRequestText {
			t.Errorf("%s got %d bytes in %q: %v", r.URL, len(req.Text), req.Language, err)
		}
		calls.Add(1)
		if fixed, _ := answer.Load().(string); fixed != "" {
			fmt.Fprint(w, fixed)
			return
		}
		entities := []entity{}
		for value, kind := range map[string]string{"Lemon Wvut": "PERSON", "Leeds": "LOCATION", "X1234567": "US_PASSPORT"} {
			if before, _, ok := strings.Cut(req.Text, value); ok {
				start := utf8.RuneCountInString(before)
				entities = append(entities, entity{kind, start, start + len(value), 0.85})
			}
		}
		_ = json.NewEncoder(w).Encode(entities)
	}))
	defer server.Close()
	r := newRedactor(t, config.Privacy{Analyser: &config.Analyser{URL: server.URL}})
	run := &trace.Trace{Input: strings.Repeat("杭州 ", 9000) + "Lemon Wvut of Leeds, X1234567", Output: "Is Wvut there?"}
	for range 2 {
		mask, err := r.Learn(t.Context(), run)
		if err != nil {
			t.Fatal(err)
		}
		if got := mask.Trace(run); !strings.HasSuffix(kindsOnly(got.Input), "州 [NAME] [NAME] of Leeds, [US_PASSPORT]") || kindsOnly(got.Output) != "Is [NAME] there?" {
			t.Errorf("got %s and %s", got.Input[len(got.Input)-80:], got.Output)
		}
		if calls.Load() > 5 {
			t.Errorf("%d calls, though the second time is cached", calls.Load())
		}
	}
	if r.LearnLocally(run).Text(run.Output) != run.Output {
		t.Error("the name is found without the analyser, so this shows nothing")
	}
	for _, bad := range []string{"null", `{"error": "no"}`, "<html>", `[{"entity_type": "PERSON", "start": 0, "end": 99}]`, `[{}]`} {
		answer.Store(bad)
		if _, err := r.Learn(t.Context(), nil, "new text"); !errors.Is(err, ErrAnalyser) {
			t.Errorf("%s gave %v", bad, err)
		}
	}
	server.Close()
	if _, err := r.Learn(t.Context(), nil, "new text"); !errors.Is(err, ErrAnalyser) {
		t.Errorf("an analyser that is down gave %v", err)
	}
}

// BenchmarkGrowth shows the time a byte, which should not rise with the size, for records that all differ and for awkward text.
func BenchmarkGrowth(b *testing.B) {
	r := newRedactor(b, config.Privacy{})
	letters := func(n int) string { return strings.Map(func(r rune) rune { return r - '0' + 'k' }, fmt.Sprint(n)) }
	kinds := map[string]func(int) string{"records": func(i int) string {
		return fmt.Sprintf(`{"first_name": "X%s", "street": "%d Elm Road", "dob": "19%02d-03-%02d", "phone": "415%07d"}, `, letters(i), i, i%100, 1+i%28, i)
	}}
	for _, unit := range []string{"a", "1 ", "[", "a:", `a:"`, "name: ", "Aa ", "<a>", "我叫王", "password=", "a@", "born ", "at 1 A ", "curl ", "phones: [1,", "[NAME_123456]"} {
		kinds[unit] = func(int) string { return unit }
	}
	for name, piece := range kinds {
		for _, size := range []int{100_000, 1_000_000} {
			var text strings.Builder
			for i := 0; text.Len() < size; i++ {
				text.WriteString(piece(i))
			}
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				b.SetBytes(int64(size))
				for b.Loop() {
					r.Text("t", text.String())
				}
			})
		}
	}
}
