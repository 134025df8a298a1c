package customer

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tollgate-rls/tollgate/internal/billing/ledger"
)

func TestASlowDatabaseDoesNotUseUpTheCallsTime(t *testing.T) {
	for _, timeLeft := range []time.Duration{20 * time.Millisecond, ledgerTime, time.Second} {
		synctest.Test(t, func(t *testing.T) {
			viewer := NewViewer(nil, &ledger.Ledger{})
			for range maxLedgerReads {
				viewer.reading <- struct{}{} // a read that the database has not answered
			}
			call, cancel := context.WithTimeout(t.Context(), timeLeft)
			defer cancel()

			period := viewer.currentPeriod(call, "api", "acme")
			synctest.Wait()
			if period != nil || call.Err() != nil {
				t.Errorf("with %s left, the period is %v and the call ended with %v", timeLeft, period, call.Err())
			}
		})
	}
}
