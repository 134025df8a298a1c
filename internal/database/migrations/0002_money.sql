-- Both engines run this file. Times are as in the first migration.

-- +goose Up

-- The start of the period that was running when the billing day moved. It is 0
-- beside a former_period_end that format 2 wrote.
ALTER TABLE tollgate_accounts ADD COLUMN former_period_start BIGINT NOT NULL DEFAULT 0;

-- An account's caps by scope, in JSON. Format 2 kept them in overage_caps, by the
-- name of a quota. Only the rules can convert those, so a replica does as it starts.
ALTER TABLE tollgate_accounts ADD COLUMN scope_caps TEXT NOT NULL DEFAULT '';

-- Set for an override that knows limits by their names alone. A replica converts the others too.
ALTER TABLE tollgate_tiers ADD COLUMN by_name BOOLEAN NOT NULL DEFAULT FALSE;
