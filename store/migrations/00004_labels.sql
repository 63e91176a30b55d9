-- +goose NO TRANSACTION
-- +goose Up

-- People's verdicts. The latest for a scorer and trace counts. `random` is part of the key because a
-- trace stays in the random sample when its label is corrected later.
CREATE TABLE IF NOT EXISTS labels (
    scorer   LowCardinality(String),
    trace_id String,
    random   Bool,
    passed   Bool,
    comment  String,
    written  DateTime64(6, 'UTC') DEFAULT now64(6)
) ENGINE = ReplacingMergeTree(written)
ORDER BY (scorer, trace_id, random)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;
