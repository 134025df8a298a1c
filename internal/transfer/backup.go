package transfer

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"regexp"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/accounts/usages"
	"github.com/tollgate-rls/tollgate/internal/billing/ledger"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// backupFormat is the format that backups are written in, and the newest that is
// read. Format 1 lacks an override's base, an account's former period end, and a key's restrictions and last use, and the ledger.
// Format 2 lacks the start of an account's former period, the shares of the ledger's rows and the outbox,
// and has other tables for the ledger's counts and credit.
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
	writeRecords := func(part *accounts.BackupPart) error {
		total += part.Count()
		return encoder.Encode(backupLine{BackupPart: *part})
	}
	writeLedger := func(part *ledger.Part) error {
		total += part.Count
		return encoder.Encode(backupLine{Ledger: part})
	}
	if from.Ledger != nil {
		from.Ledger.PrepareExport(ctx)
	}
	err := from.Registry.Backups.Export(ctx, writeRecords, func(s *database.Session) error { return ledger.Export(ctx, s, history, writeLedger) })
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
