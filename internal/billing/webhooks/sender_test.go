package webhooks

import (
	"context"
	"flag"
	"net/http"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/test/rig"
)

var manyEvents = flag.Int("events", 300, "how many events three senders share")

func TestAReceiverThatWasDownGetsTheEventUnderOneID(t *testing.T) {
	onEachEngine(t, func(t *testing.T, f *fleet) {
		f.receiver.answerWith(hangUp)
		sender := f.newSender()
		f.run(sender)
		f.add(QuotaReached, 1)
		for attempts := 1; attempts <= 3; attempts++ {
			rig.Eventually(t, "an attempt has failed", func() bool {
				failing := f.list(Failing).Items
				return len(failing) == 1 && failing[0].Attempts == attempts
			})
			if attempts == 3 {
				rig.Eventually(t, "it is counted", func() bool { return sender.Stats().Counts == Counts{Failing: 1, Delay: 2 * time.Hour} })
				f.receiver.answerWith(status(http.StatusOK))
			}
			f.now.Advance(time.Hour)
		}
		f.waitUntilEmpty()

		const body = `{"type":"quota.reached","timestamp":"2030-01-01T00:00:00Z","data":{"account":"account-0"}}`
		arrivals := f.receiver.arrived()
		for _, got := range arrivals {
			if got.id != arrivals[0].id || got.body != body {
				t.Errorf("got %+v, want %s under the id %s", got, body, arrivals[0].id)
			}
		}
		if stats := sender.Stats(); len(arrivals) != 4 || stats.Delivered != 1 || stats.Errors != 3 {
			t.Errorf("%d attempts arrived, and the sender counted %+v", len(arrivals), stats)
		}
	})
}

func TestThreeSendersDeliverEachEventOnce(t *testing.T) {
	onEachEngine(t, func(t *testing.T, f *fleet) {
		for range 3 {
			sender := f.newSender()
			sender.countInterval = countInterval // counting a large outbox often would take all the time
			f.run(sender)
		}
		f.add(CreditSpent, 1)
		f.waitUntilEmpty()
		f.add(PeriodClosed, *manyEvents)
		for some := 0; some < *manyEvents; some += 1000 {
			rig.EventuallyEvery(t, 250*time.Millisecond, "another thousand arrive", func() bool { return len(f.receiver.arrived()) > some })
		}
		f.waitUntilEmpty()

		arrivals, ids := f.receiver.arrived(), map[string]bool{}
		for _, a := range arrivals {
			ids[a.id] = true
		}
		if want := 1 + *manyEvents; len(arrivals) != want || len(ids) != want {
			t.Errorf("%d webhooks arrived under %d ids, want %d", len(arrivals), len(ids), want)
		}
	})
}

func TestAHungReceiverHoldsNothingAndGetsFewAttempts(t *testing.T) {
	onEachEngine(t, func(t *testing.T, f *fleet) {
		f.receiver.answerWith(hang)
		f.add(PeriodClosed, 200)
		sender := f.newSender()
		stop := f.run(sender)
		rig.Eventually(t, "the attempts hang", func() bool { return len(f.receiver.arrived()) == initialInFlight })

		// A write through the sender's own pool can lock every row.
		ctx := t.Context()
		rig.Must(t, sender.outbox.db.Write(ctx, func(tx *database.Tx) error {
			return tx.Exec(ctx, "UPDATE tollgate_outbox SET domain = 'other'")
		}))
		stop()
		if got := len(f.receiver.arrived()); got != initialInFlight {
			t.Errorf("the receiver got %d attempts, want %d", got, initialInFlight)
		}
		if waiting := f.list(Waiting).Total; waiting != 200 {
			t.Errorf("%d are waiting; an interrupted attempt must not count", waiting)
		}

		// The clock stands still, so all arrive only if the sender released its claims.
		f.receiver.answerWith(status(http.StatusOK))
		f.run(f.newSender())
		f.waitUntilEmpty()
	})
}

func TestAnAttemptTimesOut(t *testing.T) {
	onEachEngine(t, func(t *testing.T, f *fleet) {
		f.receiver.answerWith(hang)
		f.add(QuotaReached, 1)
		sender := f.newSender()
		sender.attemptTimeout = 50 * time.Millisecond
		f.run(sender)
		rig.Eventually(t, "the attempt has failed", func() bool { return f.list(Failing).Total == 1 })
		if got := f.list(Failing).Items[0].LastError; got != "no reply in time" {
			t.Errorf("the error is %q", got)
		}
	})
}

func TestAnOutcomeWaitsForTheDatabase(t *testing.T) {
	onEachEngine(t, func(t *testing.T, f *fleet) {
		ctx, sender := t.Context(), f.newSender()
		f.add(QuotaReached, 1)
		rig.Must(t, sender.recordAndSend(ctx))
		sender.collect(<-sender.ended)

		rig.Must(t, f.db.Exec(ctx, "ALTER TABLE tollgate_outbox RENAME TO away"))
		if sender.recordAndSend(ctx) == nil {
			t.Fatal("the outcome was recorded with no table")
		}
		rig.Must(t, f.db.Exec(ctx, "ALTER TABLE away RENAME TO tollgate_outbox"))
		rig.Must(t, sender.recordAndSend(ctx))
		f.waitUntilEmpty()
	})
}

func TestSendingNeedsNoWritersLock(t *testing.T) {
	t.Parallel()
	f := newFleet(t, rig.SharedPostgres(t).NewDatabase(t))
	rig.Must(t, f.connect().db.WriteLarge(context.Background(), func(tx *database.Tx) error {
		rig.Must(t, tx.LockWriters(t.Context()))
		f.run(f.newSender())
		f.add(QuotaReached, 1)
		f.waitUntilEmpty()
		return nil
	}))
}

func TestOldDeliveriesArePruned(t *testing.T) {
	onEachEngine(t, func(t *testing.T, f *fleet) {
		f.add(PeriodClosed, 3)
		f.now.Advance(time.Second)
		f.add(QuotaReached, 1)
		rig.Must(t, f.db.Exec(t.Context(), "UPDATE tollgate_outbox SET attempts = 1, due_at_micros = 0"))
		sender := f.newSender()
		f.run(sender)
		rig.Eventually(t, "all are counted", func() bool { return sender.Stats().Counts == Counts{Failed: 4} })
		f.now.Advance(retention)
		rig.Eventually(t, "only the newest is left", func() bool { return sender.Stats().Counts == Counts{Failed: 1} })
	})
}
