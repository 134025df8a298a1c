package model

import "time"

// Terms are the steps of a quota, which a cost uses up in this order: its size, credit, and overage.
type Terms struct {
	Size int64
	// Granted is all the credit that the owner was ever granted and that never expires. Expiring is its
	// other credit, which is spent first. Both are empty unless TakesCredit is set.
	Granted  int64
	Expiring ByExpiry
	// AdmittedAt is set for a cost that is reported after its request's admission. It may draw on credit that has expired since.
	AdmittedAt  Time
	MaxOverage  int64
	TakesCredit bool
	// CappedAtZero is set if the quota has overage, but its owner's cap allows none. The
	// window may have some from before that cap, which a refund still gives back first.
	CappedAtZero bool
}

// IsPaid reports whether the quota has a step beyond its size.
func (t *Terms) IsPaid() bool { return t.TakesCredit || t.MaxOverage > 0 || t.CappedAtZero }

// Left returns what remains of each step at a time.
func (t *Terms) Left(counts *Counts, now Time) Parts {
	return Parts{
		Included: max(0, t.Size-counts.Included.Net()),
		Credit:   t.creditLeft(counts, now),
		Overage:  max(0, t.MaxOverage-counts.Overage.Net()),
	}
}

// Debt returns the credit that was spent beyond what was granted. Terms that take no credit have none.
func (t *Terms) Debt(counts *Counts) int64 {
	if !t.TakesCredit {
		return 0
	}
	return max(0, counts.Spent.Net()-t.Granted)
}

// Split returns the parts of one more cost. What is beyond the last step is never overage:
// it is a debt of credit if the quota takes credit, and is otherwise included.
func (t *Terms) Split(cost int64, counts *Counts, now Time) (parts Parts) {
	left := t.Left(counts, now)
	parts.Included = min(cost, left.Included)
	parts.Credit = min(cost-parts.Total(), left.Credit)
	parts.Overage = min(cost-parts.Total(), left.Overage)
	if beyond := cost - parts.Total(); t.TakesCredit {
		parts.Credit += beyond
	} else {
		parts.Included += beyond
	}
	return parts
}

// Refund returns the parts that come back of a cost whose request is not known. They are no more than the window has.
// Credit that expired so long ago that the counts have forgotten it stays spent.
func (t *Terms) Refund(cost int64, counts *Counts) Parts {
	forgotten := max(0, counts.Credit.Net()-counts.creditSpent())
	return t.RefundAbove(Parts{Credit: forgotten}, cost, counts)
}

// RefundAbove returns up to cost of what is in use above some least parts: debt first, then overage,
// credit, and what was included. A quota that is not paid returns only the last. Its window may have
// the others from an earlier plan, while another window of the same request returns its own.
func (t *Terms) RefundAbove(least Parts, cost int64, counts *Counts) (back Parts) {
	above := counts.Net().Minus(least)
	above = Parts{max(0, above.Included), max(0, above.Credit), max(0, above.Overage)}
	if !t.IsPaid() {
		return Parts{Included: min(cost, above.Included)}
	}
	back.Credit = min(cost, t.Debt(counts), above.Credit)
	back.Overage = min(cost-back.Total(), above.Overage)
	back.Credit += min(cost-back.Total(), above.Credit-back.Credit)
	back.Included = min(cost-back.Total(), above.Included)
	return back
}

// Quota makes the charge of a fixed window one whose cost is split into parts. It must not change once it is in use.
type Quota struct {
	// Terms are those of the quota, or of the paid quota that it is beside.
	Terms
	// Beside is set for a second window on a paid quota's counts. Its size is compared with all three parts.
	Beside bool
	// Keeper is nil if nothing but the store keeps the counts.
	Keeper Keeper
}

// Floor is what a replica knows of a quota before a store decides on it.
type Floor struct {
	// Counts are the least that the store's can be.
	Counts
	// Presumed is usage that the counts may lack, because replicas have decided without
	// the shared store. It takes up room, and is not split.
	Presumed int64
	// Held is what the holds have changed by, where the shared store has yet to learn of that.
	Held int64
}

// Fate is what became of an entry in the shared store.
type Fate uint8

// The fates.
const (
	// Counted is for an entry that the store made.
	Counted Fate = iota
	// Missed is for one that a replica made, and that the store surely did not.
	Missed
	// Unknown is for one that a replica made, where the store's answer was lost.
	Unknown
)

// Keeper keeps the counts of one quota outside the store, as a ledger does. Its
// methods are called on the way of a request, so they must not wait.
type Keeper interface {
	// Floor returns the highest counts that are known. For a decision without the shared
	// store, they also have the entries of which that store may have learnt.
	Floor(withoutStore bool) Floor
	// Learn takes counts that the shared store has shown.
	Learn(counts *Counts)
	// Expect takes an entry that was made without the shared store, before its fate is known.
	Expect(entry *Entry)
	// Keep takes an entry that the caller of Spend cannot know of, because it comes of a call that
	// failed or was overruled. It replaces the expected one, which may be nil.
	Keep(expected, entry *Entry, terms Terms, fate Fate)
}

// Admission is what the undo of a quota's charge needs to know of it.
type Admission struct {
	// Entry is what the charge added. For a refund or an undo, it is what came back.
	Entry
	// Before is what was in use before the charge.
	Before Parts
	// SpentBefore and DrawnBefore are the same for the counts' Spent and Drawn. The counters have only Added.
	SpentBefore int64
	DrawnBefore ByExpiry
	// EverPaid is all the credit and overage that the window had been charged by then, this charge's
	// included and whatever was returned. A store with less lacks the charge.
	EverPaid int64
}

// QuotaResult is the part of a [Result] that only the charge of a quota has.
type QuotaResult struct {
	Admission
	// Counts are as the request left them.
	Counts Counts
	// Held is the sum of the open holds.
	Held int64
	// Allows is the whole of the quota in this window: its size, with any credit and overage.
	Allows uint64
	// Exhausted is set if the charge does not fit, and would not without holds and presumed usage either.
	Exhausted bool
	// Raised is set if the store had lost usage that the floor brought back.
	Raised bool
}

var kindOfUnit = [Year + 1]uint32{Second: 1, Minute: 60, Hour: 60 * 60, Day: secondsPerDay, Week: 7 * secondsPerDay, Month: 1, Year: 12}

// KindOf returns a number that the windows of one length share: their months, or else their seconds.
func KindOf(w Window) uint32 {
	if w.Unit > Year {
		return 0
	}
	return w.Count * kindOfUnit[w.Unit]
}

// MonthsOf returns the months of the windows of a kind, or 0 if those go by seconds. The kind must be a quota's.
func MonthsOf(kind uint32) int {
	if time.Duration(kind)*time.Second >= day {
		return 0
	}
	return int(kind)
}

// IsLease reports whether a charge is for a lease: one of a concurrent limit, or the hold of a quota.
func IsLease(c *Charge) bool { return c.Limit.Algorithm == Concurrent || c.Quota != nil && c.Reserve }

// KeeperOf returns the keeper of a charge's counts, or nil.
func KeeperOf(c *Charge) Keeper {
	if c.Quota == nil {
		return nil
	}
	return c.Quota.Keeper
}
