package storetest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/tracegrade/tracegrade/store"
)

// SeedScorer is a scorer whose results Seed makes up.
type SeedScorer struct {
	Name    string
	Version string
	Rate    float64 // the share of traces that it scored; 1 for a rule
}

// SeedID is the id of the nth seeded trace, from 0.
func SeedID(n int) string { return fmt.Sprintf("%016x%016x", uint64(n+1)*0x9e3779b97f4a7c15, n) }

// seedRows makes up the same traces for each table. They come 50 to an insert, evenly over the span.
const seedRows = `(
	SELECT number AS n, cityHash64(n) AS h,
		concat(leftPad(lower(hex((n + 1) * 0x9e3779b97f4a7c15)), 16, '0'), leftPad(lower(hex(n)), 16, '0')) AS id,
		fromUnixTimestamp64Micro(toInt64({first:Int64} + intDiv(n, 50) * 50 * {step:Int64}), 'UTC') AS at,
		concat('session-', toString(intDiv(n, 4))) AS session,
		['travel-agent', 'support-agent', 'billing-agent'][h % 3 + 1] AS agent_name,
		['gpt-5-mini', 'gpt-4o', 'claude-sonnet-4-5'][intDiv(h, 3) % 3 + 1] AS model_name,
		['1.4.0', '1.5.0'][intDiv(h, 9) % 2 + 1] AS release,
		concat('Change booking ', toString(h % 1000003), ' to ', ['Lisbon', 'Osaka', '杭州', 'Denver'][h % 4 + 1], ' on day ', toString(h % 28 + 1)) AS question,
		concat('Done: the new reference is ', hex(h), ' and the fare is $', toString(h % 900 + 80), '.') AS answer,
		toUInt32(h % 17 = 0) AS failures, toFloat64(h % 9000 + 400) AS millis, toInt64(h % 4000 + 300) AS tokens
	FROM numbers({from:UInt64}, {count:UInt64}))`

const seedPassed = `cityHash64(n, scorer_name) % 100 >= 5`
const seedPicked = `cityHash64(scorer_name, n) % 10000 < rate * 10000`

var seedStatements = []string{
	`INSERT INTO revisions (trace_id, arrived, revision, digest, root, fragments) SELECT id, at, 1, h, true, [at] FROM ` + seedRows,

	`INSERT INTO traces (arrived, trace_id, revision, assembled, latest, start, name, session_id, user_id, service, agent, environment,
		version, model, input, output, model_calls, input_tokens, output_tokens, cost_usd, duration_ms, model_ms, tool_ms, wait_ms,
		tool_call_count, tool_errors, body)
	SELECT at, id, 1, at,
		mapFilter((scorer_name, v) -> cityHash64(scorer_name, n) % 10000 < {rates:Array(Float64)}[indexOf({names:Array(String)}, scorer_name)] * 10000,
			mapFromArrays({names:Array(String)}, arrayMap(scorer_name -> (toUInt64(1), toFloat64(` + seedPassed + `)), {names:Array(String)}))),
		at, 'invoke_agent', session, concat('user-', toString(h % 50000)), 'shop', agent_name, 'production',
		release, model_name, question, answer, 3, tokens, intDiv(tokens, 9), tokens / 1e6, millis, millis * 0.7, millis * 0.2, millis * 0.1, 3, failures,
		concat('{"trace_id":"', id, '","name":"invoke_agent","session_id":"', session, '","agent":"', agent_name, '","model":"', model_name,
			'","start":"', formatDateTime(at, '%FT%TZ'), '","input":"', question, '","output":"', answer, '","duration_ms":', toString(millis),
			',"spans":[{"span_id":"00000000000000a1","name":"invoke_agent","kind":"agent","start":"', formatDateTime(at, '%FT%TZ'), '","duration_ms":', toString(millis), '}]}')
	FROM ` + seedRows,

	`INSERT INTO scores (scorer, arrived, trace_id, version, rank, written, revision, level, start, session_id, service, agent, environment,
		app_version, model, stratum, probability, status, value, passed, reason)
	SELECT scorer_name, at, id, scorer_version, 1, at, 1, 'trace', at, session, 'shop', agent_name, 'production',
		release, model_name, 'all', rate, if(` + seedPicked + ` AS picked, 'ok', 'unsampled'),
		if(picked, toFloat64(` + seedPassed + ` AS pass), NULL), if(picked, pass, NULL), if(picked AND NOT pass, 'The answer does not match the booking.', '')
	FROM ` + seedRows + `
	ARRAY JOIN {names:Array(String)} AS scorer_name, {versions:Array(String)} AS scorer_version, {rates:Array(Float64)} AS rate`,
}

// Seed fills the migrated database that dsn names with made-up scored traces that arrived over the
// last span of time. They are short, so that millions take minutes; about 5% fail each scorer.
func Seed(ctx context.Context, dsn string, traces int, span time.Duration, scorers []SeedScorer) error {
	conn, err := openToSeed(dsn)
	if err != nil {
		return err
	}
	defer conn.Close()

	var names, versions []string
	var rates []float64
	for _, s := range scorers {
		names, versions, rates = append(names, s.Name), append(versions, s.Version), append(rates, s.Rate)
	}
	first := time.Now().Add(-span - time.Minute).UnixMicro()
	const chunk = 500_000
	for from := 0; from < traces; from += chunk {
		for _, statement := range seedStatements {
			err := conn.Exec(ctx, statement,
				clickhouse.Named("from", from), clickhouse.Named("count", min(chunk, traces-from)),
				clickhouse.Named("first", first), clickhouse.Named("step", span.Microseconds()/int64(traces)),
				clickhouse.Named("names", names), clickhouse.Named("versions", versions), clickhouse.Named("rates", rates))
			if err != nil {
				return fmt.Errorf("seed: %w", err)
			}
		}
	}
	return nil
}

// SeedFailures puts the seeded failures into 20 problems for each scorer, and marks all scores as read for
// problems. A service would otherwise spend minutes on each million.
func SeedFailures(ctx context.Context, dsn string) error {
	conn, err := openToSeed(dsn)
	if err != nil {
		return err
	}
	defer conn.Close()
	err = conn.Exec(ctx, `INSERT INTO failures (arrived, trace_id, scorer, version, read_at, form, message, level, first_arrived, start,
			service, agent, environment, app_version, model, stratum, probability)
		SELECT arrived, trace_id, scorer, version, written, lower(hex(substring(MD5(concat(scorer, cityHash64(trace_id) % 20 AS kind)), 1, 6))),
			concat(reason, ' ', char(65 + kind)), level, arrived, start, service, agent, environment, app_version, model, stratum, probability
		FROM scores WHERE NOT passed`)
	if err != nil {
		return fmt.Errorf("seed failures: %w", err)
	}
	return withStore(ctx, dsn, func(s *store.Store) error {
		return s.SetState(ctx, "problems/cursor", store.Cursor{Settled: store.SettledAt(time.Now())})
	})
}

func withStore(ctx context.Context, dsn string, use func(*store.Store) error) error {
	s, err := store.Open(ctx, dsn)
	if err != nil {
		return err
	}
	defer s.Close()
	return use(s)
}

func openToSeed(dsn string) (clickhouse.Conn, error) {
	options, err := clickhouse.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	if options.Auth.Database == "" {
		options.Auth.Database = "tracegrade"
	}
	// optimize_on_insert marks the parts as merged, as those of a real history are.
	options.Settings = clickhouse.Settings{"optimize_on_insert": 1, "min_insert_block_size_bytes": 64 << 20, "max_insert_threads": 1}
	return clickhouse.Open(options)
}

// MergeDays merges the past days, as a service does once they are quiet.
func MergeDays(ctx context.Context, dsn string) error {
	return withStore(ctx, dsn, func(s *store.Store) error { return s.MergeQuietDays(ctx, 0) })
}

// SumDays keeps the sums of every day, as a service does once a day has been quiet for a minute.
func SumDays(ctx context.Context, dsn string) error {
	return withStore(ctx, dsn, func(s *store.Store) error {
		summer := store.DaySummer{Store: s}
		return errors.Join(summer.SumQuietDays(ctx), summer.SumQuietDays(ctx))
	})
}
