package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/ingest/offline"
	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/internal/suggest"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/server/setup"
	"github.com/tracegrade/tracegrade/trace"
)

func scoreCommands() []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "score FILE...",
		Short: "Score files of traces with no server, and print a JSON line for each trace",
		Long: "Score the traces in any files that `import` reads, or that `traces show --json` prints (- is standard input).\n" +
			"Spans and log records are joined across files. There is no sampling: every judge reads every\n" +
			"eligible trace, so see the cost first with --dry-run. With no config, a few free rules apply.",
		Args: cobra.MinimumNArgs(1),
	}
	path := configFlag(cmd)
	only := cmd.Flags().StringSlice("scorer", nil, "run only these scorers")
	limit := cmd.Flags().Uint("limit", 0, "stop after this many traces")
	dryRun := cmd.Flags().Bool("dry-run", false, "call no judge or webhook; print each judge's exact prompt and estimated cost")
	cmd.Flags().Bool("json", true, "print JSON, as score always does")
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		set, err := setup.Load(findConfig(*path), setup.Options{})
		if err != nil {
			return err
		}
		run := &scoreRun{dryRun: *dryRun, log: cmd.ErrOrStderr(), tallies: map[string]*tally{}}
		if run.scorers, err = chooseScorers(set, *only); err != nil {
			return err
		}
		batch := offline.NewBatch(set.Config.Normalizer)
		problems := run.read(cmd, batch, files)
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		if err := run.score(cmd.Context(), batch, int(*limit), cmd.OutOrStdout()); err != nil {
			return err
		}
		if n := batch.SetAside(); n > 0 {
			fmt.Fprintln(run.log, setAsideNote(uint64(n)))
		}
		run.summarize()
		switch {
		case run.postponed != "":
			return errors.New("a judge could not be asked: " + run.postponed)
		case problems > 0:
			return errors.New("some of the input could not be read; see above")
		case run.traces == 0 && batch.SetAside() > 0:
			return errors.New("the files hold no AI run; if they use attributes of your own, name those in traces.fields")
		case run.traces == 0:
			return errors.New("the files hold no spans")
		}
		return nil
	}
	return []*cobra.Command{cmd}
}

func chooseScorers(set *scorers.Set, names []string) ([]*scorers.Scorer, error) {
	var known []string
	var chosen []*scorers.Scorer
	for _, s := range set.All() {
		if known = append(known, s.Name); len(names) == 0 || slices.Contains(names, s.Name) {
			chosen = append(chosen, s)
		}
	}
	for _, name := range names {
		if set.Get(name) == nil {
			return nil, fmt.Errorf("there is no scorer %q%s", name, suggest.Hint(name, known))
		}
	}
	return chosen, nil
}

// scoreLine is what `score` prints for a trace. A scorer that it is not eligible for is left out.
type scoreLine struct {
	Trace   *trace.Trace  `json:"trace"`
	Scores  []trace.Score `json:"scores"`
	Prompts []prompt      `json:"prompts,omitempty"`
}

type prompt struct {
	Scorer string `json:"scorer"`
	Target string `json:"target,omitempty"`
	judge.Preview
}

// scoredTrace is a line with its encoding, and why a judge put its call off, if one did.
type scoredTrace struct {
	scoreLine
	json      []byte
	postponed string
}

type tally struct {
	passed, failed, skipped, errors int
	quote                           judge.Quote
	usd                             *float64
}

type scoreRun struct {
	scorers []*scorers.Scorer
	dryRun  bool
	log     io.Writer

	traces    int
	tallies   map[string]*tally
	postponed string
}

// read returns the number of problems, each of which it has reported.
func (r *scoreRun) read(cmd *cobra.Command, batch *offline.Batch, paths []string) (problems int) {
	report := func(err error) {
		fmt.Fprintln(r.log, printable(err.Error()))
		if !errors.Is(err, otlp.ErrUntraced) {
			problems++
		}
	}
	add := func(frags []trace.Fragment) error {
		batch.Add(frags)
		return cmd.Context().Err()
	}
	files := otlp.Files{Each: add, Problem: report}
	read := func(name string, in io.Reader) error {
		buffered := bufio.NewReader(in)
		if offline.IsShown(buffered) {
			return batch.ReadShown(name, buffered)
		}
		return files.Read(name, buffered)
	}
	for _, path := range paths {
		if err := withInput(cmd, path, read); err != nil {
			report(err)
		}
	}
	if err := files.Finish(); err != nil {
		report(err)
	}
	return problems
}

func (r *scoreRun) score(ctx context.Context, batch *offline.Batch, limit int, out io.Writer) error {
	workers, sessions := 2*runtime.GOMAXPROCS(0), false
	for _, s := range r.scorers {
		r.tallies[s.Name] = &tally{}
		sessions = sessions || s.Level == trace.LevelSession
		if off := s.Off(); off != "" && !r.dryRun {
			fmt.Fprintf(r.log, "%s is off: %s\n", s.Name, off)
		} else if s.Config.Rule == nil && !r.dryRun {
			workers = max(workers, 2*s.Concurrency())
			fmt.Fprintf(r.log, "%s (%s) is asked about every eligible trace, of %d\n", s.Name, s.Kind(), min(batch.Len(), cmp.Or(limit, batch.Len())))
		}
	}
	if n := batch.WithoutSpans(); n > 0 {
		fmt.Fprintf(r.log, "left out the log records of %d traces whose spans are in none of the files\n", n)
	}
	return offline.Each(ctx, batch, offline.Options{Workers: workers, Limit: limit, Sessions: sessions}, r.scoreTrace, func(s scoredTrace) error {
		r.count(s)
		_, err := out.Write(s.json)
		return err
	})
}

func (r *scoreRun) scoreTrace(ctx context.Context, t, session *trace.Trace) (result scoredTrace, err error) {
	result.Trace = t
	for _, s := range r.scorers {
		target := t
		if s.Level == trace.LevelSession {
			target = session
		}
		if target == nil {
			continue
		}
		if r.dryRun && s.Config.Rule == nil {
			if s.Applies(expr.Vars{Trace: target}) && s.Judge != nil {
				result.Prompts = append(result.Prompts, prompts(ctx, s, target)...)
			}
			continue
		}
		scores, err := s.ScoreIfEligible(ctx, target)
		if p, ok := errors.AsType[*model.Postponed](err); ok {
			result.postponed = p.Reason
			scores = []trace.Score{{Scorer: s.Name, Version: s.Version, Level: s.Level, Status: trace.Errored, Reason: p.Reason}}
		} else if err != nil {
			return result, err
		}
		if scores[0].Status.IsResult() {
			result.Scores = append(result.Scores, scores...)
		}
	}
	result.json, err = json.Marshal(result.scoreLine, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	result.json = append(result.json, '\n')
	return result, err
}

func prompts(ctx context.Context, s *scorers.Scorer, t *trace.Trace) (all []prompt) {
	for _, v := range s.Targets(t) {
		p := prompt{Scorer: s.Name, Preview: s.Judge.Preview(ctx, v)}
		if v.Span != nil {
			p.Target = v.Span.SpanID
		}
		all = append(all, p)
	}
	return all
}

func (t *tally) spend(usd *float64) {
	if usd != nil {
		t.usd = new(*cmp.Or(t.usd, new(0.0)) + *usd)
	}
}

func (r *scoreRun) count(s scoredTrace) {
	r.traces++
	r.postponed = cmp.Or(r.postponed, s.postponed)
	for _, score := range s.Scores {
		if score.Target != "" {
			continue
		}
		t := r.tallies[score.Scorer]
		switch {
		case score.Status == trace.Skipped:
			t.skipped++
		case score.Status == trace.Errored:
			t.errors++
		case score.Failed():
			t.failed++
		default:
			t.passed++
		}
		if score.Judge != nil {
			t.spend(score.Judge.CostUSD)
		}
	}
	for _, p := range s.Prompts {
		if t := r.tallies[p.Scorer]; p.Skipped != "" {
			t.skipped++
		} else {
			t.quote.Add(p.Preview)
		}
	}
}

func (r *scoreRun) summarize() {
	if r.traces == 0 || len(r.scorers) == 0 {
		return
	}
	table := newTable(r.log, "scorer", "traces", "passed", "failed", "skipped", "errors", "cost")
	for _, s := range r.scorers {
		t, cost := r.tallies[s.Name], ""
		switch {
		case t.quote.Calls > 0:
			cost = quoteText(t.quote)
		case t.usd != nil:
			cost = format.USD(*t.usd)
		}
		table.AppendRow([]any{s.Name, r.traces, t.passed, t.failed, t.skipped, t.errors, cost})
	}
	table.Render()
}
