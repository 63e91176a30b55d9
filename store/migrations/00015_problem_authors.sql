-- +goose NO TRANSACTION
-- +goose Up

-- The person who last changed a problem. It is empty where only a model has.
ALTER TABLE problem_notes ADD COLUMN IF NOT EXISTS edited_by String;
