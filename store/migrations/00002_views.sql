-- +goose NO TRANSACTION
-- +goose Up

-- FINAL holds a block of whole traces for each day that it reads, and bounds blocks only by rows.
CREATE OR REPLACE VIEW scored_traces AS
SELECT
    trace_id, revision, arrived, start, name, session_id, user_id, service, agent, environment, version, model,
    input, output,
    CAST(mapApply((scorer, score) -> (scorer, score.2), latest), 'Map(String, Nullable(Float64))') AS scores,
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

-- A span-level scorer shows its spans' rows. The row that sums them up is in scored_traces.scores.
CREATE OR REPLACE VIEW trace_scores AS
SELECT
    trace_id, revision, session_id, scorer, version, level, target,
    CAST(s.status, 'String') AS status, value, passed, label, reason, span_id, stratum, probability,
    start, arrived, written AS scored_at, service, agent, environment, app_version, model,
    judge_model, input_tokens AS judge_input_tokens, output_tokens AS judge_output_tokens, cost_usd AS judge_cost_usd
FROM scores AS s FINAL
WHERE s.status IN ('ok', 'skipped', 'error') AND NOT (level = 'span' AND target = '' AND s.status = 'ok');
