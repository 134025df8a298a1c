package webhooks

import (
	"testing"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestAClaimReadsLittleOfAnOutboxThatHasJustFilled(t *testing.T) {
	t.Parallel()
	f, ctx := newFleet(t, rig.StartPostgres(t, "autovacuum=off").NewDatabase(t)), t.Context()
	f.add(PeriodClosed, 30_000)
	// The planner's guess goes by the size of the table, so the bodies need a real length.
	rig.Must(t, f.db.WriteLarge(ctx, func(tx *database.Tx) error {
		return tx.Exec(ctx, "UPDATE tollgate_outbox SET body = body || repeat(' ', 250)")
	}))

	var before, after int
	var claims []claim
	rig.Must(t, f.db.Write(ctx, func(tx *database.Tx) (err error) {
		const rowsRead = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'tollgate_outbox'"
		rig.Must(t, tx.Scan(ctx, rowsRead, nil, &before))
		claims, err = claimDue(ctx, tx, "receiver", maxInFlight, f.now.Now())
		rig.Must(t, err)
		return tx.Scan(ctx, rowsRead, nil, &after)
	}))
	if read := after - before; len(claims) != maxInFlight || read > 4*maxInFlight {
		t.Errorf("%d claims took %d rows to find", len(claims), read)
	}
}
