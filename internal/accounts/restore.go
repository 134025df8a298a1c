package accounts

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// RestoreResult counts a backup's records, and those that changed something.
type RestoreResult struct {
	Records    int `json:"records"`
	Restored   int `json:"restored"`
	LedgerRows int `json:"ledger_rows,omitempty" doc:"The rows that the backup has of the ledger. Those that were missing are back."`
}

// Export reads the whole database as it is at one moment. It passes on the
// records and then the audit trail, in parts that the callee must not keep.
func (r *Registry) Export(ctx context.Context, eachPart func(*Records, []Event) error) error {
	if err := r.needDatabase(); err != nil {
		return err
	}
	// An export keeps a connection for as long as its reader takes, and the feed needs the others.
	select {
	case r.exporting <- struct{}{}:
		defer func() { <-r.exporting }()
	case <-ctx.Done():
		return ctx.Err()
	}
	db := r.options.Database
	err := db.Read(ctx, func(s *database.Session) error {
		eachRecords := func(records *Records) error { return eachPart(records, nil) }
		if err := readRecords(ctx, s, "", eachRecords); err != nil {
			return err
		}
		if err := readKeyUses(ctx, s, eachRecords); err != nil {
			return err
		}
		var events []Event
		err := s.Query(ctx, selectEvents+" ORDER BY id", nil, func(row *sql.Rows) error {
			e, err := scanEvent(row)
			e.Kind = "" // a restore works it out again
			events = append(events, e)
			if err != nil || len(events) < recordsPerPart {
				return err
			}
			err = eachPart(&Records{}, events)
			events = events[:0]
			return err
		})
		if err != nil || len(events) == 0 {
			return err
		}
		return eachPart(&Records{}, events)
	})
	if err != nil {
		return readFailed(db, err)
	}
	return nil
}

// Restore adds a backup to the database, whole or not at all. Changes made since
// the backup stay, unless overwrite is set. Additions and revocations stay either way.
func (r *Registry) Restore(ctx context.Context, backup *Snapshot, overwrite bool) (result RestoreResult, err error) {
	if err := r.needDatabase(); err != nil {
		return result, err
	}
	history, err := r.unknownEvents(ctx, backup.Events)
	if err != nil {
		return result, err
	}
	err = r.commitLarge(ctx, func(c *change) error {
		c.restore(backup, overwrite)
		c.history, c.itemized = history, true
		result = RestoreResult{Records: backup.Count(), Restored: c.countRecords() + len(history)}
		if result.Restored > 0 {
			c.events = []Event{{Action: "restore", After: asJSON(result)}}
		}
		return nil
	})
	if err != nil {
		return result, err
	}
	for _, records := range backup.Domains {
		if err := r.addKeyUses(ctx, records.Domain, records.KeyUses); err != nil {
			return result, err
		}
	}
	return result, nil
}

var errNotClaimed = errors.New("the snapshot was not claimed")

// Merge adds a snapshot to the database as [Registry.Restore] does with no overwrite, except that an account
// which is suspended in either stays suspended. It works before the registry serves. action names
// its audit entry. claim runs first in the same transaction, and if it returns false nothing is written.
func (r *Registry) Merge(ctx context.Context, snapshot *Snapshot, action string, claim func(*database.Tx) (bool, error)) error {
	claimThenWrite := func(ctx context.Context, write func(*database.Tx) error) error {
		return r.options.Database.WriteLarge(ctx, func(tx *database.Tx) error {
			if isClaimed, err := claim(tx); !isClaimed || err != nil {
				return cmp.Or(err, errNotClaimed)
			}
			return write(tx)
		})
	}
	return r.commitWithRetries(ctx, func(ctx context.Context, _ head) (*change, error) {
		c, err := r.lockThenWrite(ctx, claimThenWrite, func(c *change) error {
			c.keepSuspensions(snapshot)
			c.restore(snapshot, false)
			c.history = snapshot.Events
			result := RestoreResult{Records: snapshot.Count(), Restored: c.countRecords() + len(snapshot.Events)}
			c.events = []Event{{Action: action, After: asJSON(result)}}
			return nil
		})
		if errors.Is(err, errNotClaimed) {
			return &change{}, nil
		}
		return c, err
	})
}

// keepSuspensions suspends each account that is suspended in a snapshot, and whose stored record will stay.
func (c *change) keepSuspensions(snapshot *Snapshot) {
	for _, records := range snapshot.Domains {
		e, _ := c.edit(records.Domain)
		run := restoreRun{edit: e}
		for _, record := range records.Accounts {
			stored := e.account(record.ID)
			isActive := stored.Tier != "" && !stored.Suspended
			isReplaced := record.Stamp > stored.Stamp && run.believable(record.Stamp)
			if record.Suspended && isActive && !isReplaced {
				stored.Suspended, stored.Stamp = true, e.stamp
				e.out.Accounts = append(e.out.Accounts, stored)
			}
		}
	}
}

// restore adds the records of a snapshot that are to replace what the copy has.
func (c *change) restore(snapshot *Snapshot, overwrite bool) {
	for _, records := range snapshot.Domains {
		e, _ := c.edit(records.Domain) // a backup may have a domain that the rules lack
		run := restoreRun{edit: e, overwrite: overwrite}
		for _, record := range records.Tiers {
			run.restoreTier(record)
		}
		limitsInBackup := limitsOfRecords(records.Tiers)
		for _, record := range records.Accounts {
			record.Contract = run.withCapsByScope(record.Contract, limitsInBackup)
			run.restoreAccount(record)
		}
		for _, record := range records.Keys {
			run.restoreKey(record)
		}
		run.revokeKeysOfDeleted()
		for _, record := range records.Ranges {
			run.restoreRange(record)
		}
		for _, record := range records.Grants {
			run.restoreGrant(record)
		}
		for _, record := range records.Limits {
			run.restoreLimit(record)
		}
		for _, record := range records.Tokens {
			run.restoreToken(record)
		}
		e.out.sort()
	}
}

// sort puts records in the order of their tables' indexes, in which a million are written much faster.
func (r *Records) sort() {
	slices.SortFunc(r.Accounts, func(a, b AccountRecord) int { return strings.Compare(a.ID, b.ID) })
	slices.SortFunc(r.Keys, func(a, b KeyRecord) int { return bytes.Compare(a.Digest[:], b.Digest[:]) })
}

// restoreRun compares one domain of a snapshot with the records as they are now. Its
// methods take it by value, so one that sets overwrite does so for its own record only.
type restoreRun struct {
	*edit
	overwrite bool
}

// clockSlack is how far ahead of the database a backup's stamp may be and still be believed.
const clockSlack = Stamp(time.Minute / time.Microsecond)

// believable reports whether a backup's stamp can be right. One from a clock
// that ran fast says nothing of which version is newer.
func (r restoreRun) believable(backup Stamp) bool { return backup <= r.stamp+clockSlack }

// stampFor returns the stamp under which a backup's record replaces the stored
// one, or 0 if the stored one stays.
func (r restoreRun) stampFor(backup, stored Stamp, differs bool) Stamp {
	r.change.shareLock()
	isMissing := stored == 0
	backupIsNewer := differs && backup > stored
	isOverwritten := differs && r.overwrite
	switch {
	case r.believable(backup) && (isMissing || backupIsNewer):
		r.change.replacedStamps += stored
		return backup
	case isMissing || isOverwritten:
		r.change.replacedStamps += stored
		return r.stamp
	}
	return 0
}

func (r restoreRun) restoreTier(record TierRecord) {
	old := r.tier(record.key()).record
	hadBase := record.Base != ""
	record = r.withOverrideByName(record)
	otherBase := hadBase && record.Base != old.Base
	differs := record.Override && (record.Limits != old.Limits || otherBase)
	record.Stamp = r.stampFor(record.Stamp, old.Stamp, differs && readable(old.Limits))
	if record.Stamp != 0 {
		r.out.Tiers = append(r.out.Tiers, record)
	}
}

func (r restoreRun) restoreAccount(record AccountRecord) {
	old := r.account(record.ID)
	record.FormerPeriod = record.withStart()
	// Going back to an older version may move the billing day, as any other change may.
	goesBack := record.Stamp <= old.Stamp && old.Tier != ""
	// A period's end from a clock that ran fast would keep a quota from resetting.
	if record.Tier != "" && (goesBack || !r.believable(record.Stamp)) {
		record.FormerPeriod = old.formerPeriodAfter(record.BillingDay, r.now)
	}
	differs := !record.sameSettings(old.Contract)
	// An account that was made again after the backup is an addition, so it stays.
	r.overwrite = r.overwrite && record.Tier != ""
	record.Stamp = r.stampFor(record.Stamp, old.Stamp, differs && readable(old.Limits))
	if record.Stamp != 0 {
		r.out.Accounts = append(r.out.Accounts, record)
	}
}

// restoreKey adds a backup's key to the change if it is to replace the stored one.
// A revocation always wins, whether it is stored or in the backup, and however old it is.
func (r restoreRun) restoreKey(record KeyRecord) {
	old, _ := r.key(record.Digest)
	if old.Revoked != 0 {
		return
	}
	movedLater := record.Account != old.Account && record.Stamp > old.Stamp
	if !readable(old.Limits) {
		record.Limits = old.Limits
	}
	differs := record.Expires != old.Expires || record.KeyTerms != old.KeyTerms || record.Revoked != 0 || movedLater
	r.overwrite = r.overwrite || record.Revoked != 0
	record.Stamp = r.stampFor(record.Stamp, old.Stamp, differs)
	if record.Stamp != 0 {
		r.out.Keys = append(r.out.Keys, record)
	}
}

// revokeKeysOfDeleted revokes the keys of the accounts that the backup deletes,
// also those that it does not have. They would work again if the account were made anew.
func (r restoreRun) revokeKeysOfDeleted() {
	revoked := map[Digest]KeyRecord{}
	for _, account := range r.out.Accounts {
		if account.Tier != "" {
			continue
		}
		for key := range r.keysOf(account.ID) {
			if !key.FormerAccount {
				revoked[key.Digest] = r.afterDeletion(key)
			}
		}
	}
	if len(revoked) > 0 {
		r.out.Keys = slices.DeleteFunc(r.out.Keys, func(k KeyRecord) bool { return revoked[k.Digest].Revoked != 0 })
		r.out.Keys = slices.AppendSeq(r.out.Keys, maps.Values(revoked))
	}
}

func (r restoreRun) restoreRange(record RangeRecord) {
	old := r.ranges[record.CIDR]
	switch {
	case record.holds(r.now): // it is restored as it is
	case old.holds(r.now):
		// It is stored as removed now. The row of a range that ended long ago
		// would be deleted before the other replicas had read it.
		record = RangeRecord{CIDR: record.CIDR, Stamp: record.Stamp, Expires: r.now}
	case old.Stamp != 0 || record.forgottenAt(r.now):
		return // it has ended, and that is either known or too long ago to matter
	}
	record.Stamp = r.stampFor(record.Stamp, old.Stamp, record.describe() != old.describe())
	if record.Stamp != 0 {
		r.out.Ranges = append(r.out.Ranges, record)
	}
}
