-- +goose NO TRANSACTION
-- +goose Up

-- What was deleted, as hashes, so that it is not stored again. See store/deleted.go.
CREATE TABLE IF NOT EXISTS deletions (
    hash    UInt64,
    owner   Bool, -- it is of a user or a session
    deleted DateTime64(6, 'UTC') DEFAULT now64(6)
) ENGINE = MergeTree
ORDER BY deleted
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;

-- A row for each request to a model. It is written with the worst case before the request is made, and
-- replaced when its usage is known. It names no trace, so neither deletion nor retention lowers a sum.
CREATE TABLE IF NOT EXISTS charges (
    called        DateTime64(6, 'UTC') CODEC(Delta, LZ4),
    id            UInt64,
    settled       Bool,
    estimated     Bool,
    model_name    LowCardinality(String), -- under `models` in the config
    purpose       LowCardinality(String),
    input_tokens  Int64,
    output_tokens Int64,
    cost_usd      Nullable(Float64),
    -- The rest is as in `scores`. A call that is not for a stored score has only `start`, which is `called`.
    scorer        LowCardinality(String),
    version       LowCardinality(String),
    start         DateTime('UTC'),
    service       LowCardinality(String),
    agent         LowCardinality(String),
    environment   LowCardinality(String),
    app_version   LowCardinality(String),
    model         LowCardinality(String),
    INDEX by_start start TYPE minmax GRANULARITY 1
) ENGINE = ReplacingMergeTree(settled)
PARTITION BY toYYYYMM(called)
ORDER BY (called, id)
SETTINGS min_bytes_for_wide_part = 268435456,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;

-- Earlier calls are taken from their scores, and what the daily totals in `spend` hold beyond those
-- becomes one charge a day. Nothing reads or writes `spend` after this.
INSERT INTO charges
SELECT written, cityHash64(arrived, scorer, trace_id, version), 1, false, judge_model, 'verdict', input_tokens, output_tokens, cost_usd,
    scorer, version, start, service, agent, environment, app_version, model
FROM scores FINAL WHERE target = '' AND input_tokens + output_tokens > 0;

INSERT INTO charges (called, id, settled, model_name, purpose, input_tokens, cost_usd, start)
SELECT toDateTime(day, 'UTC') AS midnight, cityHash64(name), 1, name, 'verdict', sum(n), if(sum(dollars) > 1e-12, sum(dollars), NULL), midnight
FROM (
    SELECT day, model AS name, tokens AS n, usd AS dollars FROM spend
    UNION ALL
    SELECT toDate(called), toString(model_name), -(input_tokens + output_tokens), -ifNull(cost_usd, 0) FROM charges FINAL WHERE scorer != ''
)
GROUP BY day, name HAVING sum(n) > 0;

CREATE OR REPLACE VIEW model_charges AS
SELECT
    called, model_name, purpose, scorer, version, input_tokens, output_tokens, cost_usd, estimated,
    start, service, agent, environment, app_version, model
FROM charges FINAL
WHERE input_tokens + output_tokens > 0;
