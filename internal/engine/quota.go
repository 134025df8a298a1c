package engine

import (
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Exhausted is the last thing that a quota had to give, when it refuses a request.
type Exhausted string

// The things that can run out.
const (
	Quota      Exhausted = "quota"
	Credit     Exhausted = "credit"
	OverageCap Exhausted = "overage_cap"
)

// giveKeepers lets the ledger give each quota of some matches its floor.
func (e *Engine) giveKeepers(d *Decision, matches []descriptors.Match) {
	if e.Ledger == nil {
		return
	}
	for i := range matches {
		match := &matches[i]
		for charge := match.From; charge < match.To; charge++ {
			if c := &d.Charges[charge]; c.Quota != nil {
				c.Quota.Keeper = e.Ledger.Keeper(match.QuotaOwner(d.Domain.Name, d.Limits[charge]), c.Limit.Window)
			}
		}
	}
}

// SizeOf returns the size to show of a charge's limit. For a paid quota it has the credit and the overage too.
// The decision must have Results.
func (d *Decision) SizeOf(charge int) uint64 {
	if quota := d.Results[charge].Quota; quota != nil {
		return quota.Allows
	}
	return d.Charges[charge].Limit.Size
}

// exhaustedBy returns what has run out, if a charge that refused the request is that of a tier's quota.
// Nothing has if only holds are in the way.
func (d *Decision) exhaustedBy(match *descriptors.Match, charge int) Exhausted {
	l, quota := d.Limits[charge], d.Charges[charge].Quota
	switch {
	case match.Tier == "" || !descriptors.IsQuota(l.Limit):
		return ""
	case quota == nil:
		return Quota
	case !d.Results[charge].Quota.Exhausted:
		return ""
	case l.MaxOverage > 0:
		return OverageCap
	case l.Credit && (quota.Granted > 0 || l.Size == 0):
		return Credit
	}
	return Quota
}

// Room is what a quota has left. A request can have Remaining, from which Held is already taken off.
type Room struct {
	Remaining, Held, Debt uint64
}

// roomOf returns the room of a charge's quota, if that is paid or has holds. A client can tell any other's from its own usage.
func (d *Decision) roomOf(charge int) *Room {
	quota, result := d.Charges[charge].Quota, &d.Results[charge]
	if quota == nil || !quota.IsPaid() && result.Quota.Held == 0 {
		return nil
	}
	return &Room{Remaining: result.Remaining, Held: uint64(result.Quota.Held), Debt: uint64(quota.Debt(&result.Quota.Counts))}
}

// IsRefusedForHolds reports whether the quota that refused the request has room for it, but for what open requests hold.
func (d *Decision) IsRefusedForHolds() bool {
	return d.Room != nil && d.Room.Held > 0 && d.Exhausted == ""
}

// QuotaUse is what a charge did to the counts of a quota.
type QuotaUse struct {
	// OfKey is set if the quota is the API key's own.
	OfKey bool
	// Kind is the [ratelimit.KindOf] its window.
	Kind uint32
	// Entry is empty but for its window if the charge was decided without the shared
	// store. The quota's keeper then gets it from the fallback.
	Entry ratelimit.Entry
	Terms ratelimit.Terms
	// Exhausted is set if the charge was refused because its limit, which has Size, had run out.
	Exhausted bool
	Size      int64
	// Raised is set if the store had lost some of the counts.
	Raised bool
}

// quotaUseOf returns what the charge of a quota did.
func quotaUseOf(c *ratelimit.Charge, result *ratelimit.Result, ofKey bool) QuotaUse {
	use := QuotaUse{
		OfKey: ofKey, Kind: ratelimit.KindOf(c.Limit.Window), Entry: result.Quota.Entry, Terms: c.Quota.Terms,
		Size: int64(c.Limit.Size), Raised: result.Quota.Raised,
	}
	if result.Degraded {
		use.Entry.Added, use.Entry.Returned = ratelimit.Parts{}, ratelimit.Parts{}
	}
	return use
}

// withUndo returns the result of a quota's charge with what its undo returned. It leaves
// out whichever of the two was decided without the shared store.
func withUndo(spent, undo *ratelimit.Result) ratelimit.Result {
	both := *spent
	both.Quota, both.Degraded = new(*spent.Quota), false
	if spent.Degraded {
		both.Quota.Added = ratelimit.Parts{}
	}
	if !undo.Degraded {
		both.Quota.Returned = undo.Quota.Returned
	}
	return both
}
