package redact

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/trace"
)

// spellings has values, each as a trace may give it away and then as a line may repeat it.
var spellings = [][]string{
	{"Xolo Qwabe", "qwabe", "XOLO", "xoloqwabe", "xolo_qwabe_7", "Qwabe's"},
	{"José Ñandú", "jose", "NANDU", `\u00d1and\u00fa`},
	{"O'Qwabe", "oqwabe", "O’Qwabe"},
	{"May Price", "May", "may price", "may.price", "mayprice", "Ms. Price"},
	{"Li Wu", "Li", "li wu", "li-wu"},
	{"de la Order", "de la", "la order", "order"},
	{"Zenbo Qix", "Zenbo"},
	{"王小明", "找王小明了"},
	{"9 Kloof Nek", "kloof nek", "9 KLOOF NEK"},
	{"Main entrance", "main entrance"},
	{"order ", "order not", "order"},
	{"not found", "order not found"},
	{"1984-03-05", "5 March 1984", "3/5/84", "19840305"},
	{"+1 415 555 0132", "4155550132", "415.5550132", "４１５５５５０１３２"},
	{"Tr0ub4dor", "tr0ub4dor", "x-Tr0ub4dor"},
	{"!#$%^+", "a!#$%^+b"},
}

func TestLineEqualsAFullRead(t *testing.T) {
	r := newRedactor(t, config.Privacy{Key: "k"})
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var spared, taught int
	for range 10_000 {
		run := &trace.Trace{TraceID: "t", Attributes: map[string]string{}}
		var line []string
		for range 1 + random.IntN(3) {
			forms := spellings[random.IntN(len(spellings))]
			key := pick("first_name", "surname", "name", "street", "address2", "dob", "phone", "password", "product", "note")
			object, _ := json.Marshal(map[string]string{key: forms[0]})
			escaped, _ := json.Marshal(string(object))
			switch text := pick(string(object), string(escaped), pick("my name is ", "Dear ", "born ", "mysql -p", "我叫", "I told ", "")+forms[0]); random.IntN(12) {
			case 0:
				run.Attributes["user."+key] = forms[0]
			case 1:
				run.Messages = append(run.Messages, trace.Message{Role: trace.RoleAssistant, Content: "Your name, please?"}, trace.Message{Role: trace.RoleUser, Content: forms[0]})
			case 2:
				run.Documents = append(run.Documents, trace.Document{Content: r.Text("t", text)})
			default:
				run.ToolCalls = append(run.ToolCalls, trace.ToolCall{Name: pick("find", "ask_qwabe"), Result: text})
			}
			line = append(line, pick(pick(forms...), pick(forms...), "no seat for", "timed out after 30s", "ask_qwabe"), pick(" ", " ", ", ", ": ", "_", ""))
		}
		text := strings.Join(line, "")
		want := r.LearnLocally(run, text).Text(text)
		if got, err := r.Line(t.Context(), run, text); got != want || err != nil {
			t.Fatalf("%q is %q, want %q: %v\n%+v", text, got, want, err, run)
		}
		if r.leavesAlone(run, text) {
			spared++
		} else if want != text && r.Text("t", text) == text {
			taught++
		}
	}
	if spared < 1000 || taught < 1000 {
		t.Errorf("%d lines were spared the full read, and %d were changed only by their trace: too few to show anything", spared, taught)
	}
}

func TestLineKnowsTheConfigsPatterns(t *testing.T) {
	r := newRedactor(t, config.Privacy{Patterns: map[string]string{"plan": `plan=(?P<value>\w+)`}})
	got, err := r.Line(t.Context(), &trace.Trace{Input: "plan=premium"}, "no premium seats")
	if want := "no [PLAN] seats"; kindsOnly(got) != want || err != nil {
		t.Errorf("got %q, want %q: %v", got, want, err)
	}
}
