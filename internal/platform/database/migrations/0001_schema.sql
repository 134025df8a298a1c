-- Both engines run this file. A time is seconds since the Unix epoch, and 0 is
-- none. A column that ends in _micros is in microseconds. Times come from the
-- database's clock.

-- +goose Up

-- One row, with a random id that tells this database from any other.
CREATE TABLE tollgate_database (
  singleton BOOLEAN PRIMARY KEY CHECK (singleton),
  id        TEXT NOT NULL
);

-- One row for each committed change. Versions count up from 1 in the order of
-- the commits. A row in the tables below has the id of the change that last
-- wrote it, which is how a replica finds what is new.
CREATE TABLE tollgate_changes (
  version   BIGINT PRIMARY KEY,
  id        BIGINT NOT NULL,
  at_micros BIGINT NOT NULL
);

-- A deleted account keeps its row, with an empty tier, so that an old import
-- or backup does not bring it back.
CREATE TABLE tollgate_accounts (
  domain            TEXT NOT NULL,
  id                TEXT NOT NULL,
  tier              TEXT NOT NULL,
  tier_until        BIGINT NOT NULL,
  next_tier         TEXT NOT NULL,
  billing_day       SMALLINT NOT NULL, -- 0 is the 1st
  former_period_end BIGINT NOT NULL,
  suspended         BOOLEAN NOT NULL,
  limits            TEXT NOT NULL,     -- JSON, or empty
  overage_caps      TEXT NOT NULL,     -- JSON, or empty
  created_at        BIGINT NOT NULL,
  updated_at_micros BIGINT NOT NULL,
  change_id         BIGINT NOT NULL,
  PRIMARY KEY (domain, id)
);
CREATE INDEX tollgate_accounts_change ON tollgate_accounts (change_id);

-- A key's account may be in the rule file only, so it has no foreign key.
CREATE TABLE tollgate_keys (
  domain            TEXT NOT NULL,
  sha256            BYTEA NOT NULL,
  account           TEXT NOT NULL,
  name              TEXT NOT NULL,
  limits            TEXT NOT NULL, -- JSON, or empty
  scopes            TEXT NOT NULL, -- JSON, or empty for all
  created_at        BIGINT NOT NULL,
  expires_at        BIGINT NOT NULL,
  revoked_at        BIGINT NOT NULL,
  former_account    BOOLEAN NOT NULL, -- its account has been deleted
  updated_at_micros BIGINT NOT NULL,
  change_id         BIGINT NOT NULL,
  PRIMARY KEY (domain, sha256)
);
CREATE INDEX tollgate_keys_change ON tollgate_keys (change_id);

-- The minute in which each key last came with a request, for keys of the rule
-- file too. It is no part of the feed of changes.
CREATE TABLE tollgate_key_uses (
  domain       TEXT NOT NULL,
  key_id       TEXT NOT NULL,
  last_used_at BIGINT NOT NULL,
  PRIMARY KEY (domain, key_id)
);

-- A tier's override, or its limits as the rule file last had them. An override
-- that was reverted has empty limits.
CREATE TABLE tollgate_tiers (
  domain            TEXT NOT NULL,
  id                TEXT NOT NULL,
  override          BOOLEAN NOT NULL,
  name              TEXT NOT NULL,
  limits            TEXT NOT NULL, -- JSON
  base              TEXT NOT NULL, -- JSON: the file's limits when the override was made
  updated_at_micros BIGINT NOT NULL,
  change_id         BIGINT NOT NULL,
  PRIMARY KEY (domain, id, override)
);

-- A range that was removed has an empty action, and expires at its removal.
CREATE TABLE tollgate_ranges (
  domain            TEXT NOT NULL,
  cidr              TEXT NOT NULL,
  action            TEXT NOT NULL,
  expires_at        BIGINT NOT NULL,
  note              TEXT NOT NULL,
  updated_at_micros BIGINT NOT NULL,
  change_id         BIGINT NOT NULL,
  PRIMARY KEY (domain, cidr)
);
CREATE INDEX tollgate_ranges_change ON tollgate_ranges (change_id);
CREATE INDEX tollgate_ranges_expiry ON tollgate_ranges (expires_at);

-- A grant of credit. It is never changed or removed, even with its account.
CREATE TABLE tollgate_grants (
  domain            TEXT NOT NULL,
  account           TEXT NOT NULL,
  id                TEXT NOT NULL,
  scope             TEXT NOT NULL,
  amount            BIGINT NOT NULL, -- negative if it takes credit back
  note              TEXT NOT NULL,
  created_at_micros BIGINT NOT NULL,
  change_id         BIGINT NOT NULL,
  PRIMARY KEY (domain, account, id)
);
CREATE INDEX tollgate_grants_change ON tollgate_grants (change_id);

-- The override of the limits with a name, outside tiers. One that was removed
-- has nothing in edited. One that has expired keeps its row as it is.
CREATE TABLE tollgate_limit_overrides (
  domain            TEXT NOT NULL,
  name              TEXT NOT NULL,
  edited            TEXT NOT NULL, -- JSON: the whole limit as it was edited
  figures           TEXT NOT NULL, -- those that the override holds, with commas between
  expires_at        BIGINT NOT NULL,
  note              TEXT NOT NULL,
  updated_at_micros BIGINT NOT NULL,
  change_id         BIGINT NOT NULL,
  PRIMARY KEY (domain, name)
);

-- Staff tokens. A revoked one keeps its row, so that a backup does not bring it back.
CREATE TABLE tollgate_tokens (
  sha256            BYTEA PRIMARY KEY,
  name              TEXT NOT NULL,
  role              TEXT NOT NULL,
  created_at        BIGINT NOT NULL,
  created_by        TEXT NOT NULL,
  revoked_at        BIGINT NOT NULL,
  updated_at_micros BIGINT NOT NULL,
  change_id         BIGINT NOT NULL
);

CREATE TABLE tollgate_audit (
  id          TEXT PRIMARY KEY, -- sorts by time
  at          BIGINT NOT NULL,
  action      TEXT NOT NULL,
  domain      TEXT NOT NULL,
  subject     TEXT NOT NULL,
  kind        TEXT NOT NULL,    -- of the subject
  actor       TEXT NOT NULL,    -- these three are empty in an entry from format 1
  channel     TEXT NOT NULL,
  address     TEXT NOT NULL,
  before_json TEXT NOT NULL,
  after_json  TEXT NOT NULL,
  search      TEXT NOT NULL     -- in lower case, which the engines do not agree on
);
CREATE INDEX tollgate_audit_subject ON tollgate_audit (subject);
CREATE INDEX tollgate_audit_deletions ON tollgate_audit (domain, subject) WHERE action = 'account.delete';

-- The journals of format 1 that have been imported, each by the id of its seal.
CREATE TABLE tollgate_imported_journals (
  seal TEXT PRIMARY KEY
);

-- The webhooks that have not been delivered. A delivered one is deleted.
CREATE TABLE tollgate_outbox (
  id                   TEXT PRIMARY KEY, -- sorts by time
  type                 TEXT NOT NULL,
  domain               TEXT NOT NULL,
  account              TEXT NOT NULL,
  body                 TEXT NOT NULL,
  priority             BIGINT NOT NULL,  -- 0 goes before 1
  queued_at            BIGINT NOT NULL,  -- when it was added, or last retried by hand
  due_at_micros        BIGINT NOT NULL,  -- of the next attempt; 0 once it has failed for good
  claimed_until_micros BIGINT NOT NULL DEFAULT 0,
  failing_since_micros BIGINT NOT NULL DEFAULT 0,
  attempts             BIGINT NOT NULL DEFAULT 0,
  last_attempt_at      BIGINT NOT NULL DEFAULT 0,
  last_error           TEXT NOT NULL DEFAULT ''
);
CREATE INDEX tollgate_outbox_due ON tollgate_outbox (priority, due_at_micros, id);

-- The ledger's one row. Locking it is the ledger's lock, which is not the writers' lock.
CREATE TABLE tollgate_ledger (
  singleton      BOOLEAN PRIMARY KEY CHECK (singleton),
  version        BIGINT NOT NULL, -- counts the transactions that held the lock
  through_micros BIGINT NOT NULL, -- every live replica's usage before this time is booked
  took_micros    BIGINT NOT NULL  -- how long the latest roll-up took
);
INSERT INTO tollgate_ledger VALUES (TRUE, 0, 0, 0);

-- A run is one replica, from its start to its stop.
CREATE TABLE tollgate_ledger_runs (
  id             TEXT PRIMARY KEY,
  sequence       BIGINT NOT NULL, -- of its latest append
  through_micros BIGINT NOT NULL,
  live           BOOLEAN NOT NULL
);

-- The totals that runs have appended, until they are rolled up into the tables below.
CREATE TABLE tollgate_ledger_batches (
  run      TEXT NOT NULL,
  sequence BIGINT NOT NULL,
  entries  BYTEA NOT NULL,
  PRIMARY KEY (run, sequence)
);

CREATE TABLE tollgate_ledger_hours (
  domain       TEXT NOT NULL,
  account      TEXT NOT NULL,
  start_micros BIGINT NOT NULL,
  scope        TEXT NOT NULL,
  key_id       TEXT NOT NULL,
  requests     BIGINT NOT NULL,
  refused      BIGINT NOT NULL,
  cost         BIGINT NOT NULL,
  PRIMARY KEY (domain, account, start_micros, scope, key_id)
);
CREATE INDEX tollgate_ledger_hours_start ON tollgate_ledger_hours (start_micros);

CREATE TABLE tollgate_ledger_days (
  domain       TEXT NOT NULL,
  account      TEXT NOT NULL,
  start_micros BIGINT NOT NULL,
  scope        TEXT NOT NULL,
  key_id       TEXT NOT NULL,
  requests     BIGINT NOT NULL,
  refused      BIGINT NOT NULL,
  cost         BIGINT NOT NULL,
  PRIMARY KEY (domain, account, start_micros, scope, key_id)
);
CREATE INDEX tollgate_ledger_days_start ON tollgate_ledger_days (start_micros);

-- A billing period of one account, with a row for each scope. While it is open, it ends
-- on the first billing day that is not before until_micros. What was included is the
-- cost less from_credit and overage.
CREATE TABLE tollgate_ledger_periods (
  domain       TEXT NOT NULL,
  account      TEXT NOT NULL,
  start_micros BIGINT NOT NULL,
  scope        TEXT NOT NULL,
  until_micros BIGINT NOT NULL,
  end_micros   BIGINT NOT NULL,
  billing_day  SMALLINT NOT NULL,
  closed       BOOLEAN NOT NULL,
  tier         TEXT NOT NULL,
  requests     BIGINT NOT NULL,
  refused      BIGINT NOT NULL,
  cost         BIGINT NOT NULL,
  from_credit  BIGINT NOT NULL,
  overage      BIGINT NOT NULL,
  PRIMARY KEY (domain, account, start_micros, scope)
);
CREATE INDEX tollgate_ledger_periods_end ON tollgate_ledger_periods (domain, account, end_micros);
CREATE INDEX tollgate_ledger_periods_open ON tollgate_ledger_periods (until_micros) WHERE NOT closed;

-- The count of one quota in one window. The store's count is at least added less returned.
CREATE TABLE tollgate_ledger_counts (
  domain          TEXT NOT NULL,
  account         TEXT NOT NULL,
  usage_key       TEXT NOT NULL,
  start_micros    BIGINT NOT NULL,
  scope           TEXT NOT NULL,
  until_micros    BIGINT NOT NULL,
  expires_micros  BIGINT NOT NULL, -- no window that holds a later time has this count
  window_unit     SMALLINT NOT NULL,
  window_count    BIGINT NOT NULL,
  start_day       SMALLINT NOT NULL,
  added           BIGINT NOT NULL,
  returned        BIGINT NOT NULL,
  reset_micros    BIGINT NOT NULL,
  included        BIGINT NOT NULL,
  from_credit     BIGINT NOT NULL,
  overage         BIGINT NOT NULL,
  latest_micros   BIGINT NOT NULL, -- the time of the latest cost, which had the next three terms
  paid            BOOLEAN NOT NULL,
  size            BIGINT NOT NULL,
  granted         BIGINT NOT NULL,
  notified        TEXT NOT NULL,   -- a line for each quota.reached that was made
  PRIMARY KEY (domain, account, usage_key, start_micros)
);

-- The credit spent, for each scope in which an account has used a paid quota.
CREATE TABLE tollgate_ledger_credit (
  domain           TEXT NOT NULL,
  account          TEXT NOT NULL,
  scope            TEXT NOT NULL,
  spent            BIGINT NOT NULL,
  notified_granted BIGINT NOT NULL, -- what had been granted at the latest credit.spent
  version          BIGINT NOT NULL, -- the ledger's, when this or the scope's counts last changed
  PRIMARY KEY (domain, account, scope)
);
CREATE INDEX tollgate_ledger_credit_version ON tollgate_ledger_credit (version);
