package ledger

import (
	"context"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// CurrentPeriod is an account's billing period, with a row for each scope that it has used.
type CurrentPeriod struct {
	Start, End time.Time
	// Through is as in [Result].
	Through time.Time
	Rows    []Row
}

// CurrentPeriod reads an account's period as it is booked. It is one query and causes no
// roll-up, since any customer can ask for it.
func (l *Ledger) CurrentPeriod(ctx context.Context, domain, account string) (CurrentPeriod, error) {
	now, through := l.now(), ratelimit.Time(l.booked.Load())
	page := l.newPage(domain, []string{account})
	if err := page.readPeriods(ctx, &l.db.Session, now-2*longestPeriod); err != nil {
		return CurrentPeriod{}, err
	}
	a := page.accounts[0]
	p := a.periodAt(now, through-closingDelay)
	rows := l.withScopeNames(domain, a.rowsOf(p))
	return CurrentPeriod{Start: timeOf(p.start), End: timeOf(p.end), Through: timeOf(through).Truncate(time.Second), Rows: rows}, nil
}
