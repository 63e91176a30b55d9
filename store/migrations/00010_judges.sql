-- +goose NO TRANSACTION
-- +goose Up

-- A judge's one general sentence on what went wrong, with a failing verdict.
ALTER TABLE scores ADD COLUMN IF NOT EXISTS fault String AFTER reason;

CREATE OR REPLACE VIEW trace_scores AS
SELECT
    trace_id, revision, session_id, scorer, version, level, target,
    CAST(s.status, 'String') AS status, value, passed, label, reason, span_id, stratum, probability,
    start, arrived, written AS scored_at, service, agent, environment, app_version, model,
    judge_model, input_tokens AS judge_input_tokens, output_tokens AS judge_output_tokens, cost_usd AS judge_cost_usd,
    not_applicable, outside_rate, fault
FROM scores AS s FINAL
WHERE s.status IN ('ok', 'skipped', 'error') AND NOT (level = 'span' AND target = '' AND s.status = 'ok');

-- What each version of each scorer was. Those from before this table have no definition.
CREATE TABLE IF NOT EXISTS scorer_versions (
    scorer     String,
    version    String,
    first_seen SimpleAggregateFunction(min, DateTime64(6, 'UTC')) DEFAULT now64(6),
    definition SimpleAggregateFunction(max, String) -- scorers.Definition as JSON
) ENGINE = AggregatingMergeTree
ORDER BY (scorer, version)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;

INSERT INTO scorer_versions (scorer, version, first_seen)
SELECT scorer, version, min(written) FROM scores GROUP BY scorer, version;

-- Labelled traces that are past retention, and the other turns of labelled conversations.
CREATE TABLE IF NOT EXISTS kept_traces (
    trace_id       String,
    arrived        DateTime64(6, 'UTC'),
    start          DateTime64(6, 'UTC'),
    session_id     String,
    user_id        String,
    body           String CODEC(ZSTD(1)), -- the whole trace as JSON
    scores         String,                -- its scores as JSON, or empty
    session_scores String                 -- those of its conversation, which go when any turn is deleted
) ENGINE = ReplacingMergeTree(arrived)
ORDER BY trace_id
SETTINGS index_granularity = 64, fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;
