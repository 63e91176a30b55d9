-- +goose NO TRANSACTION
-- +goose Up

-- 1 on the row that sets a trace aside as no AI run, and -1 on the row that takes it back, so the sum counts them.
ALTER TABLE revisions ADD COLUMN IF NOT EXISTS set_aside Int8;
