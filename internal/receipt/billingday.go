package receipt

import (
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// FollowBillingDays moves the receipt's monthly windows to their accounts' billing days, where
// one has moved since the admission and the period has ended since too. Usage is then carried
// until the new day, and a charge under the old one would start a fresh count.
func (r *Receipt) FollowBillingDays(live descriptors.LiveDomain, now time.Time) {
	for i := range r.parts {
		p := &r.parts[i]
		terms := live.Terms(p.account)
		if terms == nil {
			continue
		}
		end := terms.FormerPeriodEnd
		if r.AdmittedAt.Before(end) && !now.Before(end) {
			p.moveBillingDay(max(1, terms.BillingDay), ratelimit.TimeOf(end))
		}
	}
}

func (p *part) moveBillingDay(day uint8, formerEnd ratelimit.Time) {
	for i := range p.items {
		it := &p.items[i]
		w := &it.limit.Window
		if w.StartDay != 0 && w.StartDay != day {
			w.StartDay, w.FormerEnd = day, formerEnd
		}
	}
}
