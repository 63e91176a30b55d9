package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/goccy/go-yaml"
	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/quality/trial"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/server/setup"
	"github.com/tracegrade/tracegrade/trace"
)

// maxTrialTraces is the default limit on labelled traces.
const maxTrialTraces = 2000

// trialRun is what try and tune share: a scorer from a local file, and the service that lends it traces.
type trialRun struct {
	client  *client.Client
	log     io.Writer
	ref     trial.Ref
	live    string // the live scorer's version, if there is one
	cache   *lentCache
	charges lentCharges
	set     *scorers.Set
	scorer  *scorers.Scorer
}

// openTrial loads the scorer from a file. The traces are the service's, so its privacy section applies.
func openTrial(cmd *cobra.Command, c *client.Client, path, name string) (*trialRun, error) {
	if path = findConfig(path); path == "" {
		return nil, errors.New("name the YAML file with --config")
	}
	local, err := setup.Load(path, setup.Options{})
	if err != nil {
		return nil, err
	}
	r := &trialRun{client: c, log: cmd.ErrOrStderr(), ref: trial.Ref{Scorer: name}, cache: &lentCache{client: c, known: map[string]string{}}}
	r.charges.client = c
	var setting trial.Setting
	if err := c.Call(cmd.Context(), "GET /trials/{scorer}", r.ref, &setting); err != nil {
		return nil, err
	}
	cfg := *local.Config.File
	cfg.Privacy = config.Privacy{}
	if err := yaml.UnmarshalWithOptions([]byte(setting.Privacy), &cfg.Privacy, yaml.Strict()); err != nil {
		return nil, fmt.Errorf("the service's privacy settings cannot be read; is it a newer tracegrade? %w", err)
	}
	if r.set, err = r.build(&cfg); err != nil {
		return nil, err
	}
	if r.scorer, err = r.set.Named(name); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r.live = setting.Version
	return r, nil
}

// checkCanRun fails if the scorer lacks something here, such as its model's key.
func (r *trialRun) checkCanRun() error {
	if off := r.scorer.Off(); off != "" {
		return fmt.Errorf("%s runs in this process, and cannot: %s", r.scorer.Name, off)
	}
	return nil
}

func (r *trialRun) build(cfg *config.Config) (*scorers.Set, error) {
	return scorers.Build(cfg, scorers.Deps{Judge: judge.Deps{Cache: r.cache, Model: model.Deps{Charges: &r.charges}}})
}

// labels returns the scorer's labels, the latest first.
func (r *trialRun) labels(ctx context.Context) ([]trial.Settled, error) {
	labels, _, err := readPages(0, func(p request.Paging, page *request.Page[trial.Settled]) error {
		return r.client.Call(ctx, "GET /trials/{scorer}/labels", trial.LabelsRequest{Ref: r.ref, Paging: p}, page)
	})
	return labels, err
}

// labelledIDs returns the traces of the latest labels.
func (r *trialRun) labelledIDs(labels []trial.Settled, limit int) (ids []string) {
	if len(labels) > limit {
		fmt.Fprintf(r.log, "These are the latest %d of %d labels; --limit takes more.\n", limit, len(labels))
	}
	for _, l := range labels[:min(limit, len(labels))] {
		ids = append(ids, l.TraceID)
	}
	return ids
}

// fetch returns an item for each trace, with its label and live verdict, and a quote for the verdicts that are lacking.
func (r *trialRun) fetch(ctx context.Context, ids []string, labels []trial.Settled) (items []*trial.Item, lacking judge.Quote, err error) {
	labelOf := map[string]*trial.Settled{}
	for i := range labels {
		labelOf[labels[i].TraceID] = &labels[i]
	}
	err = r.eachBatch(ctx, ids, false, func(batch trial.Batch) {
		lacking.Merge(batch.Quote)
		for _, t := range batch.Traces {
			item := &trial.Item{TraceID: t.TraceID, SessionID: t.SessionID, Label: labelOf[t.TraceID]}
			if score, ok := batch.Live[t.TraceID]; ok {
				item.Current = &score
			}
			items = append(items, item)
		}
	})
	if err != nil {
		return nil, lacking, err
	}
	if gone := len(ids) - len(items); gone > 0 {
		fmt.Fprintf(r.log, "Left out %s: not stored, or with no session for a scorer of sessions.\n", format.Plural(gone, "trace"))
	}
	return items, lacking, nil
}

// traces is the trial's trial.Source.
func (r *trialRun) traces(items []*trial.Item) trial.Traces {
	return func(ctx context.Context, visit func(*trace.Trace)) error {
		return r.eachBatch(ctx, idsOf(items), true, func(batch trial.Batch) {
			for _, t := range batch.Traces {
				visit(t)
			}
		})
	}
}

// eachBatch asks for as many traces at a time as the service gives.
func (r *trialRun) eachBatch(ctx context.Context, ids []string, bare bool, use func(trial.Batch)) error {
	req := trial.TracesRequest{Ref: r.ref, Sessions: r.scorer.Level == trace.LevelSession, Bare: bare}
	for len(ids) > 0 {
		var batch trial.Batch
		req.TraceIDs = strings.Join(ids[:min(len(ids), trial.MaxTraces)], ",")
		if err := r.client.Call(ctx, "GET /trials/{scorer}/traces", req, &batch); err != nil {
			return err
		}
		use(batch)
		ids = ids[batch.Taken:]
	}
	return nil
}

func idsOf(items []*trial.Item) (ids []string) {
	for _, item := range items {
		ids = append(ids, item.TraceID)
	}
	return ids
}

// addQuote adds what it would cost a scorer to score the items here.
func (r *trialRun) addQuote(ctx context.Context, quote *judge.Quote, s *scorers.Scorer, items []*trial.Item) error {
	more, err := trial.Quote(ctx, s, r.traces(items))
	quote.Merge(more)
	return err
}

// close gives the service the last charges and the verdicts that were paid for, even if the trial was interrupted.
func (r *trialRun) close(ctx context.Context) {
	r.charges.awaitSettled()
	for verdicts := range slices.Chunk(r.cache.takeNew(), trial.MaxVerdicts) {
		if err := r.client.Call(context.WithoutCancel(ctx), "POST /verdicts", trial.CacheRequest{Verdicts: verdicts}, nil); err != nil {
			fmt.Fprintf(r.log, "The verdicts were not cached, so another trial will pay for them again: %s\n", printable(err.Error()))
			return
		}
	}
}

// quoteText is a quote in words, such as "about $0.31 for 120 calls".
func quoteText(q judge.Quote) string {
	calls := format.Plural(q.Calls, "call")
	switch {
	case q.Calls == 0:
		return "no paid calls"
	case q.CostUSD == nil:
		return calls + "; the model has no price"
	case format.USD(*q.CostUSD) == format.USD(*q.UncachedCostUSD):
		return fmt.Sprintf("about %s for %s", format.USD(*q.CostUSD), calls)
	}
	return fmt.Sprintf("about %s for %s (%s if the provider caches nothing)", format.USD(*q.CostUSD), calls, format.USD(*q.UncachedCostUSD))
}

// confirm asks before any paid call.
func confirm(cmd *cobra.Command, q judge.Quote, yes bool) error {
	if q.Calls > 0 && !yes && !agreed(cmd) {
		return errors.New("nothing was spent: answer y, or add --yes")
	}
	return nil
}

// lentCache is the service's cache of verdicts, as a judge in this process sees it.
type lentCache struct {
	client *client.Client

	mu    sync.Mutex
	known map[string]string // empty where the service has none
	added []trial.Cached
}

func (c *lentCache) Get(ctx context.Context, key string) ([]byte, bool) {
	c.mu.Lock()
	verdict, known := c.known[key]
	c.mu.Unlock()
	if !known {
		var cached trial.Cached
		_ = c.client.Call(ctx, "GET /verdicts/{key}", trial.CacheKey{Key: key}, &cached) // a failure is a miss
		c.mu.Lock()
		verdict = cmp.Or(c.known[key], cached.Verdict)
		c.known[key] = verdict
		c.mu.Unlock()
	}
	return []byte(verdict), verdict != ""
}

func (c *lentCache) Put(key, traceID string, verdict []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known[key] = string(verdict)
	c.added = append(c.added, trial.Cached{CacheKey: trial.CacheKey{Key: key}, TraceID: traceID, Verdict: string(verdict)})
}

func (c *lentCache) takeNew() []trial.Cached {
	c.mu.Lock()
	defer c.mu.Unlock()
	added := c.added
	c.added = nil
	return added
}
