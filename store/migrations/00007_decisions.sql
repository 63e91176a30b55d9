-- +goose NO TRANSACTION
-- +goose Up

-- These columns are the fields of trace.Score with the same names. A time of zero stands for none.
-- Rows that were skipped before `not_applicable` existed tell it only by their reason.
ALTER TABLE scores
    ADD COLUMN IF NOT EXISTS outside_rate Bool,
    ADD COLUMN IF NOT EXISTS not_applicable Bool DEFAULT status = 'skipped'
        AND NOT multiSearchAny(reason, ['the scorer was ', 'over the daily budget', 'has no API key', 'the webhook has no token']),
    ADD COLUMN IF NOT EXISTS undecided Bool,
    ADD COLUMN IF NOT EXISTS rejudged Bool,
    ADD COLUMN IF NOT EXISTS due DateTime64(6, 'UTC'),
    ADD COLUMN IF NOT EXISTS first_arrived DateTime64(6, 'UTC');

-- A trace whose failure was revised away keeps its row, so that deleting it still finds the case's text.
ALTER TABLE dataset_traces ADD COLUMN IF NOT EXISTS withdrawn Bool;

-- NaN in `latest` takes back a conversation's value.
CREATE OR REPLACE VIEW scored_traces AS
SELECT
    trace_id, revision, arrived, start, name, session_id, user_id, service, agent, environment, version, model,
    input, output,
    CAST(mapApply((scorer, score) -> (scorer, score.2), mapFilter((scorer, score) -> NOT isNaN(score.2), latest)), 'Map(String, Nullable(Float64))') AS scores,
    CAST(t.feedback, 'Map(String, Nullable(Float64))') AS feedback,
    model_calls, input_tokens, output_tokens, cache_read_tokens, reasoning_tokens, cost_usd,
    duration_ms, model_ms, tool_ms, wait_ms, first_chunk_ms,
    tool_errors, repeated_calls, invalid_arguments, tool_switches, error, timed_out, partial,
    JSONExtractString(body, 'error_message') AS error_message,
    JSONExtractString(body, 'first_failed_span') AS first_failed_span,
    JSONExtractString(body, 'finish_reason') AS finish_reason,
    JSONExtract(body, 'tokens_estimated', 'Bool') AS tokens_estimated,
    JSONExtractString(body, 'system') AS system,
    JSONExtractString(body, 'reasoning') AS reasoning,
    JSONExtract(body, 'tags', 'Array(String)') AS tags,
    JSONExtract(body, 'flags', 'Array(String)') AS flags,
    JSONExtract(body, 'attributes', 'Map(String, String)') AS attributes,
    JSONExtract(body, 'messages', 'Array(Tuple(role String, content String, reasoning String, name String, tool_call_id String))') AS messages,
    JSONExtract(body, 'tools', 'Array(Tuple(name String, description String, parameters String))') AS tools,
    JSONExtract(body, 'tool_calls', 'Array(Tuple(name String, arguments String, result String, error Bool, error_message String, id String, span_id String))') AS tool_calls,
    JSONExtract(body, 'documents', 'Array(Tuple(id String, content String, score Nullable(Float64)))') AS documents,
    JSONExtract(body, 'spans', 'Array(Tuple(span_id String, parent_id String, name String, kind String, duration_ms Float64, error Bool, error_message String, model String, tool String, input String, output String, input_tokens Nullable(Int64), output_tokens Nullable(Int64), cost_usd Nullable(Float64), attributes Map(String, String)))') AS spans
FROM traces AS t FINAL
WHERE revision > 0 AND NOT superseded
SETTINGS max_block_size = 1024;

CREATE OR REPLACE VIEW trace_scores AS
SELECT
    trace_id, revision, session_id, scorer, version, level, target,
    CAST(s.status, 'String') AS status, value, passed, label, reason, span_id, stratum, probability,
    start, arrived, written AS scored_at, service, agent, environment, app_version, model,
    judge_model, input_tokens AS judge_input_tokens, output_tokens AS judge_output_tokens, cost_usd AS judge_cost_usd,
    not_applicable, outside_rate
FROM scores AS s FINAL
WHERE s.status IN ('ok', 'skipped', 'error') AND NOT (level = 'span' AND target = '' AND s.status = 'ok');

-- A row for each scored trace, with the number of traces that it stands for.
CREATE OR REPLACE VIEW weighted_scores AS
SELECT
    trace_id, session_id, scorer, version, start, service, agent, environment, app_version, model, stratum, probability,
    1 / probability AS weight, assumeNotNull(s.value) AS value, toUInt8(NOT assumeNotNull(passed)) AS failed
FROM scores AS s FINAL
WHERE status = 'ok' AND target = '' AND NOT outside_rate;

-- The estimate of stats.Combine. A test holds the two together. Each stratum is worked out three times:
-- for the value, and for the bounds with every pick that has no verdict taken as a pass or as a failure.
CREATE OR REPLACE VIEW failure_rates AS
WITH
    1.959964 AS z,
    tallies AS (
        SELECT
            scorer, version, stratum, countIf(status = 'unsampled') AS rest_n, sumIf(1 / probability AS w, status = 'unsampled') AS rest_w,
            countIf(status = 'ok' AS ok) AS scored_n, sumIf(w, ok) AS scored_w, sumIf(w * w, ok) AS scored_ww,
            countIf(ok AND NOT assumeNotNull(passed) AS bad) AS failed_n, sumIf(w, bad) AS failed_w, sumIf(w * w, bad) AS failed_ww,
            countIf(status IN ('pending', 'skipped', 'error') AND NOT not_applicable AS gap) AS gap_n, sumIf(w, gap) AS gap_w, sumIf(w * w, gap) AS gap_ww,
            countIf(not_applicable) AS na_n, sumIf(w, not_applicable) AS na_w, countIf(status = 'error') AS error_n
        FROM scores FINAL
        WHERE target = '' AND status != 'filtered' AND NOT outside_rate AND start >= {since:DateTime} AND start < {until:DateTime}
        GROUP BY scorer, version, stratum
    ),
    means AS (
        SELECT
            scorer, version, side, rest_n, scored_n, failed_n, gap_n, na_n, error_n,
            scored_n + gap_n + na_n AS picks, scored_w + gap_w - scored_n - gap_n AS applying, na_w - na_n AS not_applying,
            (applying + not_applying) / (2 * picks) AS prior,
            if(not_applying < 1e-9, 1, (applying + prior) / (applying + not_applying + prior)) AS share,
            if(share = 1, 0, z * sqrt((share * (1 - share) + 1 / picks) / picks)) AS share_error,
            side != 'value' AS filled, side = 'high' AS as_failed,
            scored_n + filled * gap_n AS n, scored_w + filled * gap_w AS ok_w, scored_ww + filled * gap_ww AS ok_ww,
            failed_n + as_failed * gap_n AS bad_n, failed_w + as_failed * gap_w AS bad_w, failed_ww + as_failed * gap_ww AS bad_ww,
            rest_n + scored_n + gap_n AS all_n, rest_w + scored_w + gap_w AS all_w, all_n - n AS unknown,
            unknown - (1 - share) * rest_n AS unseen,
            1 + if(filled, 0, gap_w) / ok_w AS c, c * ok_w - n AS others, n = 0 OR others < 1e-9 OR unknown = 0 AS blind,
            sum(bad_w) OVER whole / sum(ok_w) OVER whole AS overall,
            if(blind, overall, clamp((c * bad_w - bad_n) / others, 0, 1)) AS mean,
            c * c * ok_ww - c * ok_w AS spread, c * c * bad_ww - c * bad_w AS hits,
            least(others * others / spread, unknown * unknown / (c * all_w - all_n), if(hits > 0 AND mean > 0 AND mean < 1,
                mean * (1 - mean) * others * others / (hits * (1 - mean) * (1 - mean) + (spread - hits) * mean * mean), inf)) AS size
        FROM tallies ARRAY JOIN ['value', 'low', 'high'] AS side
        WINDOW whole AS (PARTITION BY scorer, version, side)
    ),
    bounds AS (
        SELECT
            *, mean - 0.5 / size AS ql, mean + 0.5 / size AS qh,
            if(blind OR ql <= 0, 0, (ql + z * z / 2 / size - z * sqrt(ql * (1 - ql) / size + z * z / 4 / size / size)) / (1 + z * z / size)) AS low,
            if(blind OR qh >= 1, 1, (qh + z * z / 2 / size + z * sqrt(qh * (1 - qh) / size + z * z / 4 / size / size)) / (1 + z * z / size)) AS high,
            sum(bad_n + unseen * mean) OVER whole / sum(n + unseen) OVER whole AS rate
        FROM means
        WINDOW whole AS (PARTITION BY scorer, version, side)
    ),
    sides AS (
        SELECT
            scorer, version, side, sum(all_n) AS eligible_n, sum(scored_n) AS verdicts, sum(failed_n) AS failures,
            sum(error_n) AS errored, sum(na_n) AS apart, sum(n + unseen) AS population, sum(bad_n + unseen * mean) AS total,
            sum(pow(rest_n * share_error * greatest(high - rate, rate - low), 2)) AS shift,
            floor(total - sqrt(sum(pow(unseen * (mean - low), 2)) + shift) + 1e-9) / population AS lowest,
            ceil(greatest(0, total + sqrt(sum(pow(unseen * (high - mean), 2)) + shift) - 1e-9)) / population AS highest
        FROM bounds
        GROUP BY scorer, version, side
    )
SELECT
    scorer, version, any(eligible_n) AS eligible, any(verdicts) AS scored, any(failures) AS failed, any(errored) AS errors,
    if(scored = 0, NULL, anyIf(total / population, side = 'value') AS estimate) AS fail_rate,
    if(scored = 0, NULL, greatest(0, least(estimate, anyIf(lowest, side = 'low')))) AS fail_rate_low,
    if(scored = 0, NULL, least(1, greatest(estimate, anyIf(highest, side = 'high')))) AS fail_rate_high,
    any(apart) AS not_applicable
FROM sides
GROUP BY scorer, version;
