package live

import (
	"cmp"
	"context"
	"database/sql/driver"
	"iter"
	"maps"
	"net/netip"
	"sync/atomic"

	"github.com/gaissmai/bart"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// RangeRecord is an address range. With no action, it is one that was removed at Expires.
type RangeRecord struct {
	CIDR    CIDR               `json:"cidr" db:"cidr"`
	Stamp   Stamp              `json:"stamp" db:"updated_at_micros"`
	Action  descriptors.Action `json:"action,omitempty" db:"action"`
	Expires Seconds            `json:"expires,omitempty" db:"expires_at"`
	Note    string             `json:"note,omitempty" db:"note"`
}

// CIDR is a range of addresses, which is stored as text.
type CIDR struct{ netip.Prefix }

// Value implements [driver.Valuer].
func (c CIDR) Value() (driver.Value, error) { return c.String(), nil }

// Scan implements [database/sql.Scanner].
func (c *CIDR) Scan(value any) (err error) {
	text, _ := value.(string)
	c.Prefix, err = netip.ParsePrefix(text)
	return err
}

// rangeRetention is how long a range that has ended keeps its row, so that
// a backup from before its end does not bring it back.
const rangeRetention = 30 * day

// Holds reports whether the range is in force: neither removed nor expired.
func (r RangeRecord) Holds(now Seconds) bool { return r.Action != "" && !r.Expires.Passed(now) }

// Denies reports whether the range is in force, and denies.
func (r RangeRecord) Denies(now Seconds) bool { return r.Action == descriptors.Deny && r.Holds(now) }

// Allows reports whether the range is in force, and allows.
func (r RangeRecord) Allows(now Seconds) bool { return r.Action == descriptors.Allow && r.Holds(now) }

// ForgottenAt reports whether the range ended more than rangeRetention ago.
func (r RangeRecord) ForgottenAt(now Seconds) bool { return r.Expires.Passed(now - rangeRetention) }

// Ranges is the kind of [RangeRecord].
var Ranges = &Kind[RangeRecord]{
	Name: "range", In: func(r *Records) *[]RangeRecord { return &r.Ranges },
	table: "tollgate_ranges", key: []string{"domain", "cidr"},
	apply:      (*Domain).applyRanges,
	pruneTable: deleteEndedRanges, pruneCopy: (*Domain).forgetEndedRanges,
}

// rangeCopy is a domain's ranges in memory.
type rangeCopy struct {
	records     map[netip.Prefix]RangeRecord
	deny, allow rangeTable
}

// rangeTable has the expiry of each range with one action. It is read with no lock, because each write replaces it.
type rangeTable struct {
	current atomic.Pointer[bart.Table[Seconds]]
}

var noRanges = new(bart.Table[Seconds])

func (t *rangeTable) load() *bart.Table[Seconds] { return cmp.Or(t.current.Load(), noRanges) }

func (t *rangeTable) put(cidr netip.Prefix, expires Seconds) {
	t.current.Store(t.load().InsertPersist(cidr, expires))
}

func (t *rangeTable) remove(cidr netip.Prefix) { t.current.Store(t.load().DeletePersist(cidr)) }

func (d *Domain) applyRanges(records []RangeRecord) {
	for _, record := range records {
		d.ranges.apply(record)
	}
}

// apply stores a range, and puts it in the table of its action, if it has one.
func (r *rangeCopy) apply(record RangeRecord) {
	cidr := record.CIDR.Prefix
	put(&r.records, cidr, record)
	// In this order a request that falls between the steps is never let by in error.
	switch record.Action {
	case descriptors.Deny:
		r.deny.put(cidr, record.Expires)
		r.allow.remove(cidr)
	case descriptors.Allow:
		r.allow.put(cidr, record.Expires)
		r.deny.remove(cidr)
	default:
		r.allow.remove(cidr)
		r.deny.remove(cidr)
	}
}

func deleteEndedRanges(ctx context.Context, tx *database.Tx, now Seconds) error {
	return tx.Queue(ctx, "DELETE FROM tollgate_ranges WHERE expires_at > 0 AND expires_at <= $1", int64(now-rangeRetention))
}

func (d *Domain) forgetEndedRanges(now Seconds) {
	for cidr, record := range d.ranges.records {
		if record.ForgottenAt(now) {
			d.ranges.apply(RangeRecord{CIDR: record.CIDR})
			delete(d.ranges.records, cidr)
		}
	}
}

// Action implements [descriptors.LiveDomain]. A deny wins, however wide.
func (d *Domain) Action(client netip.Prefix) descriptors.Action {
	switch {
	case d.covers(d.ranges.deny.load(), client):
		return descriptors.Deny
	case d.covers(d.ranges.allow.load(), client):
		return descriptors.Allow
	}
	return ""
}

// covers reports whether a client is within one of the ranges that has not expired.
func (d *Domain) covers(ranges *bart.Table[Seconds], client netip.Prefix) bool {
	for client.IsValid() {
		found, expires, ok := ranges.LookupPrefixLPM(client)
		if !ok {
			return false
		}
		if !d.passed(expires) {
			return true
		}
		// An expired range may lie within one that holds.
		client = netip.PrefixFrom(client.Addr(), found.Bits()-1)
	}
	return false
}

// Range returns a stored range, or the zero record.
func (d *Domain) Range(cidr netip.Prefix) RangeRecord { return d.ranges.records[cidr] }

// Ranges yields the stored ranges, those that have ended too.
func (d *Domain) Ranges() iter.Seq2[netip.Prefix, RangeRecord] { return maps.All(d.ranges.records) }
