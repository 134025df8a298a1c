package admin

import (
	"io"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/platform/dates"
	"github.com/tollgate-rls/tollgate/internal/transfer"
	"github.com/tollgate-rls/tollgate/pkg/plaintext"
)

const backupMediaType = "application/x-ndjson"

// ImportQuery says how to read a file of accounts.
type ImportQuery struct {
	DomainPath
	Update      bool     `query:"update" doc:"Let rows change what exists."`
	DryRun      bool     `query:"dry_run" doc:"Check the file and list its changes without making them."`
	Columns     []string `query:"column,explode" doc:"THEIRS=OURS reads a header of the file as one of our columns. THEIRS=ignore passes over it."`
	Values      []string `query:"value,explode" doc:"THEIRS=OURS reads a tier or a status of the file as one of ours."`
	DefaultTier string   `query:"default_tier" doc:"The tier of a new account whose rows name none."`
	DateOrder   string   `query:"date_order" enum:"dmy,mdy" doc:"How to read a date such as 01/02/2030."`
}

// ExportQuery says what a backup is to have.
type ExportQuery struct {
	History bool `query:"history" doc:"Add the ledger's usage by day and by hour, which can be very large."`
}

func (r request) stored() transfer.Stored {
	return transfer.Stored{Registry: r.registry, Ledger: r.replica.Ledger, Usages: r.replica.Usages, Mover: r.replica.UsageMover}
}

// RestoreQuery says how to merge a backup in.
type RestoreQuery struct {
	Overwrite     bool `query:"overwrite" doc:"Put back what has changed since. What was added or revoked since stays."`
	WithoutLedger bool `query:"without_ledger" doc:"Pass over the backup's ledger and webhooks. Credit that only the backup knows to be spent can then be spent again."`
}

// The operations that take or return a file.
var (
	Import = declare(Spec{
		ID: "import", Route: "POST /domains/{domain}/import", Role: Admin, MediaType: "text/csv", MaxBytes: 1 << 30,
		Summary:     "Import accounts and keys from CSV, all or none",
		Description: "What the file does not speak of stays as it is, a planned change of tier included. " + progressDoc,
	}, func(r request, p ImportQuery, file io.Reader) (accounts.ImportResult, error) {
		return transfer.Import(r.ctx, r.stored(), p.Domain, file, transfer.ImportOptions{
			Update: p.Update, DryRun: p.DryRun, Columns: p.Columns, Values: p.Values,
			DefaultTier: p.DefaultTier, DateOrder: dates.Order(p.DateOrder),
		})
	})

	Export = declare(Spec{
		ID: "export", Route: "GET /export", Role: Admin, MediaType: backupMediaType,
		Summary:     "Back up the accounts and the ledger",
		Description: "If it fails after the first bytes were sent, the connection is broken off. So it is if the caller stops reading for 20 seconds, or takes over an hour.",
	}, func(r request, p ExportQuery, _ None) (Download, error) {
		return func(to io.Writer) error { return transfer.Export(r.ctx, r.stored(), p.History, to) }, nil
	})

	// Restore takes a larger file than Import, because a backup has the whole audit trail.
	Restore = declare(Spec{
		ID: "restore", Route: "POST /restore", Role: Admin, MediaType: backupMediaType, MaxBytes: 8 << 30,
		Summary:     "Merge a backup in, all or none",
		Description: "If rows of the ledger cannot be merged, the reply is 409 and names them. " + progressDoc,
	}, func(r request, p RestoreQuery, backup io.Reader) (accounts.RestoreResult, error) {
		return transfer.Restore(r.ctx, r.stored(), plaintext.NewReader(backup), transfer.RestoreOptions{Overwrite: p.Overwrite, WithoutLedger: p.WithoutLedger})
	})
)
