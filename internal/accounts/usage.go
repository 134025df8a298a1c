package accounts

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/internal/rules/explain"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// Client is whose usage is meant: a descriptor's if it has entries, or else that of
// a key's own limits if it has a KeyID, or else an account's.
type Client struct {
	Domain, Account, KeyID string
	Entries                []descriptors.Entry
}

// Usage is how much of its limits a client has used.
type Usage struct {
	// Outcome and Rule say what a descriptor reached.
	Outcome descriptors.Outcome `json:"outcome,omitempty" doc:"What a descriptor reached."`
	Rule    string              `json:"rule,omitempty"`
	Account string              `json:"account,omitempty"`
	KeyID   string              `json:"key_id,omitempty"`
	Tier    string              `json:"tier,omitempty"`
	Limits  []LimitUsage        `json:"limits"`
}

// LimitUsage is the level of one limit.
type LimitUsage struct {
	Name        string     `json:"name"`
	Scope       string     `json:"scope,omitempty"`
	Description string     `json:"description"`
	Unlimited   bool       `json:"unlimited,omitempty"`
	Shadow      bool       `json:"shadow,omitempty"`
	Concurrent  bool       `json:"concurrent,omitempty" doc:"Set for a limit on concurrent requests. Its usage is how many are open."`
	Size        uint64     `json:"size" doc:"Up to 10^15 for a window, and 4294967295 for a bucket."`
	Usable      uint64     `json:"usable,omitempty" doc:"What remains when nothing is used, if a leaky bucket's max_delay makes that less than its size."`
	Used        uint64     `json:"used"`
	Held        uint64     `json:"held,omitempty" doc:"What the reserves of open requests hold of a quota. It is not in used, and is taken off remaining."`
	Remaining   uint64     `json:"remaining"`
	ResetAt     time.Time  `json:"reset_at,omitzero" doc:"When the whole limit is available again."`
	Quota       bool       `json:"quota,omitempty" doc:"Set for a fixed window of a day or more that an account has from its tier."`
	Paid        *PaidUsage `json:"paid,omitempty" doc:"Set for a quota with credit or overage. Its used is then what the plan includes, and its remaining has all three."`
}

// UsageChange sets what is used of the limits with a name, or of all. Zero resets.
type UsageChange struct {
	Limit string  `json:"limit,omitempty" doc:"The name of the limit. Without it, 0 resets all."`
	Used  *uint64 `json:"used" nullable:"false" maximum:"1000000000000000"`
}

// clientLimits returns a client's limits, and a Usage that has all but its Limits filled in.
func (r *Registry) clientLimits(client Client) (limits []explain.ClientLimit, usage Usage, err error) {
	if len(client.Entries) > descriptors.MaxEntries {
		return nil, usage, refuse(Invalid, "entries", fmt.Sprintf("a descriptor has at most %d", descriptors.MaxEntries))
	}
	usage, err = read(r, client.Domain, func(v view) (Usage, error) {
		if len(client.Entries) > 0 {
			var m descriptors.Match
			m, limits = explain.DescriptorLimits(v.rules, client.Entries, r)
			return Usage{Outcome: m.Outcome, Rule: m.Label(), Account: m.Account, KeyID: m.KeyID, Tier: m.Tier}, nil
		}
		if client.KeyID != "" {
			key, err := v.findKey(client.KeyID)
			limits = explain.KeyLimits(v.rules, descriptors.Digest(key.Digest), r)
			return Usage{Account: key.Account, KeyID: key.Digest.id()}, err
		}
		account, err := v.findAccount(CleanName(client.Account))
		limits = explain.AccountLimits(v.rules, account.ID, r)
		return Usage{Account: account.ID, Tier: account.Tier}, err
	})
	return limits, usage, err
}

// Usage reads a client's limits, and spends nothing.
func (r *Registry) Usage(ctx context.Context, client Client) (Usage, error) {
	limits, usage, err := r.clientLimits(client)
	if err != nil {
		return usage, err
	}
	usage.Limits, err = r.measure(ctx, limits)
	if err != nil {
		return usage, usageUnreadable(err)
	}
	return usage, nil
}

// KeyLevels reads the limits that a key has of its own. Unlike [Registry.Usage], it does not search all keys for an id.
func (r *Registry) KeyLevels(ctx context.Context, domain string, key descriptors.Digest) ([]LimitUsage, error) {
	limits, err := read(r, domain, func(v view) ([]explain.ClientLimit, error) { return explain.KeyLimits(v.rules, key, r), nil })
	if err != nil || len(limits) == 0 {
		return nil, err
	}
	return r.measure(ctx, limits)
}

// measure sends the limits' charges, and returns each limit's level afterwards.
func (r *Registry) measure(ctx context.Context, limits []explain.ClientLimit) ([]LimitUsage, error) {
	results, err := r.spend(ctx, limits)
	if err != nil {
		return nil, err
	}
	levels := make([]LimitUsage, len(limits))
	for i, limit := range limits {
		l, level := limit.Limit, &levels[i]
		*level = LimitUsage{Name: limit.Name, Scope: limit.Scope, Description: l.String(), Unlimited: l.Unlimited, Shadow: limit.Charge.Shadow}
		if !l.Unlimited {
			level.Concurrent = l.Algorithm == ratelimit.Concurrent
			result := results[0]
			results = results[1:]
			level.Size, level.Used, level.Remaining = l.Size, result.Used, result.Remaining
			if usable := ratelimit.Usable(l.Limit); usable < l.Size {
				level.Usable = usable
			}
			if result.Quota != nil {
				level.showQuota(&limit, result.Quota)
			}
			resetAtMicros := int64(result.At) + result.ResetAfter.Microseconds()
			level.ResetAt = Seconds(math.Ceil(float64(resetAtMicros) / 1e6)).Time()
		}
	}
	return levels, nil
}

// SetUsage sets or resets a client's usage, and returns it as it then is.
func (r *Registry) SetUsage(ctx context.Context, client Client, given UsageChange) (Usage, error) {
	if given.Used == nil {
		return Usage{}, refuse(Invalid, "used", "give a number; 0 resets")
	}
	if *given.Used > ratelimit.MaxWindowSize {
		return Usage{}, refuse(Invalid, "used", fmt.Sprintf("it can be at most %d", uint64(ratelimit.MaxWindowSize)))
	}
	// This also brings a change of the account's tier that another replica has just made.
	if err := r.ConfirmActor(ctx); err != nil {
		return Usage{}, err
	}
	limits, before, err := r.clientLimits(client)
	if err != nil {
		return before, err
	}
	if client.KeyID != "" {
		given.Limit = keyLimitNamed(given.Limit, limits)
	}
	set, err := withUsage(limits, given)
	if err != nil {
		return before, err
	}
	after := before
	ctx = context.WithoutCancel(ctx)
	r.RefreshFloors(ctx)
	if before.Limits, err = r.measure(ctx, limits); err != nil {
		return before, notMade("the store of usage", err)
	}
	after.Limits, err = r.measure(ctx, set)
	if err == nil {
		err = r.confirmSetQuotas(ctx, set)
	}
	if err != nil {
		return before, maybeMade("the store of usage, or the ledger", err)
	}
	return after, r.auditUsage(ctx, client.Domain, before, after)
}

// keyLimitNamed returns the name that one of a key's limits has in its usage, given that or the name that it was set with.
func keyLimitNamed(name string, limits []explain.ClientLimit) string {
	isShownSo := func(l explain.ClientLimit) bool { return l.Name == name }
	if name == "" || slices.ContainsFunc(limits, isShownSo) {
		return name
	}
	return descriptors.KeyLimitName(name)
}

// auditUsage records that a usage was set. Without a database the log is the only record.
func (r *Registry) auditUsage(ctx context.Context, domain string, before, after Usage) error {
	// A descriptor's values may be secrets, so the trail names only its rule.
	subject := cmp.Or(after.Account, after.Rule)
	if r.options.Database == nil {
		actor := ActorOf(ctx)
		r.options.Log.Info("usage was set", "domain", domain, "subject", subject,
			"actor", actor.Name, "channel", actor.Channel, "address", actor.Address)
		return nil
	}
	_, err := update(ctx, r, domain, func(e *edit) (struct{}, error) {
		e.audit("usage.set", subject, asJSON(before), asJSON(after))
		return struct{}{}, nil
	})
	if err != nil {
		return refuse(Unavailable, "", fmt.Sprintf("the usage was set, but %s did not confirm the audit entry", r.options.Database))
	}
	return nil
}

// withUsage returns the limits with charges that set the chosen ones.
func withUsage(limits []explain.ClientLimit, given UsageChange) ([]explain.ClientLimit, error) {
	limits = slices.Clone(limits)
	var names []string
	chosen := 0
	for i := range limits {
		l := &limits[i]
		if l.Limit.Unlimited {
			continue
		}
		names = append(names, l.Name)
		if given.Limit != "" && given.Limit != l.Name {
			continue
		}
		if l.Limit.IsBucket() && *given.Used > ratelimit.MaxBucketSize {
			return nil, refuse(Invalid, "used", fmt.Sprintf("for a bucket it can be at most %d", uint64(ratelimit.MaxBucketSize)))
		}
		l.Charge.Op, l.Charge.Cost = ratelimit.Set, *given.Used
		chosen++
	}
	switch {
	case len(names) == 0:
		return nil, refuse(Invalid, "limit", "this client has no limit to set")
	case chosen == 0:
		return nil, refuse(Invalid, "limit", "this client has none of that name"+suggest.Hint(given.Limit, names))
	case given.Limit == "" && chosen > 1 && *given.Used > 0:
		return nil, refuse(Invalid, "limit", "name the one to set"+suggest.Hint("", names))
	}
	return limits, nil
}
