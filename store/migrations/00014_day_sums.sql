-- +goose NO TRANSACTION
-- +goose Up

-- Each of these tables has one row for each day of arrivals, so that a day's sums appear all at once. The
-- arrays run in step, with an element for each hour of trace time and each combination of the other keys.
-- A row counts only while `content` equals the hash of its day's files, so these tables may be emptied at any
-- time. store.scoreSums and store.runSums say what each array holds.

CREATE TABLE IF NOT EXISTS score_sums (
    day             String, -- the id of the partition that was summed
    content         UInt64,
    hashed          DateTime64(6, 'UTC'), -- when `content` was read
    hour            Array(DateTime('UTC')),
    service         Array(LowCardinality(String)),
    agent           Array(LowCardinality(String)),
    environment     Array(LowCardinality(String)),
    app_version     Array(LowCardinality(String)),
    model           Array(LowCardinality(String)),
    scorer          Array(LowCardinality(String)),
    version         Array(LowCardinality(String)),
    stratum         Array(LowCardinality(String)),
    status          Array(Enum8('filtered' = 1, 'unsampled' = 2, 'pending' = 3, 'ok' = 4, 'skipped' = 5, 'error' = 6)),
    pass            Array(Bool),
    not_applicable  Array(Bool),
    outside_rate    Array(Bool),
    choice          Array(LowCardinality(String)),
    implicit        Array(Bool),
    n               Array(UInt64),
    weights         Array(Float64),
    weight_squares  Array(Float64),
    probabilities   Array(Float64),
    value_sum       Array(Float64),
    value_squares   Array(Float64),
    weighted_values Array(Float64),
    last_start      Array(DateTime('UTC')),
    first_arrival   Array(DateTime64(6, 'UTC')),
    last_arrival    Array(DateTime64(6, 'UTC'))
) ENGINE = ReplacingMergeTree(hashed)
PARTITION BY day
ORDER BY day
SETTINGS min_bytes_for_wide_part = 268435456,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;

CREATE TABLE IF NOT EXISTS run_sums (
    day                  String,
    content              UInt64,
    hashed               DateTime64(6, 'UTC'),
    hour                 Array(DateTime('UTC')),
    service              Array(LowCardinality(String)),
    agent                Array(LowCardinality(String)),
    environment          Array(LowCardinality(String)),
    version              Array(LowCardinality(String)),
    model                Array(LowCardinality(String)),
    partial              Array(Bool),
    n                    Array(UInt64),
    aborted              Array(UInt64),
    failed               Array(UInt64),
    timeouts             Array(UInt64),
    implicit             Array(UInt64),
    calls                Array(UInt64),
    call_squares         Array(UInt64),
    errors               Array(UInt64),
    errors_squares       Array(UInt64),
    errors_times_calls   Array(UInt64),
    invalid              Array(UInt64),
    invalid_squares      Array(UInt64),
    invalid_times_calls  Array(UInt64),
    switches             Array(UInt64),
    switches_squares     Array(UInt64),
    switches_times_calls Array(UInt64),
    priced               Array(UInt64),
    total_usd            Array(Float64),
    total_ms             Array(Float64),
    total_model_ms       Array(Float64),
    total_tool_ms        Array(Float64),
    total_wait_ms        Array(Float64)
) ENGINE = ReplacingMergeTree(hashed)
PARTITION BY day
ORDER BY day
SETTINGS min_bytes_for_wide_part = 268435456,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;
