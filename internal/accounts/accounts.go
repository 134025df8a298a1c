package accounts

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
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
	ID             string            `json:"id"`
	Source         Source            `json:"source" enum:"live,rules"`
	Tier           string            `json:"tier" doc:"The tier that it is on now."`
	TierUntil      time.Time         `json:"tier_until,omitzero"`
	NextTier       string            `json:"next_tier,omitempty"`
	Limits         json.RawMessage   `json:"limits,omitempty" schema:"LimitList"`
	StrandedLimits []string          `json:"stranded_limits,omitempty" doc:"The own limits that do nothing, since its tier has no limit of that name on this replica."`
	OverageCaps    map[string]uint64 `json:"overage_caps,omitempty" doc:"The most overage that it allows itself in a period, by scope."`
	BillingDay     uint8             `json:"billing_day" minimum:"1" maximum:"31"`
	Suspended      bool              `json:"suspended"`
	CreatedAt      time.Time         `json:"created_at,omitzero"`
	UpdatedAt      time.Time         `json:"updated_at,omitzero"`
	InRuleFile     bool              `json:"in_rule_file,omitempty" doc:"Set if the rule file lists it, even if it is live too. It then cannot be deleted."`
	// ETag changes whenever the account does. See [IfMatch].
	ETag string `json:"etag,omitempty" doc:"Send it as If-Match, so that a change is refused if another came first."`
}

// AccountChange sets the fields that are given. A Tier without a TierUntil
// also calls off a planned change of tier, as when a trial is paid for.
// A move to another tier ends the account's own limits, unless Limits gives them again.
type AccountChange struct {
	Tier        Optional[string]          `json:"tier,omitzero" nullable:"false" doc:"Needed for a new account. Without tier_until, it calls off a planned change."`
	TierUntil   Optional[string]          `json:"tier_until,omitzero" schema:"When"`
	NextTier    Optional[string]          `json:"next_tier,omitzero"`
	Limits      Optional[json.RawMessage] `json:"limits,omitzero" schema:"Limits"`
	OverageCaps Optional[OverageCaps]     `json:"overage_caps,omitzero" doc:"Replaces all caps. Each names a scope, or a quota for its scope, and is from 0 to the max_overage there. They stay when the tier changes."`
	BillingDay  Optional[*int]            `json:"billing_day,omitzero" minimum:"1" maximum:"31"`
	Suspended   Optional[bool]            `json:"suspended,omitzero"`
}

var errNoAccount = refuse(NotFound, "account", "there is none with that id")

// describe returns the account as it is in a view, without its ETag.
func (a AccountRecord) describe(v view) Account {
	c := a.at(v.now)
	limits, stranded := v.shownOwnLimits(c)
	return Account{
		ID: a.ID, Source: Live, Tier: c.Tier, TierUntil: c.Until.Time(), NextTier: c.NextTier,
		Limits: limits, StrandedLimits: stranded, OverageCaps: v.shownOverageCaps(c),
		BillingDay: max(1, c.BillingDay), Suspended: c.Suspended,
		CreatedAt: a.Created.Time(), UpdatedAt: a.Stamp.Time().Truncate(time.Second),
	}
}

// tagged returns the account with its ETag, given the stamp of its record.
func (a Account) tagged(stamp Stamp) Account {
	a.ETag = entityTag(stamp, asJSON(a))
	return a
}

// forAudit returns the account as an audit entry shows it.
func (a Account) forAudit() json.RawMessage {
	a.ETag, a.InRuleFile = "", false
	return asJSON(a)
}

// describeAccount returns a live account as it is now, with its ETag.
func (v view) describeAccount(record AccountRecord) Account {
	account := record.describe(v).tagged(record.Stamp)
	account.InRuleFile = v.rules.AccountTier(record.ID) != nil
	return account
}

// findAccount returns the live account with an id, or else the one in the rules.
func (v view) findAccount(id string) (Account, error) {
	if record := v.account(id); record.Tier != "" {
		return v.describeAccount(record), nil
	}
	if tier := v.rules.AccountTier(id); tier != nil {
		return Account{ID: id, Source: FromRules, Tier: tier.Name, BillingDay: 1, InRuleFile: true}.tagged(0), nil
	}
	return Account{}, errNoAccount
}

// Account returns a live account, or one from the rules.
func (r *Registry) Account(domain, id string) (Account, error) {
	return read(r, domain, func(v view) (Account, error) { return v.findAccount(CleanName(id)) })
}

// Accounts lists accounts by id, on any tier if tier is "". A search for a key,
// or for its id, finds its account.
func (r *Registry) Accounts(domain, tier string, q Query) (Page[Account], error) {
	return read(r, domain, func(v view) (Page[Account], error) {
		p, tier := newPager(q), descriptors.TierID(tier)
		holder := v.keyHolder(q.Search)
		v.eachAccount(func(id, accountTier, _ string) {
			isOnTier := tier == "" || accountTier == tier
			matchesSearch := p.finds(id) || id == holder
			if isOnTier && matchesSearch {
				p.offer(id)
			}
		})
		return pageOf(p, func(id string) Account {
			account, _ := v.findAccount(id)
			return account
		}), nil
	})
}

// keyHolder returns the account that has a key, given the key or its id, or else "".
func (v view) keyHolder(text string) string {
	text = strings.TrimSpace(text)
	digest := descriptors.DigestOf(text)
	if key, isLive := v.key(Digest(digest)); isLive {
		return key.Account
	}
	byID, _ := v.findKey(text)
	return cmp.Or(v.rules.Holder(digest), byID.Account)
}

// eachAccount visits all accounts with the ids of their tier and any next one.
func (v view) eachAccount(visit func(id, tier, next string)) {
	for r := range v.accounts.all() {
		t := r.value.terms.Load()
		switch {
		case t == nil: // deleted, or only in the rules
		case t.afterMove == nil:
			visit(r.key, t.current.Tier, "")
		case t.contract.Until.Passed(v.now):
			visit(r.key, t.afterMove.Tier, "")
		default:
			visit(r.key, t.current.Tier, t.afterMove.Tier)
		}
	}
	for id, tier := range v.rules.Accounts() {
		if v.Contract(id) == nil {
			visit(id, descriptors.TierID(tier.Name), "")
		}
	}
}

// PutAccount creates or changes an account. One from the rules becomes live,
// and from then on governs the keys that the rules give it.
func (r *Registry) PutAccount(ctx context.Context, domain, id string, given AccountChange, ifMatch IfMatch) (Account, error) {
	return r.PutAccountIf(ctx, domain, id, given, Conditions{IfMatch: ifMatch})
}

// PutAccountIf is [Registry.PutAccount] with any conditions, such as that the account is new.
func (r *Registry) PutAccountIf(ctx context.Context, domain, id string, given AccountChange, conditions Conditions) (Account, error) {
	id = CleanName(id)
	if err := CheckName("account", id); err != nil {
		return Account{}, err
	}
	return update(ctx, r, domain, func(e *edit) (Account, error) {
		before, findErr := e.findAccount(id)
		isNew := findErr != nil
		if err := conditions.check(before.ETag); err != nil {
			return before, err
		}
		old := e.account(id)
		next, err := e.editedContract(old, given)
		if err != nil || next == old.at(e.now) {
			return before, err
		}
		after := e.describeAccount(e.putAccount(old, next))
		if isNew {
			e.audit("account.create", id, nil, after.forAudit())
		} else {
			e.audit("account.update", id, before.forAudit(), after.forAudit())
		}
		return after, nil
	})
}

// putAccount adds an account with a new contract to the change, and returns its record.
func (e *edit) putAccount(old AccountRecord, next Contract) AccountRecord {
	record := AccountRecord{ID: old.ID, Stamp: e.stamp, Created: old.Created, Contract: next}
	if old.Tier == "" {
		record.Created = e.now
	}
	e.storeTierCopy(next.Tier)
	e.storeTierCopy(next.NextTier)
	e.out.Accounts = append(e.out.Accounts, record)
	return record
}

// DeleteAccount removes a live account and revokes its live keys. It returns what it was.
func (r *Registry) DeleteAccount(ctx context.Context, domain, id string, ifMatch IfMatch) (Account, error) {
	id = CleanName(id)
	return update(ctx, r, domain, func(e *edit) (Account, error) {
		account, findErr := e.findAccount(id)
		if err := cmp.Or(findErr, ifMatch.check(account.ETag)); err != nil {
			return account, err
		}
		if e.rules.AccountTier(id) != nil { // or the file would put it back, unsuspended
			return account, refuse(Conflict, "account", "it is in the rule file; remove it there, or suspend it")
		}
		e.out.Accounts = append(e.out.Accounts, AccountRecord{ID: id, Stamp: e.stamp})
		deleted := accountWithKeys{Account: account}
		deleted.ETag = ""
		for key := range e.keysOf(id) {
			if key.Revoked == 0 {
				deleted.Keys = append(deleted.Keys, key.Digest.id())
			}
			if !key.FormerAccount {
				e.out.Keys = append(e.out.Keys, e.afterDeletion(key))
			}
		}
		e.audit("account.delete", id, asJSON(deleted), nil)
		return account, nil
	})
}

// afterDeletion returns a key as it is once the change has deleted its account.
func (e *edit) afterDeletion(key KeyRecord) KeyRecord {
	key.Stamp, key.Revoked, key.FormerAccount = e.stamp, cmp.Or(key.Revoked, e.now), true
	return key
}
