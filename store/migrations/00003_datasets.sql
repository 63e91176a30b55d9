-- +goose NO TRANSACTION
-- +goose Up

-- A row for each version. It is written last, and entries count only once a row here names their
-- `change`, so a crash leaves no half version. The version is `base`'s entries plus later changes.
CREATE TABLE IF NOT EXISTS dataset_versions (
    dataset String,
    version UInt32,
    change  UInt64,
    base    UInt32,
    created DateTime64(6, 'UTC') DEFAULT now64(6),
    note    String,
    cases   UInt32,
    pending UInt32,
    checks  String -- the scorers as other tools can run them, as JSON
) ENGINE = MergeTree
ORDER BY (dataset, version)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;

-- The cases that a version changed, or all of them where it is a base.
CREATE TABLE IF NOT EXISTS dataset_entries (
    dataset        String,
    version        UInt32,
    change         UInt64,
    id             String,
    status         LowCardinality(String),
    count          UInt32,
    scorers        Array(String),
    tags           Array(String),
    expected       String,
    trace_id       String,
    folded         Array(String),
    content        String,
    kind           String,
    topic          String,
    pinned         Bool,
    scorers_edited Bool
) ENGINE = MergeTree
ORDER BY (dataset, version, id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;

-- The part of a case that comes from its trace, as JSON under its digest.
CREATE TABLE IF NOT EXISTS dataset_contents (
    digest   String,
    trace_id String,
    input    String,
    body     String CODEC(ZSTD(1))
) ENGINE = ReplacingMergeTree
ORDER BY digest
SETTINGS index_granularity = 64, fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;

-- The traces that each case stands for. `session` and `user` are hashes, salted with the trace id, by
-- which a deletion finds cases whose traces have expired.
CREATE TABLE IF NOT EXISTS dataset_traces (
    dataset  String,
    case_id  String,
    trace_id String,
    session  String,
    user     String,
    INDEX by_id trace_id TYPE bloom_filter(0.001) GRANULARITY 1
) ENGINE = ReplacingMergeTree
ORDER BY (dataset, case_id, trace_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;
