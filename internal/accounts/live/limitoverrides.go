package live

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// LimitRecord is the override of the limits with a name, outside tiers. With no
// Limit it is one that was removed.
type LimitRecord struct {
	Name  string `json:"name" db:"name"`
	Stamp Stamp  `json:"stamp" db:"updated_at_micros"`
	// Limit is the JSON of the whole limit as it was edited, in a list of one.
	Limit string `json:"limit,omitempty" db:"edited"`
	// Figures are those that the override holds, with commas between. See [descriptors.Patch].
	Figures string  `json:"figures,omitempty" db:"figures"`
	Expires Seconds `json:"expires,omitempty" db:"expires_at"`
	Note    string  `json:"note,omitempty" db:"note"`
}

// Holds reports whether the override is in force: neither removed nor expired.
func (l LimitRecord) Holds(now Seconds) bool { return l.Limit != "" && !l.Expires.Passed(now) }

// SameSettings reports whether two records agree in all but their stamps.
func (l LimitRecord) SameSettings(other LimitRecord) bool {
	l.Stamp = other.Stamp
	return l == other
}

// Patch returns the override, or nil if it was removed or this build understands none of it.
func (l LimitRecord) Patch() *descriptors.Patch {
	limits := StoredLimits(l.Limit)
	if len(limits) != 1 || limits[0].Name != l.Name {
		return nil
	}
	figures := strings.FieldsFunc(l.Figures, func(r rune) bool { return r == ',' })
	if len(figures) == 0 {
		figures = []string{"size"} // format 2 named none for a limit that was made unlimited
	}
	return new(descriptors.NewPatch(limits[0], figures, l.Expires.Time()))
}

// LimitOverrides is the kind of [LimitRecord].
var LimitOverrides = &Kind[LimitRecord]{
	Name: "limit override", In: func(r *Records) *[]LimitRecord { return &r.Limits },
	table: "tollgate_limit_overrides", key: []string{"domain", "name"},
	apply: (*Domain).applyLimits,
}

// limitCopy is a domain's overrides of limits in memory.
type limitCopy struct {
	// records has the latest override of each name. One that has ended stays, so that
	// an older backup cannot bring back the one that it replaced.
	records map[string]LimitRecord
	// periods has the overrides as requests use them, by their ends. It is replaced on each change, and is nil before the first.
	periods atomic.Pointer[[]limitPeriod]
}

// limitPeriod is the overrides that hold until a time, from the end of the period before.
// A domain's periods are worked out beforehand, so an expiry needs no write and no timer.
type limitPeriod struct {
	end       Seconds
	overrides *descriptors.Patches
}

// applyLimits stores overrides of limits, and works out the domain's periods anew.
func (d *Domain) applyLimits(records []LimitRecord) {
	for _, record := range records {
		d.reportUnreadable(record.Limit, "limit", record.Name)
		put(&d.limits.records, record.Name, record)
	}
	var byEnd []descriptors.Patch
	for record := range maps.Values(d.limits.records) {
		if override := record.Patch(); override != nil {
			byEnd = append(byEnd, *override)
		}
	}
	slices.SortFunc(byEnd, func(a, b descriptors.Patch) int { return a.Until.Compare(b.Until) })
	periods := make([]limitPeriod, len(byEnd))
	for i, override := range byEnd {
		periods[i] = limitPeriod{end: SecondsOf(override.Until), overrides: descriptors.RulePatches(byEnd[i:]...)}
	}
	d.limits.periods.Store(&periods)
}

// LimitOverrides implements [descriptors.LiveDomain].
func (d *Domain) LimitOverrides() *descriptors.Patches {
	stored := d.limits.periods.Load()
	if stored == nil || len(*stored) == 0 {
		return nil // as in most domains, which so do not read the clock
	}
	periods := *stored
	nextSecond := SecondsOf(d.clock.Now()) + 1
	current, _ := slices.BinarySearchFunc(periods, nextSecond, func(p limitPeriod, at Seconds) int { return cmp.Compare(p.end, at) })
	if current == len(periods) {
		return nil
	}
	return periods[current].overrides
}

// LimitRecord returns what is stored under a name, or the zero record.
func (d *Domain) LimitRecord(name string) LimitRecord { return d.limits.records[name] }

// LimitRecords returns the stored overrides by name, those that have ended too.
func (d *Domain) LimitRecords() []LimitRecord {
	return slices.SortedFunc(maps.Values(d.limits.records), func(a, b LimitRecord) int { return strings.Compare(a.Name, b.Name) })
}
