package live

import (
	"iter"
	"maps"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// TierRecord is a tier's override, or a copy of the tier from the rules. With no
// limits it is an override that was reverted.
type TierRecord struct {
	// ID follows from Name. It is only for the table's key, so use [TierRecord.Key].
	ID       string `json:"-" db:"id"`
	Name     string `json:"name" db:"name"`
	Stamp    Stamp  `json:"stamp" db:"updated_at_micros"`
	Override bool   `json:"override,omitempty" db:"override"`
	Limits   string `json:"limits,omitempty" db:"limits"`
	// Base is the file's limits when an override was made. Only what differs
	// from them is overridden. A record from format 1 has none.
	Base string `json:"base,omitempty" db:"base"`
	// ByName is set for an override, unless it is from format 1 or 2 and has yet to be converted.
	ByName bool `json:"by_name,omitempty" db:"by_name"`
}

// TierKey names a tier's override, or its copy from the rules.
type TierKey struct {
	// ID is a [descriptors.TierID].
	ID       string
	Override bool
}

// Key returns what tells the record from the other tiers'.
func (t TierRecord) Key() TierKey { return TierKey{descriptors.TierID(t.Name), t.Override} }

// Tiers is the kind of [TierRecord].
var Tiers = &Kind[TierRecord]{
	Name: "tier", In: func(r *Records) *[]TierRecord { return &r.Tiers },
	table: "tollgate_tiers", key: []string{"domain", "id", "override"},
	apply:    (*Domain).applyTiers,
	complete: func(t *TierRecord) { t.ID = t.Key().ID },
}

// tierCopy is a domain's tiers in memory.
type tierCopy struct{ copiedMap[TierKey, *Tier] }

// Tier is a tier's record with its limits parsed.
type Tier struct {
	Record TierRecord
	// Parsed is the record's limits. It is nil for an override that was reverted.
	Parsed *descriptors.Tier
	// Override is set if the record is an override that is in force.
	Override *descriptors.Patches
}

// TierOf parses a record.
func TierOf(record TierRecord) Tier {
	t := Tier{Record: record}
	limits := StoredLimits(record.Limits)
	if limits == nil {
		return t
	}
	t.Parsed = descriptors.NewTier(record.Name, limits)
	if record.Override {
		t.Override = descriptors.TierPatches(StoredLimits(record.Base), t.Parsed)
	}
	return t
}

func (d *Domain) applyTiers(records []TierRecord) {
	for _, record := range records {
		d.reportUnreadable(record.Limits, "tier", record.Name)
		d.tiers.put(record.Key(), new(TierOf(record)))
	}
}

// Override implements [descriptors.LiveDomain].
func (d *Domain) Override(id string) *descriptors.Patches {
	return d.Tier(TierKey{ID: id, Override: true}).Override
}

// LastKnown implements [descriptors.LiveDomain].
func (d *Domain) LastKnown(id string) *descriptors.Tier {
	return d.Tier(TierKey{ID: id, Override: false}).Parsed
}

// Tier returns a stored tier, or the zero Tier if there is none. It needs no lock.
func (d *Domain) Tier(key TierKey) Tier {
	if t := d.tiers.items()[key]; t != nil {
		return *t
	}
	return Tier{}
}

// Tiers yields the stored tiers. It needs no lock.
func (d *Domain) Tiers() iter.Seq2[TierKey, *Tier] { return maps.All(d.tiers.items()) }
