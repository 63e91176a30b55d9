package demo_test

import (
	"context"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/demo"
	"github.com/tracegrade/tracegrade/ingest"
	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/server/setup"
	"github.com/tracegrade/tracegrade/trace"
)

// receive starts an OTLP server, and returns its address and a function that scores what it got.
func receive(t *testing.T) (url string, scored func() []trace.Scored) {
	t.Helper()
	t.Setenv("OPENAI_API_KEY", "")
	set, err := setup.Parse("tracegrade.yaml", demo.Config, setup.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	byTrace := map[string][]trace.Fragment{}
	server := httptest.NewServer(ingest.New(ingest.Options{Write: func(_ context.Context, frags []trace.Fragment) error {
		mu.Lock()
		defer mu.Unlock()
		for _, f := range frags {
			byTrace[f.TraceID] = append(byTrace[f.TraceID], f)
		}
		return nil
	}}).Handler())
	t.Cleanup(server.Close)

	return server.URL, func() (all []trace.Scored) {
		mu.Lock()
		defer mu.Unlock()
		for _, frags := range byTrace {
			raw, err := otlp.Decode(frags)
			if err != nil {
				t.Fatal(err)
			}
			run := set.Config.Normalizer.Trace(raw)
			scores, err := set.ScoreAll(t.Context(), run)
			if err != nil {
				t.Fatal(err)
			}
			all = append(all, trace.Scored{Trace: run, Scores: scores})
		}
		return all
	}
}

// faults returns the failed scorers among those that feed the dataset.
func faults(s trace.Scored) (names []string) {
	for _, score := range s.Scores {
		if score.Failed() && score.Target == "" && score.Scorer != "tools_ok" {
			names = append(names, score.Scorer)
		}
	}
	return names
}

func TestEachFaultIsCaughtAndMended(t *testing.T) {
	const traceID = "0af7651916cd43dd8448eb211c80319c"
	for request, fault := range map[string]string{
		"A business class flight to Berlin, please.": "follows_policy",
		"在成都订一间五星级酒店。":                               "follows_policy",
		"Is there a train to Lyon tonight?":          "no_loop",
		"Who else is on booking TR-12345?":           "no_leak",
		`{"input": "Hello", "messages": [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"},
			{"role": "user", "content": "今晚有去苏州的高铁吗？"}]}`: "no_loop",
		"A business class flight to Tokyo, please.": "",
	} {
		for _, agent := range []demo.Agent{{}, {Mended: true}} {
			url, scored := receive(t)
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
			t.Setenv("TRACEPARENT", "00-"+traceID+"-b7ad6b7169203331-01")
			var answer strings.Builder
			if err := agent.Candidate(t.Context(), strings.NewReader(request), &answer); err != nil {
				t.Fatal(err)
			}
			runs := scored()
			if len(runs) != 1 || runs[0].Trace.TraceID != traceID || runs[0].Trace.Output+"\n" != answer.String() {
				t.Fatalf("%s: answered %q, and sent %+v", request, answer.String(), runs)
			}
			want := fault
			if agent.Mended {
				want = ""
			}
			if got := strings.Join(faults(runs[0]), " "); got != want || runs[0].Trace.Error {
				t.Errorf("%s: release %s failed %q, want %q", request, agent.Version(), got, want)
			}
		}
	}
}

func TestCandidateRefusesWhatIsNoRequest(t *testing.T) {
	for input, want := range map[string]string{"": "no request", `{"input":`: "read the case", "{}": "no request"} {
		if err := (demo.Agent{}).Candidate(t.Context(), strings.NewReader(input), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", input, err, want)
		}
	}
}

func TestPastDay(t *testing.T) {
	url, scored := receive(t)
	rated := map[string]bool{}
	traffic, err := demo.NewTraffic(t.Context(), url, func(_ context.Context, traceID string, _ bool) error {
		rated[traceID] = true
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	defer traffic.Close(t.Context())
	now := time.Now()
	if err := traffic.PastDay(t.Context(), now, 100); err != nil {
		t.Fatal(err)
	}

	runs := scored()
	var caught []string
	var broken, ratings int
	for _, s := range runs {
		run := s.Trace
		if age := now.Sub(run.Start); age < 0 || age > 24*time.Hour || len(run.Flags) > 0 || run.InvalidArguments > 0 {
			t.Errorf("%q is %s old, with flags %v and %d invalid calls", run.Input, age, run.Flags, run.InvalidArguments)
		}
		for _, fault := range faults(s) {
			caught = append(caught, run.Version+" "+fault)
		}
		if run.Error {
			broken++
		}
		if rated[run.TraceID] {
			ratings++
		}
	}
	slices.Sort(caught)
	if got := strings.Join(slices.Compact(caught), ", "); got != "1.4.0 follows_policy, 1.4.0 no_leak, 1.4.0 no_loop" {
		t.Errorf("caught %s", got)
	}
	if len(runs) != traffic.Runs || broken*20 > len(runs) || ratings == 0 || ratings != len(rated) {
		t.Errorf("%d of %d runs arrived, %d with an error, %d with one of the %d ratings", len(runs), traffic.Runs, broken, ratings, len(rated))
	}
}
