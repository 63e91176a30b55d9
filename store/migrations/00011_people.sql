-- +goose NO TRANSACTION
-- +goose Up

-- Named users. The latest row for a name, in any letter case, counts. A removed user keeps a row,
-- so that signing in through a provider does not add them again.
CREATE TABLE IF NOT EXISTS users (
    name       String,
    folded     String DEFAULT lowerUTF8(name),
    role       LowCardinality(String),
    token_hash String, -- SHA-256 of a random token
    removed    Bool,
    author     String,
    written    DateTime64(6, 'UTC') DEFAULT now64(6)
) ENGINE = ReplacingMergeTree(written)
ORDER BY folded
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;

-- Browsers that are signed in. Signing out adds a row with `ended` and the same `expires`, so that
-- the two rows leave together.
CREATE TABLE IF NOT EXISTS sign_ins (
    cookie_hash String,
    user        String, -- empty for one of the service's own tokens
    proof       String, -- ties the cookie to the token, so that it stops working when the token does
    expires     DateTime('UTC'),
    ended       UInt8
) ENGINE = ReplacingMergeTree(ended)
ORDER BY cookie_hash
TTL expires + INTERVAL 1 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;

-- Each person's label is kept. A row that `settles` decides between labels that disagree.
-- Labels from before there were users have an empty author, which is read as the admin token's.
ALTER TABLE labels
    ADD COLUMN IF NOT EXISTS author String,
    ADD COLUMN IF NOT EXISTS settles Bool,
    ADD COLUMN IF NOT EXISTS choice String,
    MODIFY ORDER BY (scorer, trace_id, random, author, settles);

-- Empty for promotion, and for versions from before there were users.
ALTER TABLE dataset_versions ADD COLUMN IF NOT EXISTS author String;
