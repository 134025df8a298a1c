package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/google/renameio/v2"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/admin"
	"github.com/tollgate-rls/tollgate/internal/platform/progress"
	"github.com/tollgate-rls/tollgate/internal/transfer"
)

// upload sends a file, or standard input for "-", with progress bars on a terminal.
func upload[T any](r *remote, path string, maxBytes int64, send func(io.Reader) (T, error)) (none T, err error) {
	from, size := r.cmd.InOrStdin(), int64(-1)
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return none, err
		}
		defer func() { _ = file.Close() }()
		info, err := file.Stat()
		switch {
		case err != nil:
			return none, err
		case info.IsDir():
			return none, fmt.Errorf("%s is a folder", path)
		case info.Size() > maxBytes:
			return none, fmt.Errorf("%s is larger than %s", path, admin.SizeText(maxBytes))
		case info.Size() > 0:
			size = info.Size()
		}
		from = file
	}
	if isTerminal(r.cmd.ErrOrStderr()) {
		bars := &progressBars{to: r.cmd.ErrOrStderr()}
		defer func() { bars.end(err) }()
		from = io.TeeReader(from, bars.begin("Sending", size, progressbar.OptionShowBytes(true)))
		r.cmd.SetContext(progress.WithListener(r.cmd.Context(), bars.show))
	}
	return send(from)
}

func (r *remote) exportCommand() *cobra.Command {
	var query admin.ExportQuery
	cmd := r.command("export [FILE]", "Back up all domains' accounts, key hashes, overrides, ranges, audit trail and ledger", func(args []string) error {
		if len(args) == 0 || args[0] == "-" {
			return r.downloadBackup(query, r.cmd.OutOrStdout())
		}
		info, err := os.Lstat(args[0])
		if err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a plain file; leave it out, and redirect the output", args[0])
		}
		// An export that fails halfway must not replace a good one.
		file, err := renameio.NewPendingFile(args[0], renameio.WithPermissions(0o600))
		if err != nil {
			return err
		}
		defer func() { _ = file.Cleanup() }()
		if err := r.downloadBackup(query, file); err != nil {
			return err
		}
		return file.CloseAtomicallyReplace()
	})
	cmd.Flags().BoolVar(&query.History, "history", false, "add the ledger's usage by day and by hour, which can be very large")
	return cmd
}

// downloadBackup writes an export of the replica's database, and fails if it is cut short.
func (r *remote) downloadBackup(query admin.ExportQuery, to io.Writer) error {
	download, err := ask(r, admin.Export, query, admin.None{})
	if err != nil {
		return err
	}
	var end transfer.EndWatcher
	if err := download(io.MultiWriter(to, &end)); err != nil {
		return err
	}
	// A proxy that speaks HTTP/1.0 to the replica passes a broken connection on as a whole reply.
	if !end.Ended() {
		return errors.New("the download was cut short: the backup lacks its last line")
	}
	return nil
}

func (r *remote) restoreCommand() *cobra.Command {
	var query admin.RestoreQuery
	cmd := r.command("restore FILE", "Merge a backup in; changes and usage since it stay", func(args []string) error {
		result, err := upload(r, args[0], admin.Restore.MaxBytes, func(body io.Reader) (accounts.RestoreResult, error) {
			return ask(r, admin.Restore, query, body)
		})
		if problem, ok := errors.AsType[*admin.Problem](err); ok && len(problem.Rows) > 0 {
			return r.reportBadRows(args[0], problem)
		}
		return show(r, result, err, func(result accounts.RestoreResult) table {
			lines := table{{fmt.Sprintf("Restored %d of %s; any others were there already, or have changed since.", result.Restored, plural(result.Records, "record"))}}
			if result.LedgerRows > 0 {
				lines = append(lines, []string{fmt.Sprintf("Merged %d of the ledger's %s; any others were there already.", result.LedgerRestored, plural(result.LedgerRows, "row"))})
			}
			return lines
		})
	})
	cmd.Flags().BoolVar(&query.Overwrite, "overwrite", false, "put the backup's version back where it has changed since; additions and revocations stay")
	cmd.Flags().BoolVar(&query.WithoutLedger, "without-ledger", false, "pass over the backup's ledger and webhooks, so credit that it has spent can be spent again")
	return cmd
}
