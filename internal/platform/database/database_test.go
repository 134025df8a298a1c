package database

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// printedFor returns all that a replica could print about a URL that does not work.
// It connects only if the URL was read as leading to addr.
func printedFor(t *testing.T, url, addr string) string {
	t.Helper()
	db, err := Open(Options{URL: url})
	if err != nil {
		return err.Error()
	}
	defer func() { _ = db.Close() }()
	if !strings.HasPrefix(db.String(), "PostgreSQL at "+addr+"/") {
		t.Fatalf("%s was read as %s", url, db)
	}
	_, err = db.Migrate(t.Context())
	if err == nil {
		t.Fatalf("%s works", url)
	}
	return fmt.Sprintf("%s: %+v", db, err)
}

func TestNoPartOfAPasswordIsEverPrinted(t *testing.T) {
	t.Parallel()
	addr := rig.SharedPostgres(t).Addr
	// Each part of each password has "hush" in it.
	passwords := []string{"hush", "hush%40hush", "hush%zzhush", "hush%", "[hush]", "hush://hush", "5432/hush", "5432?hush", "5432#hush"}
	for _, awkward := range "@/?#:,&= '\"\\\n\x00ü" {
		passwords = append(passwords, "hush"+string(awkward)+"hush")
	}
	for _, form := range []string{
		"postgres://tollgate:PASSWORD@ADDR/accounts?sslmode=disable",
		"POSTGRESQL://tollgate:PASSWORD@ADDR/accounts?sslmode=nonsense",
		"postgres://tollgate:PASSWORD@ADDR:port/accounts",
		"postgres://tollgate@ADDR/accounts?sslmode=disable&password=PASSWORD",
		"postgres:tollgate:PASSWORD@ADDR/accounts",
		"postgress://tollgate:PASSWORD@ADDR/accounts",
		"tollgate:PASSWORD@ADDR/accounts",
		"user=tollgate password=PASSWORD",
	} {
		for _, password := range passwords {
			url := strings.NewReplacer("PASSWORD", password, "ADDR", addr).Replace(form)
			if printed := printedFor(t, url, addr); strings.Contains(printed, "hush") {
				t.Errorf("%q gives %s", url, printed)
			}
		}
	}
}

func TestEachNewConnectionAsksForThePassword(t *testing.T) {
	t.Parallel()
	server := rig.SharedPostgres(t)
	password := "wrong"
	db, err := Open(Options{
		URL:      rig.Edit(t, server.NewDatabase(t), ":"+server.Password, ""),
		Password: func() string { return password },
	})
	rig.Must(t, err)
	defer func() { _ = db.Close() }()
	_, err = db.Migrate(t.Context())
	if !db.Misconfigured(err) {
		t.Errorf("a wrong password gives %v, which would be waited out", err)
	}
	password = server.Password
	_, err = db.Migrate(t.Context())
	rig.Must(t, err)
}

func TestTheFilesOfSQLiteArePrivate(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "a new folder", "50% #1?.db")
	_, err := open(t, "sqlite://"+path).Migrate(t.Context())
	rig.Must(t, err)
	for _, file := range []string{path, path + "-wal"} {
		info, err := os.Stat(file)
		rig.Must(t, err)
		if info.Mode().Perm() != 0o600 {
			t.Errorf("%s has the mode %v", file, info.Mode())
		}
	}
}

func TestAReadSeesOneMomentWhileOthersWrite(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, url string) {
		ctx, db := t.Context(), open(t, url)
		rig.Must(t, db.Exec(ctx, "CREATE TABLE notes (id INTEGER)"))
		var before, after int
		rig.Must(t, db.Read(ctx, func(s *Session) error {
			rig.Must(t, s.Scan(ctx, "SELECT count(*) FROM notes", nil, &before))
			rig.Must(t, db.Write(ctx, func(tx *Tx) error { return tx.Exec(ctx, "INSERT INTO notes VALUES (1)") }))
			return s.Scan(ctx, "SELECT count(*) FROM notes", nil, &after)
		}))
		if before != 0 || after != 0 {
			t.Errorf("one read saw %d rows and then %d", before, after)
		}
	})
}

func TestOneSilenceEndsAllIdleConnectionsToAServerThatHasGone(t *testing.T) {
	t.Parallel()
	server := rig.SharedPostgres(t)
	former := rig.StartProxy(t, server.Addr)
	address := rig.StartProxy(t, former.Addr)
	ctx, db := t.Context(), open(t, rig.Via(t, server.NewDatabase(t), address.Addr))
	rig.Must(t, db.Read(ctx, func(*Session) error { return db.Exec(ctx, "SELECT 'on a second connection'") }))

	former.SetRoundTrip(24 * time.Hour)
	address.SetTarget(server.Addr)
	if err := db.Exec(ctx, "SELECT 1"); !errors.Is(err, errSilent) {
		t.Errorf("got %v", err)
	}
	rig.Must(t, db.Exec(ctx, "SELECT 1"))
}

func TestAQueuedStatementThatFailsUndoesItsTransaction(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, url string) {
		ctx, db := t.Context(), open(t, url)
		rig.Must(t, db.Exec(ctx, "CREATE TABLE notes (id INTEGER PRIMARY KEY)"))
		insert := func(ids ...int) error {
			return db.Write(ctx, func(tx *Tx) error {
				rig.Must(t, tx.QueueLockWriters(ctx))
				for _, id := range ids {
					if err := tx.Queue(ctx, "INSERT INTO notes VALUES ($1)", id); err != nil {
						return err
					}
				}
				return nil
			})
		}
		if err := insert(1, 2, 2, 3); err == nil || errors.Is(err, ErrMaybeCommitted) {
			t.Errorf("got %v", err)
		}
		many := make([]int, 3*maxQueued)
		for i := range many {
			many[i] = i
		}
		rig.Must(t, insert(many...))
		stored, err := Column[int](ctx, &db.Session, "SELECT id FROM notes ORDER BY id")
		if err != nil || !slices.Equal(stored, many) {
			t.Errorf("got %v and %v", stored, err)
		}
	})
}
