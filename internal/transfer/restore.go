package transfer

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/billing/ledger"
)

// RestoreOptions say how a backup is restored.
type RestoreOptions struct {
	// Overwrite is that of [accounts.RestoreOptions].
	Overwrite bool
	// WithoutLedger passes over the backup's ledger and outbox.
	WithoutLedger bool
}

// Restore reads a backup, and then merges its records and its ledger into the database in one transaction.
// So a slow upload holds no lock, and the backup is never in memory whole.
func Restore(ctx context.Context, to Stored, from io.Reader, options RestoreOptions) (result accounts.RestoreResult, err error) {
	backup := &backupFile{to: to, withLedger: to.Ledger != nil && !options.WithoutLedger}
	if backup.records, err = to.Registry.Backups.NewUpload(); err != nil {
		return result, err
	}
	defer backup.close(ctx)
	if err := backup.read(ctx, from); err != nil {
		return result, err
	}
	if err := to.Registry.Tokens.ConfirmActor(ctx); err != nil { // the upload may have outlasted its token
		return result, err
	}

	commit := func(merge ledger.Merge) (err error) {
		given := accounts.RestoreOptions{Overwrite: options.Overwrite, MergeLedger: merge, LedgerRows: backup.ledgerRows}
		result, err = to.Registry.Backups.Restore(ctx, backup.records, given)
		return err
	}
	if backup.ledger == nil {
		err = commit(nil)
	} else {
		err = backup.ledger.Restore(ctx, commit)
	}
	if err != nil || len(backup.unmoved) == 0 {
		return result, err
	}
	if err := to.Mover.moveAccounts(context.WithoutCancel(ctx), backup.unmoved); err != nil {
		to.Mover.Log.Error("the backup was restored, but not all the usage that an earlier release left in Redis has moved", "cause", err)
	}
	return result, nil
}

// backupFile is a backup that is being restored.
type backupFile struct {
	to         Stored
	withLedger bool

	format  int
	records *accounts.Upload
	// ledger is nil as long as it has no rows.
	ledger     *ledger.Upload
	ledgerRows int
	// unmoved has the accounts that a backup of an earlier format would add. Redis may have their usage in that format.
	unmoved []accountRef
}

func (b *backupFile) close(ctx context.Context) {
	b.records.Close(ctx)
	if b.ledger != nil {
		b.ledger.Close(ctx)
	}
}

func badBackup(format string, args ...any) error {
	return invalid("body", fmt.Sprintf(format, args...))
}

// read takes in all lines.
func (b *backupFile) read(ctx context.Context, from io.Reader) error {
	decoder := json.NewDecoder(bufio.NewReader(from))
	decoder.DisallowUnknownFields()
	for number, total := 1, 0; ; number++ {
		var line backupLine
		err := decoder.Decode(&line)
		isLast := line.Total != nil
		isWhole := isLast && *line.Total == total && !decoder.More()
		switch {
		case line.Format > backupFormat:
			return badBackup("the backup has format %d, and this Tollgate reads format %d", line.Format, backupFormat)
		case number == 1 && line.Format == 0:
			return errors.Join(badBackup("it is not a backup from tollgate accounts export"), err)
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			return badBackup("the backup is cut short, so nothing was restored")
		case err != nil:
			return errors.Join(badBackup("line %d of the backup is damaged", number), err)
		case isWhole:
			return nil
		case isLast:
			return badBackup("the backup has lost or gained lines, so nothing was restored")
		case number == 1:
			b.format = line.Format
		}
		if err := b.addRecords(ctx, &line.BackupPart); err != nil {
			return err
		}
		total += line.Count()
		if line.Ledger == nil {
			continue
		}
		line.Ledger.Line = number
		if err := b.addLedger(ctx, line.Ledger); err != nil {
			return err
		}
		total += line.Ledger.Count
	}
}

func (b *backupFile) addRecords(ctx context.Context, part *accounts.BackupPart) error {
	if mayBeUnmoved := b.to.Mover != nil && b.format < backupFormat; mayBeUnmoved {
		for _, record := range part.Accounts {
			account := accountRef{part.Domain, record.ID}
			if len(holderOf(account, b.to.Mover.Rules(), b.to.Registry.Live).matches) == 0 {
				b.unmoved = append(b.unmoved, account)
			}
		}
	}
	return b.records.Add(ctx, part)
}

func (b *backupFile) addLedger(ctx context.Context, part *ledger.Part) error {
	if !b.withLedger {
		return nil
	}
	if b.ledger == nil {
		b.ledger = b.to.Ledger.NewUpload(b.format == backupFormat)
	}
	b.ledgerRows += part.Count
	return b.ledger.Add(ctx, part)
}
