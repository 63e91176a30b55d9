-- +goose NO TRANSACTION
-- +goose Up

-- `undecided` marks a pending row that waits for the sampler, and not yet for a worker.
ALTER TABLE scores ADD COLUMN IF NOT EXISTS undecided Bool;
