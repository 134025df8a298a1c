package webhooks

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// A receiver can pause all replicas: for a time with Retry-After, or until a retry by hand with
// status 410. Its row in tollgate_webhook_receivers says so, and nothing is claimed for it meanwhile.

// longestRetryAfter bounds a pause, so that one wrong header cannot keep events until they are deleted.
const longestRetryAfter = 24 * time.Hour

// retryAfter returns how long a reply asks to be left alone, or 0. A date is on the
// receiver's clock, so it is compared with the reply's own Date if that has one.
func retryAfter(header http.Header, now time.Time) time.Duration {
	text := header.Get("Retry-After")
	seconds, _ := strconv.ParseUint(text, 10, 32) // the largest for a number that is too large, and 0 for none
	wait := time.Duration(seconds) * time.Second
	if until, err := http.ParseTime(text); err == nil {
		if sent, err := http.ParseTime(header.Get("Date")); err == nil {
			now = sent
		}
		wait = until.Sub(now)
	}
	return min(max(wait, 0), longestRetryAfter)
}

// recordPause stores what some outcomes ask of all replicas, if anything.
func recordPause(ctx context.Context, tx *database.Tx, receiverID string, outcomes []outcome, now time.Time) error {
	var wait time.Duration
	var isGone bool
	for _, o := range outcomes {
		if o.failure != nil {
			wait, isGone = max(wait, o.failure.retryAfter), isGone || o.failure.gone
		}
	}
	if wait == 0 && !isGone {
		return nil
	}
	return tx.Exec(ctx, `INSERT INTO tollgate_webhook_receivers AS r (id, paused_until_micros, gone) VALUES ($1, $2, $3)
		ON CONFLICT (id) DO UPDATE SET gone = r.gone OR excluded.gone, paused_until_micros =
			CASE WHEN r.paused_until_micros > excluded.paused_until_micros THEN r.paused_until_micros ELSE excluded.paused_until_micros END`,
		receiverID, now.Add(wait).UnixMicro(), isGone)
}

// isGone reports whether a receiver has answered 410 since the last retry by hand.
func (o *Outbox) isGone(ctx context.Context, receiverID string) (gone bool, _ error) {
	err := o.db.Scan(ctx, "SELECT gone FROM tollgate_webhook_receivers WHERE id = $1", []any{receiverID}, &gone)
	return gone, err
}

// endPauses lets all replicas send again.
func endPauses(ctx context.Context, tx *database.Tx) error {
	return tx.Exec(ctx, "DELETE FROM tollgate_webhook_receivers")
}
