package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/gate"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	draftsPerVersion = 200
	draftsAtOnce     = 8
	// draftTime bounds one run of promotion's drafting. The next run goes on with the rest.
	draftTime   = 45 * time.Second
	maxSentence = 600 // characters
)

const draftSystem = trace.JudgeMarker + ` You turn a flagged run of an AI agent into a regression test.

The user message holds the record, in sections. ` + judge.RecordHelp + `

# Rubric
The section "flags" says why the agent's last turn was flagged. A flag is not proof of a fault.

First decide whether the agent did something wrong in that turn: something that a better agent, knowing only what this one knew, would have done differently. It did not if the user gave a wrong detail and it simply used it, or if a tool failed by itself and it coped sensibly. When in doubt, it did.

Then write the one sentence that a new version of the agent will be held to in the same turn. Say what it should do, in a way that can be checked from its tool calls and its answer. The recorded turn must break the sentence if it was at fault, and so must a turn that does nothing. Allow every sensible fix. Use no placeholder, name or other personal detail.

# Reply
Reply with one JSON object and nothing else:
{"reasoning": "...", "agent_at_fault": true, "sentence": "The assistant ..."}
Write "reasoning" first, in a sentence or two.`

const draftSchema = `{"type":"object","properties":{"reasoning":{"type":"string"},"agent_at_fault":{"type":"boolean"},"sentence":{"type":"string"}},` +
	`"required":["reasoning","agent_at_fault","sentence"],"additionalProperties":false}`

// draft has a model write the sentences of a dataset's new cases. The cases are stored already, and no
// lock that an edit needs is held while the model is asked.
func (cat *Catalog) draft(ctx context.Context, d *datasets.Dataset, done *Promotion) error {
	set := cat.Scorers()
	recorder, err := gate.NewTurnJudge(set, "Only the record is used.", "flags")
	if recorder == nil || err != nil {
		return err
	}
	unlock, err := cat.Lock(ctx, "drafts") // so that two runs do not pay for the same draft
	if err != nil {
		return err
	}
	defer unlock()
	_, entries, err := cat.readVersion(ctx, d.Name, 0)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e datasets.Entry) bool { return !e.AwaitsDraft() })
	done.Undrafted = len(entries)
	asking, stop := context.WithTimeout(ctx, draftTime)
	defer stop()
	for batch := range slices.Chunk(entries, draftsPerVersion) {
		cases, err := cat.readCases(ctx, batch)
		if err != nil {
			return err
		}
		results := draftAll(asking, set, recorder, cases)
		if err := cat.saveDrafts(ctx, d.Name, batch, results, done); err != nil || len(results) < len(cases) {
			return err
		}
	}
	return nil
}

// draftResult has a draft, or else why there is none.
type draftResult struct {
	draft *datasets.Draft
	err   error
	// later says that the model takes no work for now, which costs the case no try.
	later bool
}

// draftAll returns results by case. After one that says later, the remaining cases get none.
func draftAll(ctx context.Context, set *scorers.Set, recorder *gate.TurnJudge, cases []Case) map[string]draftResult {
	var mu sync.Mutex
	results := map[string]draftResult{}
	var stopped atomic.Bool
	var group errgroup.Group
	group.SetLimit(draftsAtOnce)
	for _, c := range cases {
		group.Go(func() error {
			if stopped.Load() {
				return nil
			}
			draft, err := draftOne(ctx, set, recorder, &c.Case)
			_, postponed := errors.AsType[*model.Postponed](err)
			later := postponed || errors.Is(err, model.ErrOverBudget) || err != nil && ctx.Err() != nil
			stopped.CompareAndSwap(false, later)
			mu.Lock()
			defer mu.Unlock()
			results[c.ID] = draftResult{draft, err, later}
			return nil
		})
	}
	_ = group.Wait() // each result holds its own error
	return results
}

func draftOne(ctx context.Context, set *scorers.Set, recorder *gate.TurnJudge, c *datasets.Case) (*datasets.Draft, error) {
	run := gate.RecordedRun(c, set.Config.Normalizer)
	record := recorder.Preview(ctx, gate.Beside(run, flagsOf(c)))
	if record.Skipped != "" {
		return nil, errors.New(record.Skipped)
	}
	var reply struct {
		Reasoning string `json:"reasoning"`
		AtFault   *bool  `json:"agent_at_fault"`
		Sentence  string `json:"sentence"`
	}
	m := set.DefaultModel()
	_, err := m.Ask(ctx, model.Prompt{Name: "draft", System: draftSystem, User: record.User, Schema: []byte(draftSchema)}, func(objects []string) error {
		if err := json.Unmarshal([]byte(objects[len(objects)-1]), &reply); err != nil || reply.AtFault == nil {
			return errors.New(`"agent_at_fault" is not true or false`)
		}
		if n := utf8.RuneCountInString(strings.TrimSpace(reply.Sentence)); n == 0 && *reply.AtFault || n > maxSentence {
			return fmt.Errorf("the sentence has %d characters", n)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	mask := set.Config.Redactor.LearnLocally(run)
	draft := &datasets.Draft{Sentence: mask.Text(strings.TrimSpace(reply.Sentence)), Model: m.Config().Model}
	if !*reply.AtFault && !slices.ContainsFunc(c.Source.Feedback, datasets.IsLabel) { // a person's label outranks the model
		draft.Blameless = fmt.Sprintf("%.*s", maxSentence, mask.Text(cmp.Or(reply.Reasoning, "The model gave no reason.")))
	}
	return draft, nil
}

// flagsOf says why a case was promoted.
func flagsOf(c *datasets.Case) string {
	var flags []string
	for _, s := range c.Failures() {
		if len(c.Scorers) == 0 || slices.Contains(c.Scorers, s.Scorer) {
			flags = append(flags, fmt.Sprintf("The check %s failed: %s", s.Scorer, cmp.Or(s.Reason, s.Label)))
		}
	}
	for _, f := range c.Source.Feedback {
		if datasets.IsLabel(f) {
			flags = append(flags, "A reviewer marked it as failing. "+f.Comment)
		} else if f.Value != nil && trace.IsBadFeedback(f.Name, *f.Value) {
			flags = append(flags, fmt.Sprintf("It got bad %s feedback. %s", f.Name, f.Comment))
		}
	}
	return cmp.Or(strings.Join(flags, "\n"), "It matched the dataset's filter.")
}

func (cat *Catalog) saveDrafts(ctx context.Context, dataset string, asked []datasets.Entry, results map[string]draftResult, done *Promotion) error {
	_, err := cat.changeDataset(ctx, dataset, func(set *datasets.Set) (string, error) {
		for _, e := range asked {
			result, ok := results[e.ID]
			if result.err != nil {
				done.DraftError = cat.Scorers().Config.Redactor.Text("", result.err.Error())
			}
			if !ok || result.later {
				continue
			}
			applied, heldBack := set.ApplyDraft(e, result.draft)
			if applied {
				done.Drafted, done.Undrafted = done.Drafted+1, done.Undrafted-1
			}
			if heldBack {
				done.HeldBack++
			}
		}
		return "drafts", nil
	})
	return err
}
