package accounts

import (
	"cmp"
	"database/sql"
	"maps"
	"slices"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// LimitRecord is the override of the limits with a name, outside tiers. With no
// Limit it is one that was removed.
type LimitRecord struct {
	Name  string `json:"name"`
	Stamp Stamp  `json:"stamp"`
	// Limit is the JSON of the whole limit as it was edited, in a list of one.
	Limit string `json:"limit,omitempty"`
	// Figures are those that the override holds, with commas between. See [descriptors.Patch].
	Figures string  `json:"figures,omitempty"`
	Expires Seconds `json:"expires,omitempty"`
	Note    string  `json:"note,omitempty"`
}

// holds reports whether the override is in force: neither removed nor expired.
func (l LimitRecord) holds(now Seconds) bool { return l.Limit != "" && !l.Expires.Passed(now) }

// sameSettings reports whether two records agree in all but their stamps.
func (l LimitRecord) sameSettings(other LimitRecord) bool {
	l.Stamp = other.Stamp
	return l == other
}

// parse returns the override, or nil if it was removed or this build understands none of it.
func (l LimitRecord) parse() *descriptors.Patch {
	limits := storedLimits(l.Limit)
	if len(limits) != 1 || limits[0].Name != l.Name {
		return nil
	}
	figures := strings.FieldsFunc(l.Figures, func(r rune) bool { return r == ',' })
	if len(figures) == 0 {
		figures = []string{"size"} // format 2 named none for a limit that was made unlimited
	}
	return new(descriptors.NewPatch(limits[0], figures, l.Expires.Time()))
}

var limitsTable = recordTable[LimitRecord]{
	Table: database.Table{
		Name: "tollgate_limit_overrides", Key: []string{"domain", "name"},
		Values: []string{"edited", "figures", "expires_at", "note", "updated_at_micros", "change_id"},
	},
	in: func(r *Records) *[]LimitRecord { return &r.Limits },
	values: func(l *LimitRecord) []any {
		return []any{l.Name, l.Limit, l.Figures, int64(l.Expires), l.Note, int64(l.Stamp)}
	},
	scanner: func(domain *string, l *LimitRecord) func(*sql.Rows) error {
		return scanInto(domain, &l.Name, &l.Limit, &l.Figures, (*int64)(&l.Expires), &l.Note, (*int64)(&l.Stamp))
	},
}

// limitPeriod is the overrides that hold until a time, from the end of the period before.
// A domain's periods are worked out beforehand, so an expiry needs no write and no timer.
type limitPeriod struct {
	end       Seconds
	overrides *descriptors.Patches
}

// applyLimits stores overrides of limits, and works out the domain's periods anew.
func (d *domain) applyLimits(records []LimitRecord) {
	if len(records) == 0 {
		return
	}
	for _, record := range records {
		d.reportUnreadable(record.Limit, "limit", record.Name)
		d.limits[record.Name] = record
	}
	var byEnd []descriptors.Patch
	for record := range maps.Values(d.limits) {
		if override := record.parse(); override != nil {
			byEnd = append(byEnd, *override)
		}
	}
	slices.SortFunc(byEnd, func(a, b descriptors.Patch) int { return a.Until.Compare(b.Until) })
	periods := make([]limitPeriod, len(byEnd))
	for i, override := range byEnd {
		periods[i] = limitPeriod{end: SecondsOf(override.Until), overrides: descriptors.RulePatches(byEnd[i:]...)}
	}
	d.limitPeriods.Store(&periods)
}

// LimitOverrides implements [descriptors.LiveDomain].
func (d *domain) LimitOverrides() *descriptors.Patches {
	periods := *d.limitPeriods.Load()
	if len(periods) == 0 {
		return nil // as in most domains, which so do not read the clock
	}
	nextSecond := SecondsOf(d.clock.Now()) + 1
	current, _ := slices.BinarySearchFunc(periods, nextSecond, func(p limitPeriod, at Seconds) int { return cmp.Compare(p.end, at) })
	if current == len(periods) {
		return nil
	}
	return periods[current].overrides
}

func (r restoreRun) restoreLimit(record LimitRecord) {
	old := r.limits[record.Name]
	eitherHolds := record.holds(r.now) || old.holds(r.now)
	differs := eitherHolds && !record.sameSettings(old)
	record.Stamp = r.stampFor(record.Stamp, old.Stamp, differs && readable(old.Limit))
	if record.Stamp != 0 {
		r.out.Limits = append(r.out.Limits, record)
	}
}

func checkLimitRecord(l LimitRecord) (string, bool) {
	isOverride := readable(l.Limit) && l.parse() != nil && l.Expires != 0
	textsFit := isName(l.Name) && descriptors.ValidName(l.Note) && descriptors.ValidName(l.Figures)
	return l.Name, l.Stamp.valid() && l.Expires.valid() && textsFit && (isOverride || l.Limit == "")
}
