package accounts

import (
	"context"
	"encoding/json"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Source says where an account or a key is defined.
type Source string

// The sources.
const (
	Live      Source = "live"
	FromRules Source = "rules"
)

// Account is a customer.
type Account struct {
	ID     string `json:"id"`
	Source Source `json:"source"`
	// Tier is the one that it is on now.
	Tier       string          `json:"tier"`
	TierUntil  time.Time       `json:"tier_until,omitzero"`
	NextTier   string          `json:"next_tier,omitempty"`
	Limits     json.RawMessage `json:"limits,omitempty"`
	BillingDay uint8           `json:"billing_day"`
	Suspended  bool            `json:"suspended"`
	CreatedAt  time.Time       `json:"created_at,omitzero"`
	UpdatedAt  time.Time       `json:"updated_at,omitzero"`
}

// AccountChange sets the fields that are given. A Tier without a TierUntil
// also calls off a planned change of tier, as when a trial is paid for.
// A move to another tier ends the account's own limits, unless Limits gives them again.
type AccountChange struct {
	Tier       Optional[string]          `json:"tier,omitzero"`
	TierUntil  Optional[string]          `json:"tier_until,omitzero"`
	NextTier   Optional[string]          `json:"next_tier,omitzero"`
	Limits     Optional[json.RawMessage] `json:"limits,omitzero"`
	BillingDay Optional[*int]            `json:"billing_day,omitzero"`
	Suspended  Optional[bool]            `json:"suspended,omitzero"`
}

var errNoAccount = refuse(NotFound, "account", "there is none with that id")

func (a accountRecord) public() Account {
	c := a.current()
	return Account{
		ID: a.ID, Source: Live, Tier: c.Tier, TierUntil: c.Until.time(), NextTier: c.NextTier,
		Limits: json.RawMessage(c.Limits), BillingDay: max(1, c.BillingDay), Suspended: c.Suspended,
		CreatedAt: a.Created.time(), UpdatedAt: a.Stamp.time().Truncate(time.Second),
	}
}

func (s scope) findAccount(id string) (Account, error) {
	if record := s.account(id); record.Tier != "" {
		return record.public(), nil
	}
	if tier := s.rules.AccountTier(id); tier != nil {
		return Account{ID: id, Source: FromRules, Tier: tier.Name, BillingDay: 1}, nil
	}
	return Account{}, errNoAccount
}

// Account returns a live account, or one from the rules.
func (r *Registry) Account(domain, id string) (Account, error) {
	return view(r, domain, func(s scope) (Account, error) { return s.findAccount(cleanName(id)) })
}

// Accounts lists accounts by id, on any tier if tier is "". A search for a key's
// id finds its account.
func (r *Registry) Accounts(domain, tier string, q Query) (Page[Account], error) {
	return view(r, domain, func(s scope) (Page[Account], error) {
		p, tier := newPager(q), descriptors.TierID(tier)
		key, _ := s.findKey(p.Search)
		s.eachAccount(func(id, on, _ string) {
			if (tier == "" || on == tier) && (p.finds(id) || id == key.Account) {
				p.offer(id)
			}
		})
		return pageOf(p, func(id string) Account {
			account, _ := s.findAccount(id)
			return account
		}), nil
	})
}

// eachAccount visits all accounts with the ids of their tier and any next one.
func (s scope) eachAccount(visit func(id, tier, next string)) {
	for r := range s.accounts.all() {
		if terms := r.value.terms.Load(); terms != nil {
			visit(r.key, terms.inForce().Tier, descriptors.TierID(terms.contract.NextTier))
		}
	}
	for id, tier := range s.rules.Accounts() {
		if s.Terms(id) == nil {
			visit(id, descriptors.TierID(tier.Name), "")
		}
	}
}

// PutAccount creates or changes an account. One from the rules becomes live,
// and from then on governs the keys that the rules give it.
func (r *Registry) PutAccount(ctx context.Context, domain, id string, edit AccountChange) (Account, error) {
	id = cleanName(id)
	if err := checkName("account", id); err != nil {
		return Account{}, err
	}
	return update(ctx, r, domain, func(c *change) (Account, error) {
		old := c.account(id)
		next, err := c.edited(old, edit)
		if err != nil || next == old.current() {
			return old.public(), err
		}
		action, before := "account.create", json.RawMessage(nil)
		if account, err := c.findAccount(id); err == nil {
			action, before = "account.update", asJSON(account)
		}
		account := c.putAccount(old, next).public()
		c.audit(action, id, before, asJSON(account))
		return account, nil
	})
}

func (c *change) putAccount(old accountRecord, next contract) accountRecord {
	record := accountRecord{ID: old.ID, Stamp: c.stamp, Created: old.Created, contract: next}
	if old.Tier == "" {
		record.Created = c.now()
	}
	c.remember(next.Tier)
	c.remember(next.NextTier)
	c.out.Accounts = append(c.out.Accounts, record)
	return record
}

// edited returns an account's contract after a change, or what is wrong with the change.
func (s scope) edited(old accountRecord, edit AccountChange) (next contract, err error) {
	before := old.current()
	if tier := s.rules.AccountTier(old.ID); before.Tier == "" && tier != nil {
		before.Tier = tier.Name
	}
	next = before
	if err := s.editTiers(&next, edit); err != nil {
		return next, err
	}
	if edit.BillingDay.Given {
		next.BillingDay, err = storedBillingDay(edit.BillingDay.Value)
		if err != nil {
			return next, err
		}
		next.FormerPeriodEnd = before.formerPeriodEndAfter(next.BillingDay, time.Now())
	}
	if edit.Suspended.Given {
		next.Suspended = edit.Suspended.Value
	}
	if !edit.Limits.Given {
		next = next.current()
		next.Limits = before.limitsOn(next.Tier)
		return next, nil
	}
	// Limits are for the tier that the call names, even if its time is over.
	// Otherwise a late repeat of a trial's call would put them on the next tier.
	if !edit.Tier.Given {
		next = next.current()
	}
	next.Limits, err = s.checkedLimits(edit.Limits.Value, next.Tier, before)
	return next.current(), err
}

// storedBillingDay checks a billing day. The 1st, which is also the default, is stored as 0.
func storedBillingDay(day *int) (uint8, error) {
	switch {
	case day == nil || *day == 1:
		return 0, nil
	case *day < 1 || *day > 31:
		return 0, refuse(Invalid, "billing_day", "it must be from 1 to 31")
	}
	return uint8(*day), nil
}

// limitsOn returns the own limits that the account keeps if it is put on a tier.
func (c contract) limitsOn(tier string) string {
	if !sameTier(c.Tier, tier) {
		return ""
	}
	return c.Limits
}

func (s scope) editTiers(next *contract, edit AccountChange) (err error) {
	if edit.Tier.Given {
		if next.Tier, err = s.tierName("tier", edit.Tier.Value); err != nil {
			return err
		}
	}
	if edit.Tier.Given || edit.TierUntil.Given {
		if next.Until, err = parseTime("tier_until", edit.TierUntil.Value); err != nil {
			return err
		}
	}
	if next.Until == 0 || edit.NextTier.Given {
		next.NextTier = ""
	}
	if edit.NextTier.Value != "" {
		if next.NextTier, err = s.tierName("next_tier", edit.NextTier.Value); err != nil {
			return err
		}
	}
	switch {
	case next.Tier == "":
		return refuse(Invalid, "tier", "a new account needs one")
	case next.Until != 0 && next.NextTier == "":
		return refuse(Invalid, "next_tier", "tier_until needs the tier that follows")
	case next.Until == 0 && next.NextTier != "":
		return refuse(Invalid, "tier_until", "next_tier needs the time at which it starts")
	}
	return nil
}

func (s scope) tierName(field, name string) (string, error) {
	if tier := s.rules.Tier(cleanName(name)); tier != nil {
		return tier.Name, nil
	}
	return "", unknown(Invalid, field, name, s.rules.TierNames())
}

// checkedLimits returns the stored form of an account's own limits on a tier.
// Those that it has there already pass unchecked, so that a call is safe to repeat.
func (s scope) checkedLimits(raw json.RawMessage, tierName string, before contract) (string, error) {
	limits, err := parseLimits(raw)
	if err != nil {
		return "", err
	}
	text := limitsText(limits)
	if text == "" || text == before.limitsOn(tierName) {
		return text, nil
	}
	tier := s.inForce(descriptors.TierID(tierName))
	if tier == nil {
		return "", unknown(Invalid, "tier", tierName, s.rules.TierNames())
	}
	if err := descriptors.NewOwnLimits(limits).Check(tier); err != nil {
		return "", refuse(Invalid, "limits", err.Error())
	}
	return text, nil
}

// DeleteAccount removes a live account and revokes its live keys. It returns what it was.
func (r *Registry) DeleteAccount(ctx context.Context, domain, id string) (Account, error) {
	id = cleanName(id)
	return update(ctx, r, domain, func(c *change) (Account, error) {
		account, err := c.findAccount(id)
		if err != nil {
			return account, err
		}
		if c.rules.AccountTier(id) != nil { // or the file would put it back, unsuspended
			return account, refuse(Conflict, "account", "it is in the rule file; remove it there, or suspend it")
		}
		c.out.Accounts = append(c.out.Accounts, accountRecord{ID: id, Stamp: c.stamp})
		for key := range c.keysOf(id) {
			if key.Revoked == 0 {
				key.Stamp, key.Revoked = c.stamp, c.now()
				c.out.Keys = append(c.out.Keys, key)
			}
		}
		c.audit("account.delete", id, asJSON(account), nil)
		return account, nil
	})
}
