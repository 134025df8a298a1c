package webhooks

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestAnEventIsQueuedOnlyIfItsTransactionCommits(t *testing.T) {
	onEachEngine(t, func(t *testing.T, f *fleet) {
		ctx, errLater := t.Context(), errors.New("a later step failed")
		events := []Event{{Type: CreditSpent, Data: json.RawMessage(`{}`)}}
		err := f.db.Write(ctx, func(tx *database.Tx) error {
			rig.Must(t, f.Add(ctx, tx, events))
			return errLater
		})
		if !errors.Is(err, errLater) {
			t.Fatal(err)
		}
		var none *Outbox
		rig.Must(t, f.db.Write(ctx, func(tx *database.Tx) error { return none.Add(ctx, tx, events) }))
		events[0].Data = json.RawMessage(`{`)
		if f.db.Write(ctx, func(tx *database.Tx) error { return f.Add(ctx, tx, events) }) == nil {
			t.Error("data that is not JSON was taken")
		}
		if got := f.list(Waiting); got.Total != 0 {
			t.Errorf("the outbox has %+v", got)
		}
	})
}

func TestRetriesBackOffForFourDays(t *testing.T) {
	onEachEngine(t, func(t *testing.T, f *fleet) {
		f.add(QuotaReached, 1)
		f.fail(f.claim(1)[0])
		var waits []time.Duration
		for f.list(Failing).Total == 1 {
			var dueMicros int64
			rig.Must(t, f.db.Scan(t.Context(), "SELECT due_at_micros FROM tollgate_outbox", nil, &dueMicros))
			due := time.UnixMicro(dueMicros)
			waits = append(waits, due.Sub(f.now.Now()))
			f.now.Set(due.Add(-time.Millisecond))
			if len(f.claim(1)) > 0 {
				t.Fatalf("retry %d came early", len(waits))
			}
			f.now.Set(due)
			f.fail(f.claim(1)[0])
		}
		backsOff := waits[0] <= 2*time.Second && waits[5] > 20*time.Second && waits[20] > 50*time.Minute && waits[20] <= time.Hour
		if took := f.now.Now().Sub(testStart); !backsOff || took != 96*time.Hour {
			t.Errorf("it failed after %v, with the waits %v", took, waits)
		}
		failed := f.list(Failed).Items[0]
		if failed.Attempts != len(waits)+1 || failed.LastError != "status 500" || !failed.NextAttemptAt.IsZero() {
			t.Errorf("after %d retries it is %+v", len(waits), failed)
		}
		f.now.Advance(48 * time.Hour)
		if len(f.claim(1)) > 0 {
			t.Fatal("a failed delivery was claimed")
		}

		rig.Must(t, f.Retry(t.Context(), failed.ID))
		f.fail(f.claim(1)[0])
		again := f.list("").Items[0]
		if again.State != Failing || again.ID != failed.ID || again.NextAttemptAt.Sub(f.now.Now()) > 2*time.Second {
			t.Errorf("a retry by hand must begin anew, but gives %+v", again)
		}
	})
}

func TestAKilledReplicasClaimIsTakenOver(t *testing.T) {
	onEachEngine(t, func(t *testing.T, f *fleet) {
		f.add(QuotaReached, 1)
		first := f.claim(5)[0]
		f.now.Advance(claimTime - time.Second)
		rig.Must(t, f.Retry(t.Context(), first.ID))
		if len(f.claim(5)) > 0 {
			t.Fatal("a claim was taken over early")
		}
		f.now.Advance(time.Second)
		if second := f.claim(5); len(second) != 1 || second[0].ID != first.ID {
			t.Fatalf("the next replica claimed %+v", second)
		}
		f.fail(first)
		if f.list(Waiting).Total != 1 {
			t.Error("an outcome was recorded under a claim that had been taken over")
		}
	})
}

func TestAWarningGoesAheadOfClosedPeriods(t *testing.T) {
	onEachEngine(t, func(t *testing.T, f *fleet) {
		f.add(PeriodClosed, 250)
		f.now.Advance(time.Minute)
		f.add(QuotaReached, 1)
		if got := f.claim(1); len(got) != 1 || !strings.Contains(string(got[0].Body), QuotaReached) {
			t.Errorf("claimed %+v", got)
		}
	})
}

func TestDeliveriesAreListedInPagesAndRetriedTogether(t *testing.T) {
	onEachEngine(t, func(t *testing.T, f *fleet) {
		ctx := t.Context()
		f.add(PeriodClosed, 7)
		for _, c := range f.claim(5) {
			f.fail(c)
		}
		var accounts []string
		for query := (Query{Limit: 2}); ; {
			page, err := f.List(ctx, query)
			rig.Must(t, err)
			for _, d := range page.Items {
				accounts = append(accounts, strings.TrimPrefix(d.Account, "account-"))
			}
			query.After = page.Next
			if page.Next == "" {
				break
			}
		}
		if got := strings.Join(accounts, " "); got != "0 1 2 3 4" {
			t.Errorf("the pages have the accounts %s", got)
		}
		for account, want := range map[string]int{"account-3": 1, "account-6": 0, "\x00\xff": 0} {
			page, err := f.List(ctx, Query{Account: account, Limit: 2})
			if err != nil || page.Total != want || len(page.Items) != want {
				t.Errorf("%q has %+v, %v", account, page, err)
			}
		}

		retried, err := f.RetryAll(ctx)
		rig.Must(t, err)
		if due := len(f.claim(10)); retried != 5 || due != 7 {
			t.Errorf("%d were retried, and %d are due", retried, due)
		}
	})
}
