package accounts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// MaxGranted bounds a grant's amount either way, and the sum of an account's grants in a scope.
const MaxGranted = int64(ratelimit.MaxWindowSize)

// Grant is credit that an account was given in one scope. It never changes.
type Grant struct {
	ID        string    `json:"id"`
	Account   string    `json:"account"`
	Scope     string    `json:"scope"`
	Amount    int64     `json:"amount" doc:"Negative if it takes credit back."`
	Note      string    `json:"note,omitempty"`
	CreatedAt time.Time `json:"created_at"`
}

// GrantRequest is all that a grant is to be.
type GrantRequest struct {
	Scope  string      `json:"scope,omitempty" default:"default" doc:"A scope in which some tier, or the account's own limits, have a quota with credit."`
	Amount WholeNumber `json:"amount" schema:"Amount"`
	Note   string      `json:"note,omitempty" maxLength:"256"`
}

func (g GrantRecord) describe(v view) Grant {
	return Grant{
		ID: g.ID, Account: g.Account, Scope: v.rules.ScopeName(g.Scope), Amount: g.Amount,
		Note: g.Note, CreatedAt: g.Stamp.Time().Truncate(time.Second),
	}
}

// grantEntry returns the audit entry that tells of a grant.
func (v view) grantEntry(g GrantRecord) Event {
	return Event{Action: "credit.grant", Subject: g.Account, After: asJSON(g.describe(v))}
}

// check returns what is wrong with a grant, whatever the rules and the other grants are.
func (g GrantRecord) check() error {
	if err := cmp.Or(CheckName("account", g.Account), CheckName("id", g.ID)); err != nil {
		return err
	}
	switch {
	case g.Amount == 0 || g.Amount < -MaxGranted || g.Amount > MaxGranted:
		return refuse(Invalid, "amount", fmt.Sprintf("it must be a whole number from %d to %d, and not 0", -MaxGranted, MaxGranted))
	case !descriptors.ValidName(g.Scope):
		return CheckName("scope", g.Scope)
	}
	return checkNote(g.Note)
}

// PutGrant gives an account credit, or takes some back. The id is the caller's, and is unique
// within the account. A repeat changes nothing, and returns the grant as it was first made.
func (r *Registry) PutGrant(ctx context.Context, domain, account, id string, given GrantRequest) (Grant, error) {
	record := GrantRecord{
		Account: CleanName(account), ID: CleanName(id),
		Scope: descriptors.ScopeID(CleanName(given.Scope)), Amount: int64(given.Amount), Note: CleanName(given.Note),
	}
	if err := record.check(); err != nil {
		return Grant{}, err
	}
	return update(ctx, r, domain, func(e *edit) (Grant, error) {
		record.Scope = e.rules.ScopeNamed(record.Scope)
		old, exists := e.grant(record.Account, record.ID)
		switch {
		case exists && old.Amount == record.Amount && old.Scope == record.Scope:
			return old.describe(e.view), nil
		case exists:
			return Grant{}, refuse(Conflict, "id",
				"the account has a grant with that id and another amount or scope; a grant never changes, so use a new id")
		}
		if err := e.checkNewGrant(record); err != nil {
			return Grant{}, err
		}
		record.Stamp = e.stamp
		e.out.Grants = append(e.out.Grants, record)
		entry := e.grantEntry(record)
		e.audit(entry.Action, entry.Subject, nil, entry.After)
		return record.describe(e.view), nil
	})
}

// checkNewGrant returns why a grant cannot be added to those that its account has, or nil.
func (v view) checkNewGrant(g GrantRecord) error {
	if _, err := v.findAccount(g.Account); err != nil {
		return err
	}
	scopes := v.rules.ScopeNames(v.rules.Scopes)
	takesCredit := v.creditTest()
	before := v.grantTotal(g.Account, g.Scope)
	after := before + g.Amount
	switch {
	case g.Amount < 0 && after >= 0: // credit can be taken back whatever has become of its scope
	case !slices.Contains(scopes, v.rules.ScopeName(g.Scope)):
		return unknownName(Invalid, "scope", g.Scope, scopes)
	case g.Amount > 0 && !takesCredit(g.Account, g.Scope):
		return refuse(Invalid, "scope", fmt.Sprintf("no tier takes credit in scope %q, so it could never be spent; "+
			"give a quota there credit: true, or grant it in another scope", v.rules.ScopeName(g.Scope)))
	case g.Amount < 0:
		return refuse(Conflict, "amount", fmt.Sprintf("it takes back more than the %d that the account was granted in this scope", before))
	case g.Amount > 0 && after > MaxGranted:
		return refuse(Conflict, "amount", fmt.Sprintf("the account was granted %d in this scope, and the total may not pass %d", before, MaxGranted))
	}
	return nil
}

// creditTest returns a test of whether an account could spend credit in the scope with an id, on its own tier or on another.
func (v view) creditTest() func(account, scope string) bool {
	keyScopes, ofTiers := v.rules.KeyScopes(), v.limitsOfTiers()
	return func(account, scope string) bool {
		takes := func(l *descriptors.Limit) bool { return l.Credit && descriptors.ScopeID(l.Scope) == scope }
		return slices.Contains(keyScopes, scope) &&
			(slices.ContainsFunc(ofTiers, takes) || slices.ContainsFunc(v.limitsUnder(v.account(account).at(v.now)), takes))
	}
}

// Grants lists an account's grants, oldest first. They outlive the account.
func (r *Registry) Grants(domain, account string) ([]Grant, error) {
	if err := r.needDatabase(); err != nil {
		return nil, err
	}
	account = CleanName(account)
	return read(r, domain, func(v view) ([]Grant, error) {
		records := slices.Clone(v.grants[account])
		if _, err := v.findAccount(account); err != nil && len(records) == 0 {
			return nil, err
		}
		slices.SortStableFunc(records, func(a, b GrantRecord) int { return cmp.Compare(a.Stamp, b.Stamp) })
		grants := make([]Grant, len(records))
		for i, record := range records {
			grants[i] = record.describe(v)
		}
		return grants, nil
	})
}
