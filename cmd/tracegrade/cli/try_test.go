package cli_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/cli"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/server"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

const trialRuns = 120

var runNumber = regexp.MustCompile(`run number (\d+)`)

// onTrial is a service whose runs truly pass if their number is even. Its judge is wrong about a third
// of them, and has scored the first half.
type onTrial struct {
	reported
	provider *judgetest.Provider
	proposal atomic.Pointer[judgetest.Request] // the last request for one
	live     string                            // the config's path
}

// judgeByRubric is wrong where the rubric's word says, and proposes the rubric that is never wrong.
func (o *onTrial) judgeByRubric(req judgetest.Request) judgetest.Reply {
	if strings.Contains(req.Body, "ACCT-") {
		o.Error("an account number reached the model")
	}
	if strings.Contains(req.System, "improve the rubric") {
		o.proposal.Store(&req)
		return judgetest.Reply{Content: `{"analysis":"Odd runs fail.","rubric":"Be exact.","shots":[{"record":"user: 7","reasoning":"Odd.","choice":"no"}]}`}
	}
	n, _ := strconv.Atoi(runNumber.FindStringSubmatch(req.User)[1])
	wrong := strings.Contains(req.System, "Be sloppy") && n%3 == 0 || strings.Contains(req.System, "Be different") && n%3 == 1
	if (n%2 == 0) != wrong {
		return judgetest.Verdict("yes", "Fine.")
	}
	return judgetest.Verdict("no", "Not fine.")
}

func (o *onTrial) config(rubric string) string {
	return fmt.Sprintf("models:\n  default: {model: gpt-4o-mini, base_url: %q}\nscorers:\n  - name: good\n    judge:\n      rubric: %s\n    sample: {rate: 0.5}\n", o.provider.URL, rubric)
}

func (o *onTrial) draft(rubric string) string {
	path := filepath.Join(o.TempDir(), "draft.yaml")
	if err := os.WriteFile(path, []byte(o.config(rubric)), 0o600); err != nil {
		o.Fatal(err)
	}
	return path
}

// replaceIn edits a file, and returns its path.
func replaceIn(t *testing.T, path, old, with string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, []byte(strings.Replace(string(text), old, with, 1)), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

const livePrivacy = "privacy: {patterns: {ACCOUNT: 'ACCT-\\d+'}}\n"

func newOnTrial(t *testing.T, changes ...func(*server.Settings)) *onTrial {
	o := &onTrial{}
	o.provider = judgetest.New(t, o.judgeByRubric)
	settings := servertest.Settings(t, o.config("Be sloppy.")+livePrivacy)
	for _, change := range changes {
		change(&settings)
	}
	o.reported, o.live = reported{t, servertest.Start(t, settings)}, settings.Config
	var runs []trace.Scored
	for n := range trialRuns {
		run := trace.Scored{Trace: &trace.Trace{TraceID: storetest.SeedID(n), Start: time.Now(), Input: fmt.Sprint("ACCT-12 run number ", n), Output: "Done."}}
		if n < trialRuns/2 {
			run.Scores = []trace.Score{{
				Scorer: "good", Version: o.Backend.Scorers().Get("good").Version, Status: trace.OK, Probability: 0.5,
				Value: new(0.0), Passed: new((n%2 == 0) != (n%3 == 0)), Reason: "Stored.",
			}}
		}
		runs = append(runs, run)
	}
	storetest.Put(t, o.Store, runs...)
	return o
}

func (o *onTrial) label(passes func(n int) bool) {
	var labels []store.Label
	for n := range trialRuns {
		labels = append(labels, store.Label{TraceID: storetest.SeedID(n), Scorer: "good", Passed: passes(n), Comment: fmt.Sprint("ACCT-12 remark ", n)})
	}
	if err := o.Store.WriteLabels(o.Context(), labels); err != nil {
		o.Fatal(err)
	}
}

func even(n int) bool { return n%2 == 0 }

func (o *onTrial) wantCalls(n int) {
	o.Helper()
	if o.provider.Calls() != n {
		o.Errorf("%d calls so far, want %d", o.provider.Calls(), n)
	}
}

func TestTry(t *testing.T) {
	t.Parallel()
	o := newOnTrial(t)
	exact, version := o.draft("Be exact."), o.Backend.Scorers().Get("good").Version
	o.expect("try good --config "+exact, "n\n", 2, `60 traces: about \$0\.\d+ for 60 calls`, "nothing was spent")
	keyless := replaceIn(t, o.draft("Be exact."), "model: gpt", "api_key_env: NO_SUCH_KEY, model: gpt")
	o.expect("try good --dry-run --config "+keyless, "", 0, `about \$0\.\d+ for 60 calls`)
	o.expect("try good --yes --config "+keyless, "", 2, "NO_SUCH_KEY is not set")
	o.expect("try good --config "+o.live, "", 0, "Both rows are the live version")
	o.wantCalls(0)
	o.expect("try good --config "+exact, "y\n", 0, `differs \w+\n  current +\w+ 0: Stored\.\n  draft `, "differ on 20 of 60 traces")

	o.label(even)
	o.expect("try good --yes --config "+exact, "", 0, "for 120 calls", `current +`+version+` +120 +60 +66\.7%`, `draft +\w+ +120 +60 +100\.0%`,
		`fixed \w+\n  label +(pass|fail) ACCT-12 remark`, "fixed 40 and broke 0: it is better")
	o.wantCalls(180)
	o.expect("try good --json --config "+exact, "", 0, "no paid calls", `"fixed":40,"broken":0,"differ":40,"verdict":"better"`)
	o.expect("try good --failed --limit 5 --config "+exact, "", 0, "5 traces: no paid calls")
	o.wantCalls(180)
	o.expect("try good --yes --config "+o.draft("Be different."), "", 0, "fixed 40 and broke 40: unclear")
	o.expect("try god --config "+exact, "", 2, `did you mean "good"`)
	if stored := storetest.SQL(t, o.Store, `SELECT version, count() FROM trace_scores GROUP BY version`); fmt.Sprint(stored) != "["+version+" 60]" {
		t.Errorf("after the trials the scores are %v", stored)
	}

	// Once the draft is live and the traces have expired, the old version can still be read and measured.
	if err := os.WriteFile(o.live, []byte(o.config("Be exact.")+livePrivacy), 0o600); err != nil {
		t.Fatal(err)
	}
	servertest.Eventually(t, "both versions are listed", func() bool { return strings.Count(o.expect("versions good", "", 0), "gpt-4o-mini") == 2 })
	if err := o.Store.Expire(t.Context(), time.Now().Add(time.Hour)); err != nil {
		t.Fatal(err)
	}
	o.expect("versions good "+version[:6], "", 0, "model +gpt-4o-mini", "input +transcript: transcript", "Be sloppy")
	o.expect("calibrate good --version "+version, "", 0, "a verdict for 60 of its 120", `agreement +66\.7%`)
	o.expect("calibrate good --version zz", "", 2, "does not name one of", version)
	o.expect("try good --yes --config "+o.draft("Be sloppy."), "", 0, "fixed 0 and broke 40: it is worse")
}

func TestScoreReadsWhatTracesShowPrints(t *testing.T) {
	t.Parallel()
	o := newOnTrial(t)
	shown := o.expect("traces show --json "+storetest.SeedID(1), "", 0) + o.expect("traces show --json "+storetest.SeedID(2), "", 0)
	for _, input := range []string{shown, "\ufeff[" + strings.Replace(shown, "\n", ",\r\n", 1) + "]"} {
		var out strings.Builder
		status := cli.Run(t.Context(), []string{"score", "--config", o.live, "-"}, strings.NewReader(input), &out, t.Output())
		if got := regexp.MustCompile(`"passed":\w+`).FindAllString(out.String(), -1); status != 0 || fmt.Sprint(got) != `["passed":false "passed":true]` {
			t.Errorf("exit status %d with %v", status, got)
		}
	}
}

func TestTune(t *testing.T) {
	t.Parallel()
	o := newOnTrial(t)
	o.expect("tune good --config "+o.live, "", 2, "tuning needs 20 or more")

	rng := rand.New(rand.NewPCG(6, 6))
	o.label(func(int) bool { return rng.IntN(2) == 0 })
	if out := o.expect("tune good --yes --config "+o.live, "", 0, "Nothing is proposed"); strings.Contains(out, "Be exact") {
		t.Errorf("on random labels it printed\n%s", out)
	}

	o.label(even)
	out := o.expect("tune good --yes --json --config "+o.live, "", 0)
	var result struct {
		Diff    string
		HeldOut struct {
			Traces, Fixed, Broken int
			Changes               []struct{ Label struct{ Comment string } }
		} `json:"held_out"`
	}
	if err := json.Unmarshal([]byte(out[max(0, strings.Index(out, "{")):]), &result); err != nil {
		t.Fatal(err)
	}
	before := o.config("Be sloppy.") + livePrivacy
	after := strings.Replace(before, "Be sloppy.\n", `|
        Be exact.
      shots:
        - inputs:
            record: "user: 7"
          reasoning: Odd.
          choice: "no"
`, 1)
	if held := result.HeldOut; held.Fixed < 15 || held.Broken != 0 || held.Traces < trialRuns/2 || result.Diff != udiff.Unified(o.live, o.live, before, after) {
		t.Errorf("got %+v", result)
	}
	prompt := o.proposal.Load().User
	if strings.Count(prompt, " remark ") != 16 {
		t.Errorf("the model was shown\n%s", prompt)
	}
	for _, change := range result.HeldOut.Changes {
		if strings.Contains(prompt, "run number "+strings.Fields(change.Label.Comment)[2]+"\n") {
			t.Errorf("the model was shown the held-out %q", change.Label.Comment)
		}
	}
}
