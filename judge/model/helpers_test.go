package model

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/trace/price"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var compliant = judgetest.Verdict("compliant", "Economy was booked.")

func mustModel(t testing.TB, cfg config.Model) *Model {
	t.Helper()
	m, err := New("default", cfg, price.Default(), Deps{})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// rig is a model and the fake provider behind it.
type rig struct {
	*judgetest.Recorder
	model *Model
}

func newRig(t testing.TB, answer func(judgetest.Request) judgetest.Reply, edits ...func(*config.Model)) *rig {
	t.Helper()
	r := &rig{Recorder: judgetest.NewRecorder(t, answer)}
	cfg := r.Model()
	for _, edit := range edits {
		edit(&cfg)
	}
	r.model = mustModel(t, cfg)
	return r
}

type result struct {
	Receipt
	choice string
	err    error
}

// ask puts the nth of many different prompts, each of about 300 tokens.
func (r *rig) ask(t testing.TB, n int) result {
	return r.put(t, Prompt{
		Name: "verdict", System: strings.Repeat("Is the booking within the policy? ", 45),
		User: fmt.Sprint("Book trip ", n), Schema: []byte(`{"type":"object"}`),
	})
}

func (r *rig) put(t testing.TB, p Prompt) (res result) {
	res.Receipt, res.err = r.model.Ask(t.Context(), p, func(objects []string) error {
		res.choice = gjson.Get(objects[0], "choice").Str
		return nil
	})
	return res
}

// askMany puts n different prompts at once.
func (r *rig) askMany(t testing.TB, from, n int) []result {
	results := make([]result, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { results[i] = r.ask(t, from+i) })
	}
	wg.Wait()
	return results
}

func (r *rig) outputs() string {
	var modes []string
	for _, req := range r.Sent() {
		modes = append(modes, req.Output)
	}
	return strings.Join(modes, " ")
}

func wantAnswer(t testing.TB, res result) {
	t.Helper()
	if res.err != nil || res.choice != "compliant" {
		t.Fatalf("got %q, %v; want the answer", res.choice, res.err)
	}
}

func wantFailure(t testing.TB, res result, reason string) {
	t.Helper()
	if _, ok := errors.AsType[*Failure](res.err); !ok || !strings.Contains(res.err.Error(), reason) {
		t.Errorf("got %q, %v; want a failure with %q", res.choice, res.err, reason)
	}
}

func wantOverBudget(t testing.TB, res result, reason string) {
	t.Helper()
	if !errors.Is(res.err, ErrOverBudget) || !strings.Contains(res.err.Error(), reason) {
		t.Errorf("got %q, %v; want it over the budget, with %q", res.choice, res.err, reason)
	}
}

func wantCalls(t testing.TB, r *rig, want int) {
	t.Helper()
	if r.Calls() != want {
		t.Errorf("%d calls, want %d", r.Calls(), want)
	}
}

func throttle(header, value string) judgetest.Reply {
	r := judgetest.Failure(http.StatusTooManyRequests, "rate_limit_exceeded", "Slow down.")
	r.Header = map[string]string{header: value}
	return r
}

func oneAttempt(m *config.Model) { m.Attempts = 1 }
