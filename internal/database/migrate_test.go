package database

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func open(t *testing.T, url string) *DB {
	t.Helper()
	db, err := Open(Options{URL: url})
	rig.Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// onEachEngine runs a test with the URL of an empty database: SQLite, PostgreSQL, and that behind PgBouncer.
func onEachEngine(t *testing.T, test func(t *testing.T, url string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, "sqlite:"+filepath.Join(t.TempDir(), "tollgate.db")) })
	t.Run("postgres", func(t *testing.T) { test(t, rig.SharedPostgres(t).NewDatabase(t)) })
	t.Run("pgbouncer", func(t *testing.T) {
		test(t, rig.StartPgBouncer(t, rig.SharedPostgres(t), "default_pool_size=2").NewDatabase(t))
	})
}

func TestSchemaVersionIsTheNumberOfTheLastMigration(t *testing.T) {
	files, err := migrations.ReadDir("migrations")
	rig.Must(t, err)
	for i, file := range files {
		if want := fmt.Sprintf("%04d_", i+1); !strings.HasPrefix(file.Name(), want) {
			t.Errorf("%s should start with %s", file.Name(), want)
		}
	}
	if len(files) != SchemaVersion {
		t.Errorf("there are %d migrations, and SchemaVersion is %d", len(files), SchemaVersion)
	}
}

// migrateWhenFree tries again while the database is busy, as a replica does.
func migrateWhenFree(ctx context.Context, db *DB) (id string, err error) {
	for {
		id, err = db.Migrate(ctx)
		if !errors.Is(err, ErrBusy) {
			return id, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func TestReplicasThatMigrateTogetherGetOneSchemaAndOneID(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, url string) {
		const replicas = 6
		ids, errs := make([]string, replicas), make([]error, replicas)
		var migrating sync.WaitGroup
		for i := range replicas {
			db := open(t, url)
			migrating.Go(func() { ids[i], errs[i] = migrateWhenFree(t.Context(), db) })
		}
		migrating.Wait()
		rig.Must(t, errors.Join(errs...))
		var applied int
		rig.Must(t, open(t, url).Scan(t.Context(), "SELECT count(*) FROM "+schemaTable+" WHERE version_id > 0", nil, &applied))
		if distinct := slices.Compact(ids); applied != SchemaVersion || len(distinct) != 1 || distinct[0] == "" {
			t.Errorf("%d migrations were applied, and the ids are %q", applied, distinct)
		}
	})
}

func TestAMigrationThatStoppedBeforeTheIDIsFinished(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, url string) {
		db := open(t, url)
		first, err := db.Migrate(t.Context())
		rig.Must(t, err)
		rig.Must(t, db.Exec(t.Context(), "DELETE FROM tollgate_database"))
		second, err := db.Migrate(t.Context())
		if err != nil || second == "" || second == first {
			t.Errorf("got %q and %v, after %q", second, err, first)
		}
	})
}

func TestANewerSchemaIsRefused(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, url string) {
		db := open(t, url)
		_, err := db.Migrate(t.Context())
		rig.Must(t, err)
		rig.Must(t, db.Exec(t.Context(), "INSERT INTO "+schemaTable+" (version_id, is_applied) VALUES ($1, TRUE)", SchemaVersion+1))
		_, err = open(t, url).Migrate(t.Context())
		if !errors.Is(err, ErrNewerSchema) || !db.Misconfigured(err) {
			t.Errorf("got %v", err)
		}
	})
}
