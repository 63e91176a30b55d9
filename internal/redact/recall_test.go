package redact

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/internal/config"
)

var (
	labelled    = flag.String("labelled", "", "a JSON Lines file of texts with their personal data, for TestRecall")
	analyserURL = flag.String("analyser", "", "a Presidio analyser for TestRecall")
	showMisses  = flag.Bool("misses", false, "TestRecall lists what it missed and what it took wrongly")
)

type labelledText struct {
	Text string
	PII  []struct{ Kind, Value string }
}

// isHidden reports whether a value is out of sight: every word of a name, and the first line of anything else.
func isHidden(kind, value, redacted string) bool {
	redacted = placeholder.ReplaceAllString(redacted, "|")
	if kind != "name" {
		line, _, _ := strings.Cut(strings.TrimSpace(value), "\n")
		line, _, _ = strings.Cut(line, ",")
		return !strings.Contains(redacted, line)
	}
	left := map[string]bool{}
	for start, end := range words(redacted) {
		left[redacted[start:end]] = true
	}
	for start, end := range words(value) {
		if word := value[start:end]; len(word) > 1 && left[word] && !traitsOf(word).has(title|particle) {
			return false
		}
	}
	return !strings.Contains(redacted, value)
}

func TestRecall(t *testing.T) {
	path, least := *labelled, 0
	if path == "" {
		path, least = "testdata/labelled.jsonl", 100
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var privacy config.Privacy
	if *analyserURL != "" {
		privacy.Analyser = &config.Analyser{URL: *analyserURL}
	}
	r := newRedactor(t, privacy)
	total, hidden := map[string]int{}, map[string]int{}
	var replaced, wrong int
	for line := range strings.Lines(string(data)) {
		var l labelledText
		if err := json.Unmarshal([]byte(line), &l); err != nil {
			t.Fatal(err)
		}
		mask, err := r.Learn(t.Context(), nil, l.Text)
		if err != nil {
			t.Fatal(err)
		}
		redacted, values := mask.Text(l.Text), ""
		if again := r.Text("", redacted); again != redacted {
			t.Errorf("%q\nredacted again is %q", redacted, again)
		}
		for _, p := range l.PII {
			values += p.Value + "\n"
			if total[p.Kind]++; isHidden(p.Kind, p.Value, redacted) {
				hidden[p.Kind]++
			} else if *showMisses {
				fmt.Printf("missed %s %q in %.200q\n", p.Kind, p.Value, kindsOnly(redacted))
			}
		}
		scanned := mask.read("", l.Text)
		for _, m := range scanned.with(scanned.view.locate(mask.known.search(scanned.view.text))) {
			if !isAboutPeople(m.Kind) {
				continue
			}
			replaced++
			text := l.Text[m.Start:m.End]
			if !strings.Contains(values, text) && !slices.ContainsFunc(l.PII, func(p struct{ Kind, Value string }) bool { return strings.Contains(text, p.Value) }) {
				if wrong++; *showMisses {
					fmt.Printf("wrong %q in %.200q\n", text, l.Text)
				}
			}
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(total)) {
		percent := 100 * hidden[kind] / total[kind]
		if t.Logf("%s: %d of %d hidden, %d%%", kind, hidden[kind], total[kind], percent); percent < least {
			t.Fail()
		}
	}
	if t.Logf("%d of %d replaced names, addresses and birth dates were not labelled", wrong, replaced); least > 0 && wrong > 0 {
		t.Fail()
	}
}
