package transfer

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/tollgate-rls/tollgate/internal/accounts"
)

// backupFormat is the format that backups are written in, and the newest that is
// read. Format 1 lacks an override's base, an account's former period end, and a key's terms and last use.
const backupFormat = 2

// backupLine is a line of a backup. The first has the format, and the last the
// count of all records and entries, without which the file was cut short.
type backupLine struct {
	Format int `json:"tollgate_backup,omitempty"`
	accounts.Records
	Events []accounts.Event `json:"events,omitempty"`
	Total  *int             `json:"records,omitempty"`
}

// Export writes a backup of everything but usage. Keys are in it as hashes.
// It writes nothing if the database cannot be reached at all.
func Export(ctx context.Context, registry *accounts.Registry, to io.Writer) error {
	// The first line waits in the buffer, so that an early failure can still be a refusal.
	buffer := bufio.NewWriter(to)
	encoder, total := json.NewEncoder(buffer), 0
	if err := encoder.Encode(backupLine{Format: backupFormat}); err != nil {
		return err
	}
	err := registry.Export(ctx, func(records *accounts.Records, events []accounts.Event) error {
		total += records.Count() + len(events)
		return encoder.Encode(backupLine{Records: *records, Events: events})
	})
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

// Restore reads a backup and adds it to the database, as [accounts.Registry.Restore] does.
func Restore(ctx context.Context, registry *accounts.Registry, from io.Reader, overwrite bool) (accounts.RestoreResult, error) {
	backup, err := readBackup(from)
	if err == nil {
		err = backup.Check()
	}
	if err != nil {
		return accounts.RestoreResult{}, err
	}
	return registry.Restore(ctx, backup, overwrite)
}

func badBackup(format string, args ...any) error {
	return invalid("body", fmt.Sprintf(format, args...))
}

func readBackup(from io.Reader) (*accounts.Snapshot, error) {
	decoder := json.NewDecoder(bufio.NewReader(from))
	decoder.DisallowUnknownFields()
	backup := &accounts.Snapshot{}
	for number := 1; ; number++ {
		var line backupLine
		err := decoder.Decode(&line)
		switch {
		case line.Format > backupFormat:
			return nil, badBackup("the backup has format %d, and this Tollgate reads format %d", line.Format, backupFormat)
		case number == 1 && line.Format == 0:
			return nil, errors.Join(badBackup("it is not a backup from tollgate accounts export"), err)
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			return nil, badBackup("the backup is cut short, so nothing was restored")
		case err != nil:
			return nil, errors.Join(badBackup("line %d of the backup is damaged", number), err)
		case line.Total != nil && (*line.Total != backup.Count() || decoder.More()):
			return nil, badBackup("the backup has lost or gained lines, so nothing was restored")
		case line.Total != nil:
			return backup, nil
		}
		backup.Add(&line.Records, line.Events)
	}
}
