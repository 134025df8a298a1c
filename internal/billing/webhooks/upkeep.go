package webhooks

import (
	"context"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

const (
	// countInterval is how often a sender counts the outbox.
	countInterval = 5 * time.Second
	// retention is how long an undelivered event is kept after it was added, or last retried by hand.
	retention = 30 * 24 * time.Hour
	// pruneRows is the most rows that one transaction prunes, so that it is short.
	pruneRows = 5000
)

// Counts say what is in the outbox.
type Counts struct {
	// Waiting, Failing and Failed are the numbers of deliveries in each [State].
	Waiting, Failing, Failed int
	// Delay is how long the oldest that is waiting or failing has been queued.
	Delay time.Duration
	// expired is the number that are past their retention.
	expired int
}

// countAndPrune keeps the sender's counts current and deletes old rows, until ctx ends.
func (s *Sender) countAndPrune(ctx context.Context) {
	for {
		// Errors are left to the sending loop to report, since it uses the same table.
		counts, err := s.outbox.count(ctx)
		if err == nil {
			s.counts.Store(&counts)
		}
		if err == nil && counts.expired > 0 {
			pruned, err := s.outbox.prune(ctx)
			if err == nil && pruned > 0 {
				s.log.Warn("deleted webhooks that were not delivered in 30 days", "count", pruned)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(s.countInterval):
		}
	}
}

// count reads the outbox's counts.
func (o *Outbox) count(ctx context.Context) (Counts, error) {
	now, err := databaseTime(ctx, &o.db.Session)
	if err != nil {
		return Counts{}, err
	}
	const query = `SELECT
		count(*) FILTER (WHERE ` + isWaiting + `),
		count(*) FILTER (WHERE ` + isFailing + `),
		count(*) FILTER (WHERE ` + isFailed + `),
		count(*) FILTER (WHERE queued_at < $1),
		coalesce(min(queued_at) FILTER (WHERE NOT ` + isFailed + `), $2)
		FROM tollgate_outbox`
	var c Counts
	var oldest int64
	err = o.db.Scan(ctx, query, []any{now.Add(-retention).Unix(), now.Unix()}, &c.Waiting, &c.Failing, &c.Failed, &c.expired, &oldest)
	c.Delay = time.Duration(max(0, now.Unix()-oldest)) * time.Second
	return c, err
}

// prune deletes up to pruneRows of the deliveries that are past their retention, and returns how many.
func (o *Outbox) prune(ctx context.Context) (pruned int, err error) {
	err = o.db.Write(ctx, func(tx *database.Tx) error {
		now, err := databaseTime(ctx, &tx.Session)
		if err != nil {
			return err
		}
		expired := "SELECT id FROM tollgate_outbox WHERE queued_at < $1 LIMIT $2" + tx.SkipLocked()
		pruned, err = countChanged(ctx, tx, "DELETE FROM tollgate_outbox WHERE id IN ("+expired+")", now.Add(-retention).Unix(), pruneRows)
		return err
	})
	return pruned, err
}
