package accounts

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tollgate-rls/tollgate/internal/accounts/audit"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// This file is for a database that has lost changes, as after an asynchronous failover or the restore of an older dump.
// The database is the authority, so those stay lost, unless they shut somebody out. Each of those is made again.

// revokeAgain is the copy's [live.Copy.BeforeReload]. It commits one change, by the actor system, with the
// revocations that known has and found lacks. That is worked out under the writers' lock, so
// of several replicas that know a revocation, only the first makes it.
func (b *backend) revokeAgain(ctx context.Context, known *live.State, found *live.Copy) error {
	ctx = audit.WithActor(ctx, audit.Actor{Name: audit.SystemActor, Channel: audit.BySystem})
	onFound := &backend{options: b.options, copy: found}
	differing := revocationsThatDiffer(known, found.State())
	var entries int
	build := func(c *change) error {
		for _, records := range differing {
			e, _ := c.edit(records.Domain) // the database may have lost the whole domain
			if err := e.shutOutAccountsAgain(ctx, b.options.Database, records.Accounts); err != nil {
				return err
			}
			e.endKeysAgain(records.Keys)
			e.restrictRangesAgain(records.Ranges)
			c.revokeTokensAgain(records.Tokens)
		}
		entries = len(c.events)
		return nil
	}
	// With nothing to write, a database that takes no writes is followed too.
	if needed, err := onFound.workOut(0, live.Stamp(b.options.Clock.Now().UnixMicro()), build); err != nil || needed.isEmpty() {
		return err
	}

	// The feed waits meanwhile, and tries again by itself.
	ctx, cancel := context.WithTimeout(ctx, database.Timeout)
	defer cancel()
	if err := onFound.commit(ctx, build); err != nil {
		return fmt.Errorf("it has lost revocations, which cannot be made again yet: %s", err.Error())
	}
	if entries > 0 {
		b.options.Log.Warn("revocations that the database had lost were made again; the audit trail has them under the actor system", "count", entries)
	}
	return nil
}

// revocationsThatDiffer returns the records of known that may shut somebody out, and that found does not have just so.
func revocationsThatDiffer(known, found *live.State) (all []*live.Records) {
	known.RLock()
	defer known.RUnlock()
	found.RLock()
	defer found.RUnlock()
	for _, name := range known.DomainNames() {
		ours, theirs, records := known.Domain(name), found.Domain(name), &live.Records{Domain: name}
		for account := range ours.Accounts() {
			isDeleted := account.Stamp != 0 && account.Tier == ""
			if (account.Suspended || isDeleted) && account != theirs.Account(account.ID) {
				records.Accounts = append(records.Accounts, account)
			}
			for key := range ours.KeysOf(account.ID) {
				if key.Revoked == 0 && key.Expires == 0 {
					continue
				}
				if stored, _ := theirs.KeyRecord(key.Digest); key != stored {
					records.Keys = append(records.Keys, key)
				}
			}
		}
		for cidr, record := range ours.Ranges() {
			if record != theirs.Range(cidr) {
				records.Ranges = append(records.Ranges, record)
			}
		}
		all = append(all, records)
	}
	return append(all, &live.Records{Tokens: known.Tokens()})
}

// shutOutAccountsAgain suspends or deletes accounts as their known records say, unless that has been undone since.
func (e *edit) shutOutAccountsAgain(ctx context.Context, db *database.DB, known []live.AccountRecord) error {
	for _, record := range known {
		stored := e.Account(record.ID)
		isStoredOlder := stored.Stamp < record.Stamp
		switch {
		case record.Tier == "":
			if stored.Tier != "" && isStoredOlder && e.rules.AccountTier(record.ID) == nil {
				e.deleteAccount(e.taggedAccount(stored))
			}
		case stored.Suspended:
		case isStoredOlder:
			// The whole record, since its new stamp keeps a later restore from bringing the rest back.
			e.putAccountAgain(stored, record.Contract)
		case stored.Tier == "":
		default:
			// A later edit, made through a replica that never knew of the suspension, does not lift it.
			wasResumed, err := audit.WasResumed(ctx, &db.Session, e.name, record.ID, record.Stamp.Time())
			if err != nil {
				return err
			}
			if !wasResumed {
				suspended := stored.Contract
				suspended.Suspended = true
				e.putAccountAgain(stored, suspended)
			}
		}
	}
	return nil
}

func (e *edit) putAccountAgain(stored live.AccountRecord, next live.Contract) {
	before, err := e.findAccount(stored.ID)
	e.auditAccount(before, err != nil, e.describeAccount(e.putAccount(stored, next)))
}

// endKeysAgain revokes the keys that are known as revoked, and brings forward the expiry of those that are known
// to end sooner. A revoked key that is not stored at all is stored, since the rules or an import may have it.
func (e *edit) endKeysAgain(known []live.KeyRecord) {
	wentWithAccount := map[live.Digest]bool{}
	for _, key := range e.out.Keys {
		wentWithAccount[key.Digest] = true
	}
	for _, record := range known {
		stored, isStored := e.KeyRecord(record.Digest)
		if !isStored {
			stored = record
			stored.Revoked = 0
		}
		next := stored
		endsSooner := record.Expires < cmp.Or(stored.Expires, live.EndOfTime)
		switch {
		case stored.Revoked != 0 || wentWithAccount[record.Digest]:
		case record.Revoked != 0:
			next.Revoked = record.Revoked
			e.putKey("key.revoke", stored, next)
		case endsSooner && stored.Stamp < record.Stamp:
			next.Expires = record.Expires
			e.putKey("key.update", stored, next)
		}
	}
}

// restrictRangesAgain puts back the ranges that are known to be denied, and removes
// those that are known to be allowed no more, unless they have been set since.
func (e *edit) restrictRangesAgain(known []live.RangeRecord) {
	for _, record := range known {
		stored := e.Range(record.CIDR.Prefix)
		switch {
		case stored.Stamp >= record.Stamp || rangeOf(stored) == rangeOf(record):
		case record.Denies(e.now):
			record.Stamp = e.stamp
			e.putRange(record)
		case stored.Allows(e.now) && !record.Holds(e.now):
			e.putRange(live.RangeRecord{CIDR: record.CIDR, Stamp: e.stamp, Expires: e.now})
		}
	}
}

// revokeTokensAgain revokes the staff tokens that are known as revoked. One that is not stored is stored, since a backup may have it.
func (c *change) revokeTokensAgain(known []live.TokenRecord) {
	for _, record := range known {
		if record.Revoked != 0 && c.state.Token(record.Digest).Revoked == 0 {
			active := record
			active.Revoked, record.Stamp = 0, c.stamp
			c.putToken(active, record)
		}
	}
}
