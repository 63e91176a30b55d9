-- +goose NO TRANSACTION
-- +goose Up

-- Judges' verdicts by scorer version and content. The trace id is kept so that deleting a trace reaches them.
CREATE TABLE IF NOT EXISTS verdicts (
    key      String,
    trace_id String,
    verdict  String,
    arrived  DateTime64(6, 'UTC') DEFAULT now64(6)
) ENGINE = MergeTree
PARTITION BY toMonday(arrived)
ORDER BY key
SETTINGS index_granularity = 256, min_compress_block_size = 16384, min_bytes_for_wide_part = 268435456,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;

-- What judges have cost. Unlike `scores`, it loses nothing when a score is replaced or deleted.
CREATE TABLE IF NOT EXISTS spend (
    day    Date DEFAULT toDate(now(), 'UTC'),
    model  String,
    usd    Float64,
    tokens Int64
) ENGINE = SummingMergeTree
ORDER BY (day, model)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;
