package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/google/renameio/v2"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/admin"
)

// upload sends a file, or standard input for "-", with a progress bar on a terminal.
func upload[T any](r *remote, path string, send func(io.Reader) (T, error)) (none T, err error) {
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
		case info.Size() > admin.MaxFileBytes:
			return none, fmt.Errorf("%s is larger than %d MiB", path, admin.MaxFileBytes>>20)
		case info.Size() > 0:
			size = info.Size()
		}
		from = file
	}
	if isTerminal(r.cmd.ErrOrStderr()) {
		bar := progressbar.NewOptions64(size, progressbar.OptionSetWriter(r.cmd.ErrOrStderr()), progressbar.OptionShowBytes(true),
			progressbar.OptionSetDescription("Checking"), progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionOnCompletion(func() { r.cmd.PrintErrln() }))
		defer func() { _ = bar.Exit() }()
		from = io.TeeReader(from, bar)
	}
	return send(from)
}

func (r *remote) export() *cobra.Command {
	return r.command("export [FILE]", "Back up all domains' accounts, key hashes, overrides, ranges and audit trail", func(args []string) error {
		backup, err := r.client.Open(r.cmd.Context(), admin.Call{Method: http.MethodGet, Path: "/export"})
		if err != nil {
			return withTokenAdvice(err)
		}
		defer func() { _ = backup.Close() }()
		if len(args) == 0 || args[0] == "-" {
			_, err = io.Copy(r.cmd.OutOrStdout(), backup)
			return err
		}
		if info, err := os.Lstat(args[0]); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a plain file; leave it out, and redirect the output", args[0])
		}
		// An export that fails halfway must not replace a good one.
		file, err := renameio.NewPendingFile(args[0], renameio.WithPermissions(0o600))
		if err != nil {
			return err
		}
		defer func() { _ = file.Cleanup() }()
		if _, err := io.Copy(file, backup); err != nil {
			return err
		}
		return file.CloseAtomicallyReplace()
	})
}

func (r *remote) restore() *cobra.Command {
	var overwrite bool
	cmd := r.command("restore FILE", "Merge a backup in; changes made since it stay", func(args []string) error {
		result, err := upload(r, args[0], func(body io.Reader) (accounts.RestoreResult, error) {
			query := url.Values{"overwrite": {strconv.FormatBool(overwrite)}}
			return ask[accounts.RestoreResult](r, admin.Call{Method: http.MethodPost, Path: "/restore", Query: query, Body: body})
		})
		return show(r, result, err, func(result accounts.RestoreResult) table {
			return table{{fmt.Sprintf("Restored %d of %s; any others were there already, or have changed since.", result.Restored, plural(result.Records, "record"))}}
		})
	})
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "put the backup's version back where it has changed since; additions and revocations stay")
	return cmd
}
