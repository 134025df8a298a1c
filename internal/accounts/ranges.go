package accounts

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Range is a live allow or deny range.
type Range struct {
	CIDR      netip.Prefix       `json:"cidr"`
	Action    descriptors.Action `json:"action" enum:"allow,deny"`
	ExpiresAt time.Time          `json:"expires_at,omitzero"`
	Note      string             `json:"note,omitempty"`
	Denied    bool               `json:"denied,omitempty" doc:"Set, when it is read, for an allow that has no effect because all of it is denied."`
}

// RangeChange is all that a range is to be.
type RangeChange struct {
	Action    string `json:"action" enum:"allow,deny"`
	ExpiresAt string `json:"expires_at,omitempty" schema:"When"`
	Note      string `json:"note,omitempty" maxLength:"256"`
}

const (
	day = Seconds(24 * 60 * 60)
	// rangeRetention is how long a range that has ended keeps its row, so that
	// a backup from before its end does not bring it back.
	rangeRetention = 30 * day
)

// holds reports whether the range is in force: neither removed nor expired.
func (r RangeRecord) holds(now Seconds) bool { return r.Action != "" && !r.Expires.Passed(now) }

// forgottenAt reports whether the range ended more than rangeRetention ago.
func (r RangeRecord) forgottenAt(now Seconds) bool { return r.Expires.Passed(now - rangeRetention) }

func (r RangeRecord) describe() Range {
	return Range{CIDR: r.CIDR, Action: r.Action, ExpiresAt: r.Expires.Time(), Note: r.Note}
}

func parseRange(text string) (netip.Prefix, error) {
	cidr, ok := descriptors.ParseRange(strings.TrimSpace(text))
	switch {
	case !ok:
		return cidr, refuse(Invalid, "cidr", "it must be an address, or a range such as 203.0.113.0/24")
	case cidr != cidr.Masked():
		return cidr, refuse(Invalid, "cidr", fmt.Sprintf("it has bits set past its length; write %s if you mean all of that", cidr.Masked()))
	}
	return cidr, nil
}

// Ranges lists the live ranges that hold. A search for an address finds those around it.
func (r *Registry) Ranges(domain string, q Query) (Page[Range], error) {
	return read(r, domain, func(v view) (Page[Range], error) {
		p := newPager(q)
		asWritten, _ := descriptors.ParseRange(p.Search)
		asClient := descriptors.ParseClient(p.Search)
		for cidr, record := range v.ranges {
			if !record.holds(v.now) {
				continue
			}
			around := cidr.Overlaps(asWritten) || cidr.Overlaps(asClient)
			if around || p.finds(cidr.String()) || p.finds(record.Note) {
				p.offer(cidr.String())
			}
		}
		return pageOf(p, func(id string) Range { return v.describeRange(v.ranges[netip.MustParsePrefix(id)]) }), nil
	})
}

// PutRange adds or replaces a range.
func (r *Registry) PutRange(ctx context.Context, domain, cidr string, given RangeChange) (_ Range, err error) {
	record := RangeRecord{Action: descriptors.Action(strings.ToLower(given.Action)), Note: CleanName(given.Note)}
	record.CIDR, err = parseRange(cidr)
	if err != nil {
		return Range{}, err
	}
	record.Expires, err = parseTime("expires_at", given.ExpiresAt)
	switch {
	case err != nil:
		return Range{}, err
	case record.Action != descriptors.Allow && record.Action != descriptors.Deny:
		return Range{}, refuse(Invalid, "action", "it must be allow or deny")
	}
	if err := checkNote(record.Note); err != nil {
		return Range{}, err
	}
	return update(ctx, r, domain, func(e *edit) (Range, error) {
		if record.Expires.Passed(e.now) {
			return Range{}, errExpired
		}
		old := e.ranges[record.CIDR]
		if record.describe() == old.describe() {
			return record.describe(), nil
		}
		var before json.RawMessage
		if old.holds(e.now) {
			before = asJSON(old.describe())
		}
		record.Stamp = e.stamp
		e.out.Ranges = append(e.out.Ranges, record)
		e.audit("range.put", record.CIDR.String(), before, asJSON(record.describe()))
		return record.describe(), nil
	})
}

// DeleteRange removes a range, and returns what it was.
func (r *Registry) DeleteRange(ctx context.Context, domain, text string) (Range, error) {
	cidr, err := parseRange(text)
	if err != nil {
		return Range{}, err
	}
	return update(ctx, r, domain, func(e *edit) (Range, error) {
		old := e.ranges[cidr]
		if !old.holds(e.now) {
			return Range{}, refuse(NotFound, "cidr", "there is no such live range")
		}
		e.out.Ranges = append(e.out.Ranges, RangeRecord{CIDR: cidr, Stamp: e.stamp, Expires: e.now})
		e.audit("range.delete", cidr.String(), asJSON(old.describe()), nil)
		return old.describe(), nil
	})
}
