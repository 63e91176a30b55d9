-- +goose NO TRANSACTION
-- +goose Up

ALTER TABLE dataset_entries
    ADD COLUMN IF NOT EXISTS expect      String, -- the expected calls and the sentence for a judge, as JSON
    ADD COLUMN IF NOT EXISTS draft_tries UInt8,  -- how many more times a model may be asked for that sentence
    ADD COLUMN IF NOT EXISTS held_back   String; -- a model's reason why the agent did nothing wrong
