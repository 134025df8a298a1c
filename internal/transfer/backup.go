package transfer

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/accounts/usages"
	"github.com/tollgate-rls/tollgate/internal/billing/ledger"
)

// backupFormat is the format that backups are written in, and the newest that is
// read. Format 1 lacks an override's base, an account's former period end, and a key's restrictions and last use, and the ledger.
// Format 2 lacks the start of an account's former period, and has other tables for the ledger's counts and credit.
const backupFormat = 3

// backupLine is a line of a backup. The first has the format, and the last the
// count of all records and entries, without which the file was cut short.
type backupLine struct {
	Format int `json:"tollgate_backup,omitempty"`
	accounts.BackupPart
	Ledger *ledger.Part `json:"ledger,omitempty"`
	Total  *int         `json:"records,omitempty"`
}

// Stored is what a backup is made of, and what a restore or an import adds to.
type Stored struct {
	Registry *accounts.Registry
	// Ledger is nil if there is no database.
	Ledger *ledger.Ledger
	// Usages sets the usage that an imported file has. Mover may be nil.
	Usages *usages.Service
	Mover  *UsageMover
}

// Export writes a backup. Keys are in it as hashes. Only with history does it have the ledger's days and hours.
// It writes nothing if the database cannot be reached at all.
func Export(ctx context.Context, from Stored, history bool, to io.Writer) error {
	// The first line waits in the buffer, so that an early failure can still be a refusal.
	buffer := bufio.NewWriter(to)
	encoder, total := json.NewEncoder(buffer), 0
	if err := encoder.Encode(backupLine{Format: backupFormat}); err != nil {
		return err
	}
	err := from.Registry.Backups.Export(ctx, func(part *accounts.BackupPart) error {
		total += part.Count()
		return encoder.Encode(backupLine{BackupPart: *part})
	})
	if err == nil && from.Ledger != nil {
		err = from.Ledger.Export(ctx, history, func(part *ledger.Part) error {
			total += part.Count
			return encoder.Encode(backupLine{Ledger: part})
		})
	}
	if err != nil {
		return err
	}
	return errors.Join(encoder.Encode(backupLine{Total: &total}), buffer.Flush())
}

// backupEnd matches the end of a backup's last line, and of no other.
var backupEnd = regexp.MustCompile(`[{,]"records":\d+}\n$`)

// EndWatcher is a writer that tells whether a backup was written to its end.
type EndWatcher struct{ tail []byte }

func (w *EndWatcher) Write(data []byte) (int, error) {
	const tailBytes = 64
	w.tail = append(w.tail, data...)
	w.tail = w.tail[max(0, len(w.tail)-tailBytes):]
	return len(data), nil
}

// Ended reports whether the last thing written was a backup's last line.
func (w *EndWatcher) Ended() bool { return backupEnd.Match(w.tail) }

// Restore reads a backup and adds it to the database, as [accounts.Backups.Restore] and [ledger.Ledger.Restore] do.
func Restore(ctx context.Context, to Stored, from io.Reader, overwrite bool) (accounts.RestoreResult, error) {
	backup, err := readBackup(from)
	if err == nil {
		err = cmp.Or(backup.Check(), ledger.CheckParts(backup.ledger))
	}
	if err == nil {
		err = to.Registry.Tokens.ConfirmActor(ctx) // the upload may have outlasted its token
	}
	// The ledger comes first, so that no grant is back before what was spent of it.
	if err == nil && to.Ledger != nil {
		err = to.Ledger.Restore(context.WithoutCancel(ctx), backup.ledger)
	}
	if err != nil {
		return accounts.RestoreResult{}, err
	}
	unmoved := to.unmovedAccounts(backup)
	result, err := to.Registry.Backups.Restore(ctx, &backup.Snapshot, overwrite)
	result.LedgerRows = backup.ledgerRows
	if err != nil {
		return result, err
	}
	if len(unmoved) == 0 {
		return result, nil
	}
	if err := to.Mover.moveAccounts(context.WithoutCancel(ctx), unmoved); err != nil {
		to.Mover.Log.Error("the backup was restored, but not all the usage that an earlier release left in Redis has moved", "cause", err)
	}
	return result, nil
}

// unmovedAccounts returns the accounts that a backup of an earlier format would add. Redis may have their usage in that format.
func (s Stored) unmovedAccounts(backup *backupFile) (unmoved []accountRef) {
	if s.Mover == nil || backup.format == backupFormat {
		return nil
	}
	for _, records := range backup.Domains {
		for _, record := range records.Accounts {
			account := accountRef{records.Domain, record.ID}
			if len(holderOf(account, s.Mover.Rules(), s.Registry.Live).matches) == 0 {
				unmoved = append(unmoved, account)
			}
		}
	}
	return unmoved
}

// backupFile is the content of a backup.
type backupFile struct {
	accounts.Snapshot
	format     int
	ledger     []ledger.Part
	ledgerRows int
}

func badBackup(format string, args ...any) error {
	return invalid("body", fmt.Sprintf(format, args...))
}

func readBackup(from io.Reader) (*backupFile, error) {
	decoder := json.NewDecoder(bufio.NewReader(from))
	decoder.DisallowUnknownFields()
	backup := &backupFile{}
	for number := 1; ; number++ {
		var line backupLine
		err := decoder.Decode(&line)
		isLast := line.Total != nil
		isWhole := isLast && *line.Total == backup.Count()+backup.ledgerRows && !decoder.More()
		switch {
		case line.Format > backupFormat:
			return nil, badBackup("the backup has format %d, and this Tollgate reads format %d", line.Format, backupFormat)
		case number == 1 && line.Format == 0:
			return nil, errors.Join(badBackup("it is not a backup from tollgate accounts export"), err)
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			return nil, badBackup("the backup is cut short, so nothing was restored")
		case err != nil:
			return nil, errors.Join(badBackup("line %d of the backup is damaged", number), err)
		case isWhole:
			return backup, nil
		case isLast:
			return nil, badBackup("the backup has lost or gained lines, so nothing was restored")
		}
		backup.format = max(backup.format, line.Format)
		backup.Add(&line.BackupPart)
		if line.Ledger != nil {
			backup.ledger, backup.ledgerRows = append(backup.ledger, *line.Ledger), backup.ledgerRows+line.Ledger.Count
		}
	}
}
