-- +goose NO TRANSACTION
-- +goose Up

-- A row for each failed score, with the form of its message. It copies what a share needs from `scores`,
-- so that problems are summed without reading the passes. `gone` marks a score that no longer fails.
CREATE TABLE IF NOT EXISTS failures (
    arrived       DateTime64(6, 'UTC') CODEC(Delta, LZ4),
    trace_id      String,
    scorer        LowCardinality(String),
    version       LowCardinality(String),
    read_at       DateTime64(6, 'UTC') CODEC(Delta, LZ4), -- when the score was read; the latest reading wins
    gone          UInt8,
    form          String, -- a hash of the scorer, the tool and the message's words
    message       String, -- redacted, with its values masked
    from_judge    Bool,   -- the message is a judge's fault, which its model groups by meaning
    tool          LowCardinality(String),
    span_id       String,
    level         LowCardinality(String),
    first_arrived DateTime64(6, 'UTC'),
    start         DateTime('UTC'),
    service       LowCardinality(String),
    agent         LowCardinality(String),
    environment   LowCardinality(String),
    app_version   LowCardinality(String),
    model         LowCardinality(String),
    stratum       LowCardinality(String),
    probability   Float64,
    outside_rate  Bool,
    INDEX by_start start TYPE minmax GRANULARITY 1
) ENGINE = ReplacingMergeTree(read_at, gone)
PARTITION BY toDate(arrived)
ORDER BY (scorer, arrived, trace_id, version)
SETTINGS index_granularity = 2048, min_bytes_for_wide_part = 268435456,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;

-- The problem that a model or a person has put a form in. A form with no row is a problem of its own,
-- whose id is the form. `placed_by` is 'nobody' where the model was asked and gave no answer.
CREATE TABLE IF NOT EXISTS problem_forms (
    form      String,
    problem   String,
    placed_by LowCardinality(String),
    written   DateTime64(6, 'UTC') DEFAULT now64(6)
) ENGINE = ReplacingMergeTree(written)
ORDER BY form
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;

-- What a model or a person has said of a problem. One with no row is open, and its message is its title.
CREATE TABLE IF NOT EXISTS problem_notes (
    problem     String,
    title       String,
    renamed     Bool, -- the title is a person's
    edited      Bool, -- a person has changed something, so the row outlasts the problem's failures
    status      LowCardinality(String), -- open, muted or resolved
    resolved_at DateTime64(6, 'UTC'),
    written     DateTime64(6, 'UTC') DEFAULT now64(6)
) ENGINE = ReplacingMergeTree(written)
ORDER BY problem
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;

ALTER TABLE dataset_entries
    ADD COLUMN IF NOT EXISTS problem       String, -- that the case stands for
    ADD COLUMN IF NOT EXISTS problem_title String;

-- A row for each failed score, with its problem. The five minutes are those of store.resolveGrace.
CREATE OR REPLACE VIEW trace_problems AS
SELECT
    trace_id, problem_id,
    if(notes.title != '', notes.title, argMin(message, (form != problem_id, first_arrived, message)) OVER whole) AS title,
    multiIf(notes.status = '', 'open',
        notes.status = 'resolved' AND max(least(first_arrived, start + 300)) OVER whole > notes.resolved_at, 'regressed',
        toString(notes.status)) AS status,
    scorer, version, message, tool, span_id, start, service, agent, environment, app_version, model,
    if(outside_rate, 0, 1 / probability) AS weight
FROM (
    SELECT f.*, if(forms.problem = '', f.form, forms.problem) AS problem_id
    FROM failures AS f FINAL LEFT JOIN (SELECT form, problem FROM problem_forms FINAL) AS forms ON f.form = forms.form
) AS placed
LEFT JOIN (SELECT problem, title, status, resolved_at FROM problem_notes FINAL) AS notes ON problem_id = notes.problem
WINDOW whole AS (PARTITION BY problem_id);
