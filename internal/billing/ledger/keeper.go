package ledger

import (
	"math"
	"slices"
	"sync"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// quotaOwner is what this replica knows of the quotas of one account or key in one scope.
type quotaOwner struct {
	descriptors.QuotaOwner
	ledger *Ledger

	// mu guards the rest, and the keepers' fields too.
	mu sync.Mutex
	// spent is the credit spent, which the quotas share.
	spent   ratelimit.Counter
	keepers []*keeper
	// first and firstList back keepers. Most owners have one, which a request then finds in the same memory.
	first     keeper
	firstList [1]*keeper
}

// keeper is the [ratelimit.Keeper] of an owner's quotas with one length of window.
type keeper struct {
	owner *quotaOwner
	kind  uint32
	// counts are the highest that the ledger or the store has shown, with all that this replica
	// has counted apart. Their Spent is the owner's; see [keeper.change].
	counts ratelimit.Counts
	// local has the entries that were made without the shared store, until the ledger has what
	// every replica used at their time.
	local []localEntry
}

// localEntry is the sum of a keeper's local entries with one fate in one batch.
type localEntry struct {
	ratelimit.Entry
	// fate is Missed or Unknown. It is Unknown while their calls are on their way, too.
	fate ratelimit.Fate
	// sequence is that of the batch, or notRecorded. at is the time of the latest entry.
	sequence int64
	at       ratelimit.Time
	// booked is set once the keeper's counts have the batch.
	booked bool
}

// isUncertain reports whether the keeper's counts lack the entry, which the shared store may or may not have.
func (e *localEntry) isUncertain() bool { return e.fate == ratelimit.Unknown && !e.booked }

// notRecorded is the sequence number of entries whose calls are on their way.
const notRecorded = math.MaxInt64

// keeperOf returns the keeper of a kind, which it adds if need be.
func (o *quotaOwner) keeperOf(kind uint32) *keeper {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, k := range o.keepers {
		if k.kind == kind {
			return k
		}
	}
	k := &o.first
	if o.keepers == nil {
		o.keepers = o.firstList[:0]
	} else {
		k = &keeper{}
	}
	k.owner, k.kind = o, kind
	o.keepers = append(o.keepers, k)
	return k
}

// Floor implements [ratelimit.Keeper]. For each cost that this replica has admitted without
// the shared store, it presumes as much again for each other replica.
func (k *keeper) Floor(withoutStore bool) ratelimit.Floor {
	k.owner.mu.Lock()
	defer k.owner.mu.Unlock()
	floor := ratelimit.Floor{Counts: k.counts}
	floor.Spent = k.owner.spent
	if len(k.local) == 0 {
		return floor
	}

	for i := range k.local {
		if e := &k.local[i]; e.isUncertain() && withoutStore {
			floor.Add(&e.Entry, false)
		}
	}

	var own, uncertain int64
	for i := range k.local {
		e := &k.local[i]
		cost := e.Added.Total() - e.Returned.Total()
		if isForgiven := e.EndsBefore(floor.Span) || e.Epoch < floor.Epoch; isForgiven {
			cost = e.Added.Credit - e.Returned.Credit
		}
		own = addCosts(own, cost)
		if e.isUncertain() && !withoutStore {
			uncertain = addCosts(uncertain, cost)
		}
	}
	others := int64(k.owner.ledger.replicas() - 1)
	ofOthers := min(max(own, 0), ratelimit.MaxCount/max(others, 1)) * others
	floor.Presumed = min(ofOthers+max(uncertain, 0), ratelimit.MaxCount)
	return floor
}

// change applies a function to the counts, with the owner's credit in them. The caller holds the owner's lock.
func (k *keeper) change(apply func(*ratelimit.Counts)) {
	k.counts.Spent = k.owner.spent
	apply(&k.counts)
	k.owner.spent = k.counts.Spent
}

// Learn implements [ratelimit.Keeper].
func (k *keeper) Learn(shown *ratelimit.Counts) {
	k.owner.mu.Lock()
	defer k.owner.mu.Unlock()
	k.change(func(counts *ratelimit.Counts) { counts.Merge(shown) })
}

// Expect implements [ratelimit.Keeper].
func (k *keeper) Expect(entry *ratelimit.Entry) {
	if entry.IsEmpty() {
		return
	}
	k.owner.mu.Lock()
	defer k.owner.mu.Unlock()
	k.addLocal(entry, ratelimit.Unknown, notRecorded)
}

// Keep implements [ratelimit.Keeper].
func (k *keeper) Keep(expected, entry *ratelimit.Entry, terms ratelimit.Terms, fate ratelimit.Fate) {
	o := k.owner
	o.mu.Lock()
	defer o.mu.Unlock()
	if expected != nil {
		k.removeExpected(expected)
	}
	if entry.IsEmpty() && entry.Epoch == 0 {
		return
	}
	item := newQuotaTotal(o.KeyID != "", k.kind, entry, &terms)
	item.apart = fate == ratelimit.Missed
	sequence := o.ledger.recordEntry(&o.QuotaOwner, &item)
	if item.apart {
		k.change(func(counts *ratelimit.Counts) { counts.Add(entry, true) })
	}
	if fate != ratelimit.Counted {
		k.addLocal(entry, fate, sequence)
		o.ledger.floors.watch(o)
	}
}

func (k *keeper) addLocal(entry *ratelimit.Entry, fate ratelimit.Fate, sequence int64) {
	now := k.owner.ledger.now()
	for i := range k.local {
		if e := &k.local[i]; e.fate == fate && e.sequence == sequence && e.Join(entry) {
			e.at = now
			return
		}
	}
	k.local = append(k.local, localEntry{Entry: *entry, fate: fate, sequence: sequence, at: now})
}

func (k *keeper) removeExpected(expected *ratelimit.Entry) {
	for i := range k.local {
		if e := &k.local[i]; e.sequence == notRecorded && e.Start == expected.Start && e.Epoch == expected.Epoch {
			e.Added, e.Returned = e.Added.Minus(expected.Added), e.Returned.Minus(expected.Returned)
			if e.IsEmpty() {
				k.local = slices.Delete(k.local, i, i+1)
			}
			return
		}
	}
}

// mergeBooked takes counts from the ledger, which has this replica's batches up to a sequence number.
// What later batches count apart is added first, so that the maximum loses neither it nor other replicas' costs.
func (k *keeper) mergeBooked(booked ratelimit.Counts, sequence int64) {
	k.owner.mu.Lock()
	defer k.owner.mu.Unlock()
	for i := range k.local {
		if e := &k.local[i]; e.fate == ratelimit.Missed && e.sequence > sequence {
			booked.Add(&e.Entry, true)
		}
	}
	k.counts.Merge(&booked) // only the owner's Spent is ever read
}

// mergeSpent is [keeper.mergeBooked] for the credit spent.
func (o *quotaOwner) mergeSpent(booked ratelimit.Counter, sequence int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, k := range o.keepers {
		for _, e := range k.local {
			if e.fate == ratelimit.Missed && e.sequence > sequence {
				booked.Add(e.Added.Credit, e.Returned.Credit, true)
			}
		}
	}
	o.spent = o.spent.Merge(booked)
}

// forgetBooked notes which local entries the counts now have, and drops those from before a time at
// which they have every replica's. If none is left, it takes the owner off the list of those to watch.
func (o *quotaOwner) forgetBooked(sequence int64, through ratelimit.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	left := 0
	for _, k := range o.keepers {
		for i := range k.local {
			k.local[i].booked = k.local[i].sequence <= sequence
		}
		k.local = slices.DeleteFunc(k.local, func(e localEntry) bool { return e.booked && e.at <= through })
		left += len(k.local)
	}
	if left == 0 {
		o.ledger.floors.unwatch(o)
	}
}
