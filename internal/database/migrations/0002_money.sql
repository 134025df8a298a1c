-- Both engines run this file. Times are as in the first migration.

-- +goose Up

-- The start of the period that was running when the billing day moved. It is 0
-- beside a former_period_end that format 2 wrote.
ALTER TABLE tollgate_accounts ADD COLUMN former_period_start BIGINT NOT NULL DEFAULT 0;
