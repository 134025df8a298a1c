package database

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

// SchemaVersion is the number of the last file in migrations.
const SchemaVersion = 2

// schemaTable is where the migration library records what it has applied.
const schemaTable = "tollgate_schema"

// The subqueries for a database's id and for the version of its schema.
const (
	SelectID     = "(SELECT id FROM tollgate_database)"
	SelectSchema = "(SELECT max(version_id) FROM " + schemaTable + ")"
)

// ErrNewerSchema means that a newer Tollgate has migrated the database.
var ErrNewerSchema = errors.New("a newer Tollgate has migrated this database; upgrade this replica")

// CheckSchema returns [ErrNewerSchema] for a version that this build does not know.
func CheckSchema(version int) error {
	if version > SchemaVersion {
		return fmt.Errorf("%w (its schema is version %d, and this build knows %d)", ErrNewerSchema, version, SchemaVersion)
	}
	return nil
}

// Migrate brings the schema up to date, and returns the database's id. Replicas
// may call it at the same time: those that fail with [ErrBusy] try again.
func (db *DB) Migrate(ctx context.Context) (id string, err error) {
	// A database that is up to date needs no lock, and no right to change its schema.
	id, version, err := db.identify(ctx)
	if err != nil || version < SchemaVersion {
		if err := db.applyMigrations(ctx); err != nil {
			return "", err
		}
		id, version, err = db.identify(ctx)
	}
	if err != nil {
		return "", err
	}
	if err := CheckSchema(version); err != nil {
		return "", err
	}
	// Tables that come out of a dump get default privileges too, with no migration.
	return id, db.execIfAny(ctx, db.dialect.closeTables())
}

// identify returns the database's id and the version of its schema. It fails on a new database.
func (db *DB) identify(ctx context.Context) (id string, version int, err error) {
	type identity struct {
		ID      string `db:"id"`
		Version int    `db:"version"`
	}
	found, err := One[identity](ctx, &db.Session, "SELECT "+SelectID+" AS id, "+SelectSchema+" AS version")
	return found.ID, found.Version, err
}

// applyMigrations runs the missing migrations under the schema lock, and gives a new database its id.
func (db *DB) applyMigrations(ctx context.Context) error {
	unlock, err := db.dialect.lockSchema(ctx, db)
	if err != nil {
		return err
	}
	defer unlock()

	provider, err := goose.NewProvider(db.dialect.gooseDialect(), db.pool, nil,
		goose.WithTableName(schemaTable), goose.WithGoMigrations(db.migrations()...))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, largeTimeout)
	defer cancel()
	if _, err := provider.Up(ctx); err != nil {
		return db.classify(ctx, fmt.Errorf("cannot migrate: %w", err))
	}
	return db.Exec(ctx, "INSERT INTO tollgate_database (singleton, id) VALUES (TRUE, $1) ON CONFLICT DO NOTHING", rand.Text())
}

// migrations returns a migration for each file. What the engine adds is in
// the same transaction, so that no other role ever has a new table.
func (db *DB) migrations() (all []*goose.Migration) {
	names, _ := fs.Glob(migrations, "migrations/*.sql") // the folder is embedded
	for i, name := range names {
		version := i + 1
		file, _ := migrations.ReadFile(name)
		up := func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, string(file)+db.dialect.afterMigration(version)+db.dialect.closeTables())
			return err
		}
		all = append(all, goose.NewGoMigration(int64(version), &goose.GoFunc{RunTx: up}, nil))
	}
	return all
}
