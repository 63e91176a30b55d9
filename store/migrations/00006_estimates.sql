-- +goose NO TRANSACTION
-- +goose Up

-- A row for each scored trace, with the number of traces that it stands for.
CREATE OR REPLACE VIEW weighted_scores AS
SELECT
    trace_id, session_id, scorer, version, start, service, agent, environment, app_version, model, stratum, probability,
    1 / probability AS weight, assumeNotNull(s.value) AS value, toUInt8(NOT assumeNotNull(passed)) AS failed
FROM scores AS s FINAL
WHERE status = 'ok' AND target = '';

-- The estimate of sampler.Combine, under the same names. A test holds the two together.
CREATE OR REPLACE VIEW failure_rates AS
WITH
    1.959964 AS z,
    tallies AS (
        SELECT
            scorer, version, count() AS all_n, sum(1 / probability AS w) AS all_w,
            countIf(status = 'ok' AS ok) AS n, sumIf(w, ok) AS ok_w, sumIf(w * w, ok) AS ok_ww,
            countIf(ok AND NOT assumeNotNull(passed) AS bad) AS bad_n, sumIf(w, bad) AS bad_w, sumIf(w * w, bad) AS bad_ww,
            sumIf(w, status IN ('pending', 'skipped', 'error')) AS unscored_w, countIf(status = 'error') AS error_n
        FROM scores FINAL
        WHERE target = '' AND status != 'filtered' AND start >= {since:DateTime} AND start < {until:DateTime}
        GROUP BY scorer, version, stratum
    ),
    means AS (
        SELECT
            scorer, version, all_n, n, bad_n, error_n, all_n - n AS unseen,
            1 + unscored_w / ok_w AS c, c * ok_w - n AS others, n = 0 OR others < 1e-9 OR unseen = 0 AS blind,
            sum(bad_w) OVER whole / sum(ok_w) OVER whole AS overall,
            if(blind, overall, clamp((c * bad_w - bad_n) / others, 0, 1)) AS mean,
            c * c * ok_ww - c * ok_w AS spread, c * c * bad_ww - c * bad_w AS hits,
            least(others * others / spread, unseen * unseen / (c * all_w - all_n), if(hits > 0 AND mean > 0 AND mean < 1,
                mean * (1 - mean) * others * others / (hits * (1 - mean) * (1 - mean) + (spread - hits) * mean * mean), inf)) AS size
        FROM tallies
        WINDOW whole AS (PARTITION BY scorer, version)
    ),
    bounds AS (
        SELECT
            *, mean - 0.5 / size AS ql, mean + 0.5 / size AS qh,
            if(blind OR ql <= 0, 0, (ql + z * z / 2 / size - z * sqrt(ql * (1 - ql) / size + z * z / 4 / size / size)) / (1 + z * z / size)) AS low,
            if(blind OR qh >= 1, 1, (qh + z * z / 2 / size + z * sqrt(qh * (1 - qh) / size + z * z / 4 / size / size)) / (1 + z * z / size)) AS high
        FROM means
    )
SELECT
    scorer, version, sum(all_n) AS eligible, sum(n) AS scored, sum(bad_n) AS failed, sum(error_n) AS errors,
    if(scored = 0, NULL, (sum(bad_n + unseen * mean) AS total) / eligible) AS fail_rate,
    if(scored = 0, NULL, floor(total - sqrt(sum(pow(unseen * (mean - low), 2))) + 1e-9) / eligible) AS fail_rate_low,
    if(scored = 0, NULL, ceil(greatest(0, total + sqrt(sum(pow(unseen * (high - mean), 2))) - 1e-9)) / eligible) AS fail_rate_high
FROM bounds
GROUP BY scorer, version;
