-- +goose NO TRANSACTION
-- +goose Up

-- Parts stay in one file up to 256 MiB, since every file of a new part costs an fsync. Merged parts are
-- synced too, so the parts they replace, and any text deleted from them, need not be kept for long.

-- What arrived, a row for each trace in each request. The payload is OTLP protobuf compressed with S2,
-- whose window spans the whole payload and so folds the history that every model call repeats.
CREATE TABLE IF NOT EXISTS fragments (
    arrived  DateTime64(6, 'UTC') DEFAULT now64(6) CODEC(Delta, LZ4),
    trace_id String,
    shard    UInt8,
    logs     Bool,
    root     Bool,
    size     UInt32, -- of the payload before compression
    payload  String CODEC(LZ4)
) ENGINE = MergeTree
PARTITION BY toDate(arrived)
ORDER BY arrived
SETTINGS index_granularity = 1024, index_granularity_bytes = 2097152, max_bytes_to_merge_at_max_space_in_pool = 1073741824,
    min_bytes_for_wide_part = 268435456,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;

-- Finds a trace by id. A row is written before the revision it names, so it may name one that a crash
-- kept from being stored. Revision 0 stands for logs or feedback whose spans have not come.
-- Every new trace is looked up here, and a hash is several times cheaper to search than the id.
CREATE TABLE IF NOT EXISTS revisions (
    id_hash   UInt64 DEFAULT xxh3(trace_id) CODEC(NONE),
    trace_id  String,
    arrived   DateTime64(6, 'UTC'),
    revision  UInt32,
    digest    UInt64,
    root      Bool,
    fragments Array(DateTime64(6, 'UTC')) -- when those that this row adds arrived
) ENGINE = MergeTree
PARTITION BY toMonday(arrived)
ORDER BY id_hash
SETTINGS index_granularity = 512, min_compress_block_size = 4096,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;

-- A row for each revision of a trace. Workers add rows that hold only the key and `latest`, and a new
-- revision adds one that holds only `superseded`. Merging folds them in, so reading needs no join.
CREATE TABLE IF NOT EXISTS traces (
    arrived           DateTime64(6, 'UTC') CODEC(Delta, LZ4),
    trace_id          String,
    revision          SimpleAggregateFunction(max, UInt32),
    superseded        SimpleAggregateFunction(max, Bool),
    assembled         SimpleAggregateFunction(max, DateTime64(6, 'UTC')) DEFAULT if(revision > 0, now64(6), toDateTime64(0, 6)),
    latest            SimpleAggregateFunction(maxMap, Map(String, Tuple(UInt64, Float64))), -- scorer: (rank, value)
    start             SimpleAggregateFunction(max, DateTime64(6, 'UTC')),
    name              SimpleAggregateFunction(max, String),
    session_id        SimpleAggregateFunction(max, String),
    user_id           SimpleAggregateFunction(max, String),
    service           SimpleAggregateFunction(max, String),
    agent             SimpleAggregateFunction(max, String),
    environment       SimpleAggregateFunction(max, String),
    version           SimpleAggregateFunction(max, String),
    model             SimpleAggregateFunction(max, String),
    input             SimpleAggregateFunction(max, String),
    output            SimpleAggregateFunction(max, String),
    model_calls       SimpleAggregateFunction(max, UInt32),
    input_tokens      SimpleAggregateFunction(max, Nullable(Int64)),
    output_tokens     SimpleAggregateFunction(max, Nullable(Int64)),
    cache_read_tokens SimpleAggregateFunction(max, Nullable(Int64)),
    reasoning_tokens  SimpleAggregateFunction(max, Nullable(Int64)),
    cost_usd          SimpleAggregateFunction(max, Nullable(Float64)),
    duration_ms       SimpleAggregateFunction(max, Float64),
    model_ms          SimpleAggregateFunction(max, Float64),
    tool_ms           SimpleAggregateFunction(max, Float64),
    wait_ms           SimpleAggregateFunction(max, Float64),
    first_chunk_ms    SimpleAggregateFunction(max, Nullable(Float64)),
    tool_call_count   SimpleAggregateFunction(max, UInt32),
    tool_errors       SimpleAggregateFunction(max, UInt32),
    repeated_calls    SimpleAggregateFunction(max, UInt32),
    invalid_arguments SimpleAggregateFunction(max, UInt32),
    tool_switches     SimpleAggregateFunction(max, UInt32),
    error             SimpleAggregateFunction(max, Bool),
    timed_out         SimpleAggregateFunction(max, Bool),
    partial           SimpleAggregateFunction(max, Bool),
    feedback          SimpleAggregateFunction(maxMap, Map(String, Float64)),
    body              SimpleAggregateFunction(max, String), -- the whole trace as JSON
    INDEX by_id trace_id TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX by_assembled assembled TYPE minmax GRANULARITY 1,
    INDEX by_start start TYPE minmax GRANULARITY 1,
    INDEX by_session session_id TYPE bloom_filter(0.01) GRANULARITY 1
) ENGINE = AggregatingMergeTree
PARTITION BY toDate(arrived)
ORDER BY (arrived, trace_id)
SETTINGS index_granularity = 2048, index_granularity_bytes = 2097152, min_bytes_for_wide_part = 268435456,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;

-- A row for each scorer and revision: first the sampler's decision, then the result that replaces it.
-- `target` is empty on the row that stands for the trace. The highest `rank` wins. The trace's
-- dimensions are copied here so that rates need no join. Arrival leads the key: FINAL reads whatever
-- overlaps the rows it wants, and with the scorer first every new part would overlap all of history.
CREATE TABLE IF NOT EXISTS scores (
    scorer        LowCardinality(String),
    arrived       DateTime64(6, 'UTC') CODEC(Delta, LZ4),
    trace_id      String,
    version       LowCardinality(String),
    target        String,
    rank          UInt64 CODEC(Delta, LZ4),
    superseded    UInt8,
    written       DateTime64(6, 'UTC') DEFAULT now64(6) CODEC(Delta, LZ4),
    revision      UInt32,
    level         LowCardinality(String),
    start         DateTime('UTC'),
    session_id    String,
    service       LowCardinality(String),
    agent         LowCardinality(String),
    environment   LowCardinality(String),
    app_version   LowCardinality(String),
    model         LowCardinality(String),
    stratum       LowCardinality(String),
    probability   Float64,
    signals       Array(LowCardinality(String)),
    status        Enum8('filtered' = 1, 'unsampled' = 2, 'pending' = 3, 'ok' = 4, 'skipped' = 5, 'error' = 6),
    value         Nullable(Float64),
    passed        Nullable(Bool),
    label         LowCardinality(String),
    reason        String,
    span_id       String,
    judge_model   LowCardinality(String),
    input_tokens  Int64,
    output_tokens Int64,
    cost_usd      Nullable(Float64),
    judge         String, -- trace.JudgeCall as JSON
    INDEX by_id trace_id TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX by_start start TYPE minmax GRANULARITY 1,
    INDEX by_written written TYPE minmax GRANULARITY 1
) ENGINE = ReplacingMergeTree(rank, superseded)
PARTITION BY toDate(arrived)
ORDER BY (arrived, scorer, trace_id, version, target)
SETTINGS index_granularity = 4096, min_bytes_for_wide_part = 268435456,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;

-- Cursors and other small values, as JSON.
CREATE TABLE IF NOT EXISTS state (
    key     String,
    value   String,
    written DateTime64(6, 'UTC') DEFAULT now64(6)
) ENGINE = ReplacingMergeTree(written)
ORDER BY key
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;
