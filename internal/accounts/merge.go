package accounts

import (
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// tally is a checksum and a count of a set of records, whatever their order.
// Two replicas with the same sum hold the same. It is part of the stored format.
type tally struct {
	sum     uint64
	records int
}

// replace swaps one version of a record for another. A stamp of 0 is none.
func (t *tally) replace(kind byte, domain, id string, old, next stamp) {
	text := append(append(append(append(make([]byte, 0, 128), kind), domain...), 0), id...)
	if old != 0 {
		t.sum, t.records = t.sum-xxhash.Sum64(binary.BigEndian.AppendUint64(text, uint64(old))), t.records-1
	}
	if next != 0 {
		t.sum, t.records = t.sum+xxhash.Sum64(binary.BigEndian.AppendUint64(text, uint64(next))), t.records+1
	}
}

// merger merges one batch, in which no record occurs twice. A dry run only
// tallies, because the journal must hold the new sum before memory may change.
type merger struct {
	*domain
	name   string
	tally  *tally
	dryRun bool
}

func (m merger) merge(b *batch) {
	for _, record := range b.Tiers {
		m.mergeTier(record)
	}
	for i := range b.Accounts {
		m.mergeAccount(&b.Accounts[i])
	}
	for i := range b.Keys {
		m.mergeKey(&b.Keys[i])
	}
	m.mergeRanges(b.Ranges, max(m.forgotten, b.Forget))
}

func (m merger) mergeTier(record tierRecord) {
	slot, kind := tierSlot{descriptors.TierID(record.Name), record.Override}, byte('t')
	if record.Override {
		kind = 'o'
	}
	old := m.tier(slot).record.Stamp
	if record.Stamp <= old {
		return
	}
	if m.tally.replace(kind, m.name, slot.id, old, record.Stamp); m.dryRun {
		return
	}
	tiers := maps.Clone(*m.tiers.Load())
	tiers[slot] = new(tierOf(record))
	m.tiers.Store(&tiers)
}

// storedLimits reads limits that were checked when they were written.
func storedLimits(text string) []*descriptors.Limit {
	if text == "" {
		return nil
	}
	limits, _ := descriptors.ParseLimits([]byte(text))
	return limits
}

func (m merger) mergeAccount(record *accountRecord) {
	old := m.account(record.ID).Stamp
	if record.Stamp <= old {
		return
	}
	if m.tally.replace('a', m.name, record.ID, old, record.Stamp); m.dryRun {
		return
	}
	r, _ := m.accounts.ensure(record.ID)
	r.value.stamp, r.value.created = record.Stamp, uint32(record.Created)
	r.value.terms.Store(m.termsOf(record.contract))
}

func (d *domain) termsOf(c contract) *terms {
	if t := d.common[c]; t != nil || c.Tier == "" {
		return t
	}
	t := &terms{contract: c, before: descriptors.Terms{
		Tier:       descriptors.TierID(c.Tier),
		BillingDay: c.BillingDay, FormerPeriodEnd: c.FormerPeriodEnd.time(), Suspended: c.Suspended,
	}}
	if limits := storedLimits(c.Limits); limits != nil {
		t.before.Own = descriptors.NewOwnLimits(limits)
	} else if c.Until == 0 {
		d.common[c] = t
	}
	if c.Until != 0 {
		t.after = new(t.before)
		t.after.Tier = descriptors.TierID(c.NextTier)
		if t.after.Tier != t.before.Tier {
			t.after.Own = nil // own limits end with the tier that they were set on
		}
	}
	return t
}

func (m merger) mergeKey(record *keyRecord) {
	old, known := m.key(record.Digest)
	if known && !record.beats(&old) {
		return
	}
	if m.tally.replace('k', m.name, string(record.Digest[:]), old.Stamp, record.Stamp); m.dryRun {
		return
	}
	r, number := m.keys.ensure(record.Digest)
	k := &r.value
	k.stamp, k.created = record.Stamp, uint32(record.Created)
	k.expires.Store(int64(record.Expires))
	k.revoked.Store(uint32(record.Revoked))
	if known && old.Account == record.Account {
		return
	}
	if known {
		link := &m.accounts.at(k.account.Load()).value.firstKey
		for *link != number {
			link = &m.keys.at(*link).value.next
		}
		*link = k.next
	}
	holder, holderNumber := m.accounts.ensure(record.Account)
	k.next, holder.value.firstKey = holder.value.firstKey, number
	k.account.Store(holderNumber)
}

func (m merger) mergeRanges(records []rangeRecord, forget seconds) {
	changes := map[netip.Prefix]rangeRecord{}
	if forget > m.forgotten {
		maps.Copy(changes, m.ranges)
	}
	for _, record := range records {
		if record.Stamp > m.ranges[record.CIDR].Stamp {
			changes[record.CIDR] = record
		}
	}
	for cidr, record := range changes {
		if record.Expires != 0 && record.Expires < forget {
			record = rangeRecord{}
		}
		old := m.ranges[cidr].Stamp
		if m.tally.replace('r', m.name, cidr.String(), old, record.Stamp); !m.dryRun && old != record.Stamp {
			m.setRange(cidr, record)
		}
	}
	if !m.dryRun {
		m.forgotten = forget
	}
}

func (d *domain) setRange(cidr netip.Prefix, record rangeRecord) {
	if d.ranges[cidr] = record; record.Stamp == 0 {
		delete(d.ranges, cidr)
	}
	// In this order a request that falls between the steps is never let by in error.
	switch record.Action {
	case descriptors.Deny:
		d.deny.Store(d.deny.Load().InsertPersist(cidr, record.Expires))
		d.allow.Store(d.allow.Load().DeletePersist(cidr))
	case descriptors.Allow:
		d.allow.Store(d.allow.Load().InsertPersist(cidr, record.Expires))
		d.deny.Store(d.deny.Load().DeletePersist(cidr))
	default:
		d.allow.Store(d.allow.Load().DeletePersist(cidr))
		d.deny.Store(d.deny.Load().DeletePersist(cidr))
	}
}

// MaxEvents is how many of the latest changes the audit trail keeps.
const MaxEvents = 10_000

func findEvent(trail []*Event, id string) (int, bool) {
	return slices.BinarySearchFunc(trail, id, func(e *Event, id string) int { return strings.Compare(e.ID, id) })
}

// mergeEvents changes trail, which is sorted oldest first, in place.
func mergeEvents(trail []*Event, events []Event, t *tally) []*Event {
	for _, event := range events {
		at, known := findEvent(trail, event.ID)
		if known {
			continue
		}
		trail = slices.Insert(trail, at, &event)
		t.replace('e', "", event.ID, 0, 1)
		if len(trail) > MaxEvents {
			t.replace('e', "", trail[0].ID, 1, 0)
			trail = trail[1:]
		}
	}
	return trail
}
