package webhooks

import (
	"context"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// claimTime is how long a claim keeps other replicas from a delivery. It is
// enough for an attempt and for recording its outcome.
const claimTime = 2 * attemptTimeout

// selectDue finds the deliveries that may be claimed at the time $1 for the receiver $3, in the
// order of their index. Naming both priorities lets that index skip those that are not due.
const selectDue = `SELECT id FROM tollgate_outbox
	WHERE priority IN (0, 1) AND due_at_micros BETWEEN 1 AND $1 AND claimed_until_micros <= $1
		AND NOT EXISTS (SELECT 1 FROM tollgate_webhook_receivers r WHERE r.id = $3 AND (r.gone OR r.paused_until_micros > $1))
	ORDER BY priority, due_at_micros, id LIMIT $2`

// claim is a delivery that this replica may attempt.
type claim struct {
	ID   string `db:"id"`
	Body []byte `db:"body"`
	// UntilMicros is when the claim lapses. It also tells this claim from a later one.
	UntilMicros int64 `db:"claimed_until_micros"`
	// FailingSinceMicros is the time of the first failed attempt, or 0.
	FailingSinceMicros int64 `db:"failing_since_micros"`
}

// outcome is what became of a claim.
type outcome struct {
	claim
	// failure is nil if the event was delivered.
	failure *failure
	// interrupted is set if the replica stopped before the reply. Such an attempt does not count.
	interrupted bool
}

// anyDue reports whether there is a delivery to claim. It only reads, so an idle replica takes no lock.
func (o *Outbox) anyDue(ctx context.Context, receiverID string) (bool, error) {
	now, err := databaseTime(ctx, &o.db.Session)
	if err != nil {
		return false, err
	}
	var id string
	err = o.db.Scan(ctx, selectDue, []any{now.UnixMicro(), 1, receiverID}, &id)
	return id != "", err
}

// recordAndClaim stores outcomes, and then claims up to most deliveries, in one
// transaction. After an error it may be called again with the same outcomes.
func (o *Outbox) recordAndClaim(ctx context.Context, receiverID string, outcomes []outcome, most int) ([]claim, error) {
	var claims []claim
	err := o.db.Write(ctx, func(tx *database.Tx) error {
		now, err := databaseTime(ctx, &tx.Session)
		if err != nil {
			return err
		}
		if err := record(ctx, tx, outcomes, now); err != nil {
			return err
		}
		if err := recordPause(ctx, tx, receiverID, outcomes, now); err != nil {
			return err
		}
		claims, err = claimDue(ctx, tx, receiverID, most, now)
		return err
	})
	if err != nil {
		return nil, err
	}
	return claims, nil
}

// record deletes the deliveries that arrived, and ends the claims on the others.
func record(ctx context.Context, tx *database.Tx, outcomes []outcome, now time.Time) error {
	var delivered []any
	for _, o := range outcomes {
		var err error
		switch {
		case o.failure == nil:
			delivered = append(delivered, o.ID)
		case o.interrupted:
			err = tx.Exec(ctx, "UPDATE tollgate_outbox SET claimed_until_micros = 0 WHERE id = $1 AND claimed_until_micros = $2", o.ID, o.UntilMicros)
		default:
			err = recordFailure(ctx, tx, o, now)
		}
		if err != nil {
			return err
		}
	}
	if len(delivered) == 0 {
		return nil
	}
	return tx.Queue(ctx, "DELETE FROM tollgate_outbox WHERE id IN ("+tx.Placeholders(len(delivered))+")", delivered...)
}

// recordFailure sets a delivery's next attempt, or fails it for good. It changes
// nothing if another replica has taken the claim over.
func recordFailure(ctx context.Context, tx *database.Tx, o outcome, now time.Time) error {
	failingSince := now
	if o.FailingSinceMicros != 0 {
		failingSince = time.UnixMicro(o.FailingSinceMicros)
	}
	var dueMicros int64
	if next, retry := nextAttempt(failingSince, now); retry && !o.failure.gone {
		dueMicros = max(next.UnixMicro(), now.Add(o.failure.retryAfter).UnixMicro())
	}
	return tx.Exec(ctx, `UPDATE tollgate_outbox
		SET due_at_micros = $1, failing_since_micros = $2, last_attempt_at = $3, last_error = $4,
			attempts = attempts + 1, claimed_until_micros = 0
		WHERE id = $5 AND claimed_until_micros = $6`,
		dueMicros, failingSince.UnixMicro(), now.Unix(), o.failure.reason, o.ID, o.UntilMicros)
}

// claimDue claims up to most of the deliveries that are due.
func claimDue(ctx context.Context, tx *database.Tx, receiverID string, most int, now time.Time) ([]claim, error) {
	if most == 0 {
		return nil, nil
	}
	if err := tx.AvoidSorting(ctx); err != nil {
		return nil, err
	}
	until := now.Add(claimTime).UnixMicro()
	// Without MATERIALIZED, PostgreSQL may run the SELECT more than once, and claim too many.
	statement := "WITH due AS MATERIALIZED (" + selectDue + tx.SkipLocked() + `)
		UPDATE tollgate_outbox SET claimed_until_micros = $4 WHERE id IN (SELECT id FROM due)
		RETURNING id, body, claimed_until_micros, failing_since_micros`
	return database.All[claim](ctx, &tx.Session, statement, now.UnixMicro(), most, receiverID, until)
}
