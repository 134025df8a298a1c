package accounts

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts/audit"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// RestoreResult counts a backup's records, and those that changed something.
type RestoreResult struct {
	Records    int `json:"records"`
	Restored   int `json:"restored"`
	LedgerRows int `json:"ledger_rows,omitempty" doc:"The rows that the backup has of the ledger. Those that were missing are back."`
}

// Restore adds a backup to the database, whole or not at all. Changes made since
// the backup stay, unless overwrite is set. Additions and revocations stay either way.
func (b Backups) Restore(ctx context.Context, backup *Snapshot, overwrite bool) (result RestoreResult, err error) {
	if err := b.needDatabase(); err != nil {
		return result, err
	}
	history, err := b.unknownEvents(ctx, backup.Events)
	if err != nil {
		return result, err
	}
	err = b.commitLarge(ctx, func(c *change) error {
		c.restore(backup, overwrite)
		c.history, c.itemized = history, true
		result = RestoreResult{Records: backup.Count(), Restored: c.countRecords() + len(history)}
		if result.Restored > 0 {
			c.events = []audit.Event{{Action: "restore", After: asJSON(result)}}
		}
		return nil
	})
	if err != nil {
		return result, err
	}
	for domain, uses := range backup.KeyUses {
		if err := b.addKeyUses(ctx, domain, uses); err != nil {
			return result, err
		}
	}
	return result, nil
}

var errNotClaimed = errors.New("the snapshot was not claimed")

// Merge adds a snapshot to the database as [Backups.Restore] does with no overwrite, except that an account
// which is suspended in either stays suspended. It works before the registry serves. action names
// its audit entry. claim runs first in the same transaction, and if it returns false nothing is written.
func (b Backups) Merge(ctx context.Context, snapshot *Snapshot, action string, claim func(*database.Tx) (bool, error)) error {
	claimThenWrite := func(ctx context.Context, write func(*database.Tx) error) error {
		return b.options.Database.WriteLarge(ctx, func(tx *database.Tx) error {
			if isClaimed, err := claim(tx); !isClaimed || err != nil {
				return cmp.Or(err, errNotClaimed)
			}
			return write(tx)
		})
	}
	return b.commitWithRetries(ctx, func(ctx context.Context, _ live.Head) (*change, error) {
		c, err := b.lockThenWrite(ctx, claimThenWrite, func(c *change) error {
			c.keepSuspensions(snapshot)
			c.restore(snapshot, false)
			c.history = snapshot.Events
			result := RestoreResult{Records: snapshot.Count(), Restored: c.countRecords() + len(snapshot.Events)}
			c.events = []audit.Event{{Action: action, After: asJSON(result)}}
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
			stored := e.Account(record.ID)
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
		run := restoreRun{edit: e, overwrite: overwrite, limitsInBackup: limitsOfRecords(records.Tiers)}
		for kind := range live.Kinds() {
			registeredKinds[kind].restore(run, records)
		}
		run.revokeKeysOfDeleted()
		e.out.Sort()
	}
}

// restoreRun compares one domain of a snapshot with the records as they are now. Its
// methods take it by value, so one that sets overwrite does so for its own record only.
type restoreRun struct {
	*edit
	overwrite bool
	// limitsInBackup are those of the backup's tiers, which its overage caps of format 2 may name.
	limitsInBackup []*descriptors.Limit
}

// clockSlack is how far ahead of the database a backup's stamp may be and still be believed.
const clockSlack = live.Stamp(time.Minute / time.Microsecond)

// believable reports whether a backup's stamp can be right. One from a clock
// that ran fast says nothing of which version is newer.
func (r restoreRun) believable(backup live.Stamp) bool { return backup <= r.stamp+clockSlack }

// stampFor returns the stamp under which a backup's record replaces the stored
// one, or 0 if the stored one stays.
func (r restoreRun) stampFor(backup, stored live.Stamp, differs bool) live.Stamp {
	r.change.shareLock()
	isMissing := stored == 0
	backupIsNewer := differs && backup > stored
	isOverwritten := differs && r.overwrite
	backupWins := isMissing || backupIsNewer
	switch {
	case backupWins && r.believable(backup):
		r.change.replacedStamps += stored
		return backup
	case isMissing || isOverwritten:
		r.change.replacedStamps += stored
		return r.stamp
	}
	return 0
}
