package quota

import "github.com/tollgate-rls/tollgate/pkg/ratelimit"

// Standing is what the ledger has booked of one account's paid quotas in one scope.
// Its zero value is that of an account that has used nothing.
type Standing struct {
	// Through is the time before which the ledger has every cost.
	Through ratelimit.Time
	// Spent is all the credit that the account has spent in the scope.
	Spent int64
	// Counts are the scope's recent counts, oldest first. They do not change.
	Counts []Count
}

// Count is the ledger's record of one quota's count, in one window.
type Count struct {
	// Key is the count's key in the store.
	Key string
	// Start is when its window began. As in the store, the count applies to any window
	// that starts before Until, so that a moved billing day grants no fresh quota.
	Start, Until ratelimit.Time
	Split
}

// Holds reports whether the count is the one that a window has at a time.
func (c *Count) Holds(window ratelimit.Window, at ratelimit.Time) bool {
	start, _ := ratelimit.WindowAt(window, at)
	return c.Start <= at && c.Until > start
}

// Allowance is what a paid quota allows an account, given its terms and its standing.
type Allowance struct {
	Terms
	// booked is the split of the window that was running at the standing's Through.
	booked Split
	// bookedUntil is the time from which a window that starts is a later one.
	bookedUntil ratelimit.Time
	// spent is the credit spent up to and including booked.
	spent int64
}

// Allowance returns the allowance of the quota that a charge is for.
func (s *Standing) Allowance(charge *ratelimit.Charge, terms Terms) Allowance {
	a := Allowance{Terms: terms, bookedUntil: s.Through + 1, spent: s.Spent}
	for i := range s.Counts {
		count := &s.Counts[i]
		switch {
		case count.Key != charge.Key:
		case count.Start > s.Through:
			a.spent -= count.FromCredit // the store's count has it
		case count.Holds(charge.Limit.Window, s.Through):
			a.booked, a.bookedUntil = count.Split, count.Until
		}
	}
	return a
}

// balance returns the credit that was left after what is booked.
func (a *Allowance) balance() int64 { return max(0, a.Granted-a.spent) }

// Extend gives a charge of the quota the size that includes credit and overage.
func (a *Allowance) Extend(charge *ratelimit.Charge) {
	// What was included under a larger size stays included, and so does overage under a higher cap.
	included := max(a.Size, a.booked.Included)
	size := included + a.booked.FromCredit + a.balance() + max(a.MaxOverage, a.booked.Overage)
	size = min(size, ratelimit.MaxWindowSize)
	nextWindowSize := min(a.Size+a.balance()+a.MaxOverage, size)

	charge.Limit.Size = uint64(size)
	if a.balance() > 0 || size > nextWindowSize {
		charge.Carry = &ratelimit.Carry{
			Since: a.bookedUntil,
			Least: uint64(size - nextWindowSize),
			Above: uint64(min(included+a.booked.FromCredit+a.booked.Overage, ratelimit.MaxWindowSize)),
			Most:  uint64(a.balance()),
		}
	}
}

// Level returns the split of the count that the store has shown for a charge of
// the quota, and the credit that is then left.
func (a *Allowance) Level(charge *ratelimit.Charge, result *ratelimit.Result) (level Split, balance int64) {
	level = a.booked
	if start, _ := ratelimit.WindowAt(charge.Limit.Window, result.At); start >= a.bookedUntil {
		level = Split{}
	}
	unbooked := level.Next(int64(result.Used)-level.Total(), a.Terms, a.spent)
	return level.Plus(unbooked), max(0, a.Granted-a.spent-unbooked.FromCredit)
}

// NextWindowAdmits reports whether a cost that was refused would fit once the window
// has ended. remaining is what the refusal left.
func (a *Allowance) NextWindowAdmits(cost, remaining uint64) bool {
	creditLeft := min(uint64(a.balance()), remaining)
	return cost <= uint64(a.Size+a.MaxOverage)+creditLeft
}

// Setting sets the count of one of an account's quotas, as a reset or an import does.
type Setting struct {
	Account string
	// Charge is one of the quota, with no cost and with the quota's own size.
	Charge ratelimit.Charge
	// Scope is the id of the quota's scope.
	Scope string
	Terms Terms
	// Included is how much of the quota's own size is to be used.
	Included int64
}
