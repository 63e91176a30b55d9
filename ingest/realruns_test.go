package ingest

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

var runsFile = flag.String("runs", "", "an OTLP file of tau-bench runs, one a line, for TestRedactionOfRealRuns")

var (
	personalValue = regexp.MustCompile(`"(?:first_name|last_name|full_name|address1|address2|street|dob|date_of_birth)": ?"([^"Y][^"]+|Y[^"Y]+)"`)
	keptValue     = regexp.MustCompile(`"(?:order_id|reservation_id|item_id|product_id|flight_number|city|name|origin|destination|date|zip)": ?"([^"_]+)"`)
)

// madeUpRun stands in for the real runs, which are not part of the project.
func madeUpRun() []trace.Fragment {
	return otlp.Encode(trace.Raw{TraceID: strings.Repeat("a", 32), Spans: []trace.RawSpan{{SpanID: "00000000000000a1", Attrs: trace.Attrs{
		{Key: "gen_ai.operation.name", Value: "execute_tool"},
		{Key: "gen_ai.tool.name", Value: "get_order"},
		{Key: "gen_ai.tool.call.arguments", Value: `{"user_id": "xolo_qwabe_7272", "order_id": "#W2378156"}`},
		{Key: "gen_ai.tool.call.result", Value: `{"first_name": "Xolo", "last_name": "Qwabe", "city": "Leeds", "items": [{"name": "Desk Lamp"}]}`},
	}}}})
}

func allText(t *trace.Trace) string {
	var all strings.Builder
	t.EditText(func(_, text string) string {
		all.WriteString(text + "\n")
		return text
	})
	return all.String()
}

// countWord counts the places where no letter touches the value.
func countWord(text, value string) (n int) {
	isLetter := func(i int) bool { return i >= 0 && i < len(text) && (text[i]|0x20)-'a' < 26 }
	for from := 0; ; from++ {
		i := strings.Index(text[from:], value)
		if i < 0 {
			return n
		}
		if from += i; !isLetter(from-1) && !isLetter(from+len(value)) {
			n++
		}
	}
}

// TestRedactionOfRealRuns takes the values under the runs' own keys as the truth.
func TestRedactionOfRealRuns(t *testing.T) {
	r, normalizer := must(redact.New(config.Privacy{})), must(normalize.New(normalize.Options{}))
	var runs, values, ids, bytes, largest int
	var took, largestTook time.Duration
	each := func(frags []trace.Fragment) error {
		run := must(Assemble(normalizer, frags))
		began := time.Now()
		redacted := r.LearnLocally(run).Trace(run)
		elapsed := time.Since(began)
		before, after := allText(run), allText(redacted)
		if runs, bytes, took = runs+1, bytes+len(before), took+elapsed; len(before) > largest {
			largest, largestTook = len(before), elapsed
		}
		found := func(pattern *regexp.Regexp) (list []string) {
			for _, call := range run.ToolCalls {
				for _, m := range pattern.FindAllStringSubmatch(call.Arguments+call.Result, -1) {
					list = append(list, m[1])
				}
			}
			slices.Sort(list)
			return slices.Compact(list)
		}
		for _, value := range found(personalValue) {
			if values++; countWord(after, value)+countWord(after, strings.ToLower(value)+"_") > 0 {
				at := max(0, strings.Index(after, value))
				t.Errorf("%s: %q is left: %q", run.TraceID, value, after[max(0, at-40):min(len(after), at+40)])
			}
		}
		for _, value := range found(keptValue) {
			if ids++; countWord(after, value) != countWord(before, value) {
				t.Errorf("%s: %q was replaced", run.TraceID, value)
			}
		}
		if diff := gocmp.Diff(redacted, r.LearnLocally(redacted).Trace(redacted)); diff != "" {
			t.Errorf("%s: a second redaction changes it:\n%s", run.TraceID, diff)
		}
		return nil
	}
	var err error
	if *runsFile == "" {
		err = each(madeUpRun())
	} else {
		err = otlp.ReadFile(*runsFile, each, func(err error) { t.Error(err) })
	}
	if err != nil || values == 0 {
		t.Fatal(err, values)
	}
	t.Logf("%d runs, %d personal values, %d values that must stay; %s for the average run of %d bytes of text, %s for the largest of %d",
		runs, values, ids, took/time.Duration(runs), bytes/runs, largestTook, largest)
}

// reworded returns a copy of a run in which each word after a space and most Chinese characters are new.
func reworded(run *trace.Trace, random *rand.Rand) *trace.Trace {
	letters, run := random.Perm(26), run.Clone()
	run.EditText(func(_, text string) string {
		out, inWord := []byte(text), false
		for i, c := range out {
			if inWord = c == ' ' || inWord && 'a' <= c && c <= 'z'; inWord && c != ' ' {
				out[i] = 'a' + byte(letters[c-'a'])
			} else if c >= 0xE5 && c <= 0xE8 && i+2 < len(out) {
				out[i+2] ^= byte(letters[0] + letters[1])
			}
		}
		return string(out)
	})
	return run
}

// BenchmarkRedactingAnError redacts the error of a failed call with its trace, as the grouping of failures does.
func BenchmarkRedactingAnError(b *testing.B) {
	normalizer, random := must(normalize.New(normalize.Options{})), rand.New(rand.NewPCG(1, 1))
	failed := func(c trace.ToolCall) bool { return c.Error }
	var runs []*trace.Trace
	err := otlp.ReadFile(cmp.Or(*runsFile, "../testdata/captures/vercel-ai-7.1.21.json"), func(frags []trace.Fragment) error {
		if run := must(Assemble(normalizer, frags)); slices.ContainsFunc(run.ToolCalls, failed) {
			runs = append(runs, run)
		}
		return nil
	}, func(err error) { b.Error(err) })
	if err != nil || len(runs) == 0 {
		b.Fatal(err, len(runs))
	}
	for *runsFile == "" && len(runs) < 1000 {
		runs = append(runs, reworded(runs[0], random))
	}
	for _, way := range []string{"Learn", "Line"} {
		b.Run(way, func(b *testing.B) {
			var r *redact.Redactor
			for i := 0; b.Loop(); i = (i + 1) % len(runs) {
				if i == 0 { // a Redactor remembers the texts that it has seen
					r = must(redact.New(config.Privacy{}))
				}
				call := runs[i].ToolCalls[slices.IndexFunc(runs[i].ToolCalls, failed)]
				if line := cmp.Or(call.ErrorMessage, call.Result); way == "Learn" {
					must(r.Learn(b.Context(), runs[i], line)).Text(line)
				} else {
					must(r.Line(b.Context(), runs[i], line))
				}
			}
		})
	}
}
