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
