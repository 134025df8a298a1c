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
	Action    descriptors.Action `json:"action"`
	ExpiresAt time.Time          `json:"expires_at,omitzero"`
	Note      string             `json:"note,omitempty"`
}

// RangeChange is all that a range is to be.
type RangeChange struct {
	Action    string `json:"action"`
	ExpiresAt string `json:"expires_at,omitempty"`
	Note      string `json:"note,omitempty"`
}

const (
	day = seconds(24 * 60 * 60)
	// rangeMemory is how long a range that has ended is remembered, in case an
	// older Redis brings it back.
	rangeMemory = 30 * day
)

func (r rangeRecord) holds() bool { return r.Action != "" && !r.Expires.passed() }

func (r rangeRecord) public() Range { return Range{r.CIDR, r.Action, r.Expires.time(), r.Note} }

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
	return view(r, domain, func(s scope) (Page[Range], error) {
		p := newPager(q)
		asWritten, _ := descriptors.ParseRange(p.Search)
		asClient := descriptors.ParseClient(p.Search)
		for cidr, record := range s.ranges {
			around := cidr.Overlaps(asWritten) || cidr.Overlaps(asClient)
			if record.holds() && (around || p.finds(cidr.String()) || p.finds(record.Note)) {
				p.offer(cidr.String())
			}
		}
		return pageOf(p, func(id string) Range { return s.ranges[netip.MustParsePrefix(id)].public() }), nil
	})
}

// PutRange adds or replaces a range.
func (r *Registry) PutRange(ctx context.Context, domain, cidr string, given RangeChange) (_ Range, err error) {
	record := rangeRecord{Action: descriptors.Action(strings.ToLower(given.Action)), Note: cleanName(given.Note)}
	if record.CIDR, err = parseRange(cidr); err != nil {
		return Range{}, err
	}
	switch record.Expires, err = parseTime("expires_at", given.ExpiresAt); {
	case err != nil:
		return Range{}, err
	case record.Expires.passed():
		return Range{}, refuse(Invalid, "expires_at", "it has passed already")
	case record.Action != descriptors.Allow && record.Action != descriptors.Deny:
		return Range{}, refuse(Invalid, "action", "it must be allow or deny")
	case !descriptors.ValidName(record.Note):
		return Range{}, checkName("note", record.Note)
	}
	return update(ctx, r, domain, func(c *change) (Range, error) {
		old := c.ranges[record.CIDR]
		if record.Stamp = old.Stamp; record == old {
			return record.public(), nil
		}
		var before json.RawMessage
		if old.holds() {
			before = asJSON(old.public())
		}
		// Forgetting looks at every range, so it is done at most once a day.
		if horizon := c.now() - rangeMemory; horizon > c.forgotten+day {
			c.out.Forget = horizon
		}
		record.Stamp = c.stamp
		c.out.Ranges = append(c.out.Ranges, record)
		c.audit("range.put", record.CIDR.String(), before, asJSON(record.public()))
		return record.public(), nil
	})
}

// DeleteRange removes a range, and returns what it was.
func (r *Registry) DeleteRange(ctx context.Context, domain, text string) (Range, error) {
	cidr, err := parseRange(text)
	if err != nil {
		return Range{}, err
	}
	return update(ctx, r, domain, func(c *change) (Range, error) {
		old := c.ranges[cidr]
		if !old.holds() {
			return Range{}, refuse(NotFound, "cidr", "there is no such live range")
		}
		c.out.Ranges = append(c.out.Ranges, rangeRecord{CIDR: cidr, Stamp: c.stamp, Expires: c.now()})
		c.audit("range.delete", cidr.String(), asJSON(old.public()), nil)
		return old.public(), nil
	})
}
