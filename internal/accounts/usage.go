package accounts

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/internal/explain"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// Client is whose usage is meant: a descriptor's if it has entries, or else an account's.
type Client struct {
	Domain, Account string
	Entries         []descriptors.Entry
}

// Usage is how much of its limits a client has used.
type Usage struct {
	// Outcome and Rule say what a descriptor reached.
	Outcome descriptors.Outcome `json:"outcome,omitempty"`
	Rule    string              `json:"rule,omitempty"`
	Account string              `json:"account,omitempty"`
	Tier    string              `json:"tier,omitempty"`
	Limits  []LimitUsage        `json:"limits"`
}

// LimitUsage is the level of one limit.
type LimitUsage struct {
	Name        string `json:"name"`
	Scope       string `json:"scope,omitempty"`
	Description string `json:"description"`
	Unlimited   bool   `json:"unlimited,omitempty"`
	Shadow      bool   `json:"shadow,omitempty"`
	Size        uint64 `json:"size"`
	Used        uint64 `json:"used"`
	Remaining   uint64 `json:"remaining"`
	// ResetAt is when the whole limit is available again.
	ResetAt time.Time `json:"reset_at,omitzero"`
}

// UsageChange sets what is used of the limits with a name, or of all. Zero resets.
type UsageChange struct {
	Limit string  `json:"limit,omitempty"`
	Used  *uint64 `json:"used"`
}

func (r *Registry) meters(client Client) (meters []explain.ClientLimit, usage Usage, err error) {
	if len(client.Entries) > descriptors.MaxEntries {
		return nil, usage, refuse(Invalid, "entries", fmt.Sprintf("a descriptor has at most %d", descriptors.MaxEntries))
	}
	usage, err = view(r, client.Domain, func(s scope) (Usage, error) {
		if len(client.Entries) > 0 {
			var m descriptors.Match
			m, meters = explain.DescriptorLimits(s.rules, client.Entries, r)
			return Usage{Outcome: m.Outcome, Rule: m.Label(), Account: m.Account, Tier: m.Tier}, nil
		}
		account, err := s.findAccount(cleanName(client.Account))
		meters = explain.AccountLimits(s.rules, account.ID, r)
		return Usage{Account: account.ID, Tier: account.Tier}, err
	})
	return meters, usage, err
}

// Usage reads a client's limits, and spends nothing.
func (r *Registry) Usage(ctx context.Context, client Client) (Usage, error) {
	meters, usage, err := r.meters(client)
	if err != nil {
		return usage, err
	}
	if usage.Limits, err = r.measure(ctx, meters); err != nil {
		return usage, refuse(Unavailable, "", "usage cannot be read: "+err.Error())
	}
	return usage, nil
}

func (r *Registry) measure(ctx context.Context, meters []explain.ClientLimit) ([]LimitUsage, error) {
	var charges []ratelimit.Charge
	for _, meter := range meters {
		if !meter.Limit.Unlimited {
			charges = append(charges, meter.Charge)
		}
	}
	results, err := r.options.Usage.Spend(ctx, charges)
	if err != nil {
		return nil, err
	}
	levels := make([]LimitUsage, len(meters))
	for i, meter := range meters {
		l, level := meter.Limit, &levels[i]
		*level = LimitUsage{Name: meter.Name, Scope: l.Scope, Description: l.String(), Unlimited: l.Unlimited, Shadow: meter.Charge.Shadow}
		if !l.Unlimited {
			result := results[0]
			level.Size, level.Used, level.Remaining, results = l.Size, result.Used, result.Remaining, results[1:]
			level.ResetAt = seconds(math.Ceil(float64(int64(result.At)+result.ResetAfter.Microseconds()) / 1e6)).time()
		}
	}
	return levels, nil
}

// SetUsage sets or resets a client's usage, and returns it as it then is.
func (r *Registry) SetUsage(ctx context.Context, client Client, edit UsageChange) (Usage, error) {
	if edit.Used == nil {
		return Usage{}, refuse(Invalid, "used", "give a number; 0 resets")
	}
	if *edit.Used > ratelimit.MaxWindowSize {
		return Usage{}, refuse(Invalid, "used", fmt.Sprintf("it can be at most %d", uint64(ratelimit.MaxWindowSize)))
	}
	// The account's tier may just have been changed through another replica.
	if err := r.commit(ctx, func(stamp) ([]*batch, error) { return nil, nil }); err != nil {
		return Usage{}, err
	}
	meters, before, err := r.meters(client)
	if err != nil {
		return before, err
	}
	set, err := withUsage(meters, edit)
	if err != nil {
		return before, err
	}
	after := before
	ctx = context.WithoutCancel(ctx)
	if before.Limits, err = r.measure(ctx, meters); err == nil {
		after.Limits, err = r.measure(ctx, set)
	}
	if err != nil {
		return before, unconfirmed(r.options.Journal.String(), err)
	}
	// A descriptor's values may be secrets, so the trail names only its rule.
	return update(ctx, r, client.Domain, func(c *change) (Usage, error) {
		c.audit("usage.set", cmp.Or(after.Account, after.Rule), asJSON(before), asJSON(after))
		return after, nil
	})
}

func withUsage(meters []explain.ClientLimit, edit UsageChange) ([]explain.ClientLimit, error) {
	meters = slices.Clone(meters)
	var names []string
	chosen := 0
	for i := range meters {
		if m := &meters[i]; !m.Limit.Unlimited {
			if names = append(names, m.Name); edit.Limit == "" || edit.Limit == m.Name {
				if m.Limit.IsBucket() && *edit.Used > ratelimit.MaxBucketSize {
					return nil, refuse(Invalid, "used", fmt.Sprintf("for a bucket it can be at most %d", uint64(ratelimit.MaxBucketSize)))
				}
				m.Charge.Op, m.Charge.Cost = ratelimit.Set, *edit.Used
				chosen++
			}
		}
	}
	switch {
	case len(names) == 0:
		return nil, refuse(Invalid, "limit", "this client has no limit to set")
	case chosen == 0:
		return nil, refuse(Invalid, "limit", "this client has none of that name"+suggest.Hint(edit.Limit, names))
	case edit.Limit == "" && chosen > 1 && *edit.Used > 0:
		return nil, refuse(Invalid, "limit", "name the one to set"+suggest.Hint("", names))
	}
	return meters, nil
}
