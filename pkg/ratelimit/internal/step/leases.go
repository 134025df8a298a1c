package step

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
)

const (
	// slotsPerLease is how many slots the length of a lease is divided into.
	slotsPerLease = 100
	// LeaseRetention is how long a usage outlasts its last lease, so that the next
	// call can still count the leases that expired.
	LeaseRetention = time.Hour
	// leaseRetryAfter is the wait that a full concurrent limit gives. Any
	// of its requests may end at any moment.
	leaseRetryAfter = time.Second

	slotCountBytes = 4
)

// leases is the usage of a concurrent limit, or the holds of a quota. Leases that end at about
// the same time are counted together, in a slot. So a usage has about a hundred slots at most,
// however many leases are open.
type leases struct {
	// since is when the usage began or was last set. A lease from before then is
	// not in it, so giving that back must not free another.
	since model.Time
	// slots are in the order of their ends.
	slots []slot

	// The other fields are not stored.

	// areHolds is set for a quota's, whose slots count costs and so need larger numbers.
	areHolds bool
	// isEstimate is set if the slots may lack other replicas' leases; see [State.Estimate].
	isEstimate bool
	// expired is how many leases have been removed, and not yet counted in a result.
	expired model.Amount
}

// slot is the leases that end at one time.
type slot struct {
	end model.Time
	// count is negative if leases from an outage were given back before they were added.
	count model.Amount
}

// SlotWidth returns the time between the ends of two slots of a concurrent limit.
func SlotWidth(l *model.Limit) model.Time { return Micros(l.Lease) / slotsPerLease }

// LeaseEnd returns when a lease ends unless it is given back: at the end of its slot.
//
// A lease from an outage has a slot that ends a microsecond earlier. Its undo may reach
// the shared store before it does, and must not free another lease meanwhile.
func LeaseEnd(l *model.Limit, takenAt model.Time, degraded bool) model.Time {
	width := SlotWidth(l)
	end := (takenAt + Micros(l.Lease) + width - 1) / width * width
	if degraded {
		return end - 1
	}
	return end
}

// open returns how many leases are open at now.
func (u *leases) open(now model.Time) (open model.Amount) {
	for _, s := range u.slots {
		counts := s.count > 0 || u.isEstimate
		if s.end > now && counts {
			open = min(open+s.count, MaxAmount)
		}
	}
	return max(0, open)
}

// lastEnd returns when the last slot ends, or 0 if there is none.
func (u *leases) lastEnd() model.Time {
	if len(u.slots) == 0 {
		return 0
	}
	return u.slots[len(u.slots)-1].end
}

// removeExpired removes the slots that have ended.
func (u *leases) removeExpired(now model.Time) {
	ended := 0
	for ended < len(u.slots) && u.slots[ended].end <= now {
		u.expired += max(0, u.slots[ended].count)
		ended++
	}
	u.slots = u.slots[ended:]
	if len(u.slots) == 0 {
		u.since = now
	}
}

// change adds the leases of a charge or, if amount is negative, gives them back.
func (u *leases) change(c *model.Charge, amount model.Amount, now model.Time) {
	u.removeExpired(now)
	takenAt, degraded := now, false
	if c.Op == model.Undo || c.Op == model.AddLeases {
		takenAt, degraded = c.Undoes.At, c.Undoes.Degraded
	} else {
		u.since = min(u.since, now) // the clock may have stepped back
	}
	end := LeaseEnd(&c.Limit, takenAt, degraded)

	// Only a lease from an outage can arrive after its undo. Any other is here already, or never will be.
	if c.Op == model.Undo && !degraded && !u.isEstimate {
		if takenAt < u.since {
			return
		}
		_, count, _ := u.find(end)
		amount = max(amount, -max(0, count))
	}
	u.add(end, amount, now)
}

// find returns the index and the count of the slot with an end, or else the index at which it belongs.
func (u *leases) find(end model.Time) (at int, count model.Amount, found bool) {
	at, found = slices.BinarySearchFunc(u.slots, end, func(s slot, end model.Time) int { return cmp.Compare(s.end, end) })
	if found {
		count = u.slots[at].count
	}
	return at, count, found
}

// add changes the count of the slot with an end.
func (u *leases) add(end model.Time, amount model.Amount, now model.Time) {
	at, count, found := u.find(end)
	most := model.Amount(math.MaxInt32)
	if u.areHolds {
		most = MaxAmount
	}
	count = min(max(count+amount, -most), most)
	switch {
	case found && count == 0:
		u.slots = slices.Delete(u.slots, at, at+1)
	case found:
		u.slots[at].count = count
	case count != 0 && end > now:
		u.slots = slices.Insert(u.slots, at, slot{end, count})
	}
}

// countBytes returns the length of a slot's count when it is stored.
func (u *leases) countBytes() int {
	if u.areHolds {
		return numberBytes
	}
	return slotCountBytes
}

// encodeLeases writes since, and then the end and the count of each slot.
func encodeLeases(u *leases) model.Usage {
	if len(u.slots) == 0 {
		return ""
	}
	b := appendNumber(make([]byte, 0, numberBytes+len(u.slots)*(numberBytes+u.countBytes())), u.since, numberBytes)
	for _, s := range u.slots {
		b = appendNumber(b, s.end, numberBytes)
		b = appendNumber(b, s.count, u.countBytes())
	}
	return model.Usage(b)
}

// decode reads a usage into leases that are empty.
func (u *leases) decode(usage model.Usage) {
	slotBytes := numberBytes + u.countBytes()
	if len(usage)%slotBytes != numberBytes {
		return
	}
	r := reader(usage)
	u.since, u.slots = r.time(), make([]slot, 0, len(usage)/slotBytes+1)
	for r != "" {
		u.slots = append(u.slots, slot{end: r.time(), count: model.Amount(r.signedNumber(u.countBytes()))})
	}
}
