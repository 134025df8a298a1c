package format1

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// ErrPending means that there is a journal, and that a later attempt may import it.
var ErrPending = errors.New("the accounts of an earlier release are not imported yet")

// Importer brings the accounts of a journal into the database, in one transaction that
// records the journal as imported. It then sets the journal aside, so that no other
// database gets it, with keys that have been revoked since.
//
// A database takes a journal while it is empty, or while no replica has been able to look
// for one, as when Redis has been down since the first start. Any other journal is another deployment's.
type Importer struct {
	Journal Journal
	// Database is nil if the replica has none. NoDatabase then tells an operator how to give it one.
	Database   *database.DB
	NoDatabase string
	Registry   *accounts.Registry
	Log        *slog.Logger

	isDone bool
}

// Once imports the journal, if there is one. After it has succeeded, it does nothing. It fails with
// an [Obstacle] if the replica would otherwise serve without accounts that exist. It is not safe for concurrent use.
func (i *Importer) Once(ctx context.Context) error {
	if i.isDone {
		return nil
	}
	found, err := readHead(ctx, i.Journal)
	switch {
	case err != nil:
		return err
	case found.exists():
		err = i.importJournal(ctx, found)
	case i.Database != nil:
		err = i.Database.Exec(ctx, "UPDATE tollgate_database SET journal_sought = TRUE WHERE NOT journal_sought")
	}
	if err == nil {
		err = i.Registry.Live.Sync(ctx) // another replica may have imported the journal just now
	}
	i.isDone = err == nil
	mayPassLater := err != nil && !IsObstacle(err)
	if found.exists() && mayPassLater {
		return fmt.Errorf("%w: %w", ErrPending, err)
	}
	return err
}

func (i *Importer) importJournal(ctx context.Context, h head) error {
	if i.Database == nil {
		return i.needDatabase(h)
	}
	type databaseFacts struct {
		ID         string `db:"id"`
		IsImported bool   `db:"is_imported"`
		HasChanges bool   `db:"has_changes"`
		WasSought  bool   `db:"journal_sought"`
	}
	const query = `SELECT id, EXISTS (SELECT 1 FROM tollgate_imported_journals WHERE seal = $1) AS is_imported,
		EXISTS (SELECT 1 FROM tollgate_changes) AS has_changes, journal_sought FROM tollgate_database`
	db, err := database.One[databaseFacts](ctx, &i.Database.Session, query, h.id)
	if err != nil {
		return err
	}

	isForOtherDatabase := h.isSealed() && h.databaseID != db.ID
	hasOtherAccounts := !h.isSealed() && db.HasChanges && db.WasSought
	switch {
	case db.IsImported:
	case isForOtherDatabase && db.HasChanges:
		return nil
	case isForOtherDatabase:
		return Obstacle(fmt.Sprintf("the accounts in %s have moved to another database than this one, which is empty. "+
			"Give that database's --database-url; or %s, and restore a backup", i.Journal, i.Journal.howToRemove()))
	case hasOtherAccounts:
		return Obstacle(fmt.Sprintf("%s holds accounts of an earlier release, and the database already has others, so they are not imported. "+
			"Use an empty database; or export them with the earlier release, stop it, %s, and restore the export", i.Journal, i.Journal.howToRemove()))
	default:
		if err := i.merge(ctx, h); err != nil {
			return err
		}
		if db.HasChanges {
			i.Log.Warn("the database was changed before the accounts of an earlier release were found; " +
				"where both have a record the newer one holds, and so does every revocation and suspension")
		}
	}
	i.setAside(ctx, h)
	return nil
}

func (i *Importer) needDatabase(h head) Obstacle {
	if h.isSealed() {
		return Obstacle(fmt.Sprintf("the accounts in %s have moved to a database, and this replica has none: %s", i.Journal, i.NoDatabase))
	}
	return Obstacle(fmt.Sprintf("%s holds the accounts of an earlier release, which now need a database: %s. They are imported at the next start. To drop them instead, %s",
		i.Journal, i.NoDatabase, i.Journal.howToRemove()))
}

// merge reads the journal into the database. Of replicas that do so together, only one writes.
func (i *Importer) merge(ctx context.Context, h head) error {
	snapshot, readErr := readJournal(ctx, i.Journal, h.entries)
	// A journal that another replica sets aside during the read looks damaged.
	switch again, err := readHead(ctx, i.Journal); {
	case err != nil:
		return err
	case again != h:
		return errors.New("the journal changed while it was read")
	case readErr != nil:
		return readErr
	}
	err := i.Registry.Backups.Merge(ctx, snapshot, "upgrade", func(tx *database.Tx) (bool, error) { return claim(ctx, tx, h) })
	if err == nil {
		i.Log.Info("the accounts of an earlier release are now in the database", "from", i.Journal, "records", snapshot.Count())
	}
	return err
}

// claim records a journal as imported, and reports whether it was not before. The usage of its accounts has yet to move.
func claim(ctx context.Context, tx *database.Tx, h head) (isFirst bool, err error) {
	err = tx.Scan(ctx, "INSERT INTO tollgate_imported_journals (seal) VALUES ($1) ON CONFLICT DO NOTHING RETURNING TRUE", []any{h.id}, &isFirst)
	if err != nil || !isFirst {
		return false, err
	}
	return true, tx.Exec(ctx, "UPDATE tollgate_database SET journal_sought = TRUE, usage_moved = FALSE")
}

// setAside leaves a sealed journal in its place, since its seal keeps it from any other database.
func (i *Importer) setAside(ctx context.Context, h head) {
	if h.isSealed() {
		return
	}
	if err := i.Journal.setAside(ctx); err != nil {
		i.Log.Warn("the imported accounts cannot be set aside, so an empty database would import them again; "+i.Journal.howToRemove(), "cause", err)
	}
}
