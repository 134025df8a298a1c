package accounts

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/clock"
)

// changesPerQuery bounds the change ids in one query of the feed.
const changesPerQuery = 1000

var errOtherDatabase = errors.New("its address now leads to another database than the one that this replica loaded; restart the replica if that is meant")

// position is a place in the history of changes. The zero position is before the first.
type position struct {
	version int64
	// changeID tells two histories apart that have reached the same version, as
	// after the database was restored from a backup.
	changeID int64
}

// head is what one small query tells of the database.
type head struct {
	databaseID string
	// schema is the version of its schema.
	schema int
	// now is the database's time, and latestAt that of its latest change.
	now, latestAt Stamp
	// latest is the position of its latest change.
	latest position
	// hasOurs is set if the copy's position is part of the database's history.
	hasOurs bool
}

// syncOutcome is how a reading of the database went. number counts them as they begin.
type syncOutcome struct {
	number int64
	head   head
	err    error
}

// feed keeps a copy in memory up to date with the database.
type feed struct {
	db    *database.DB
	clock clock.Clock
	log   *slog.Logger

	// state is replaced when the whole database is read.
	state atomic.Pointer[state]
	// begun counts the readings that sync has begun, and last is the latest that has ended.
	begun atomic.Int64
	last  atomic.Pointer[syncOutcome]

	// mu is held to write the copy, and for the fields below.
	mu sync.Mutex
	// at is the position of the latest change in the copy.
	at position
	// databaseID is that of the database that was loaded, or "" before the first load.
	databaseID string
}

func (f *feed) init(db *database.DB, clock clock.Clock, log *slog.Logger) {
	f.db, f.clock, f.log = db, clock, log
	f.state.Store(newState(clock, log))
	f.last.Store(&syncOutcome{})
}

func (f *feed) position() position {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.at
}

// sync brings in every change that was committed before it was called.
func (f *feed) sync(ctx context.Context) (head, error) {
	begunBefore := f.begun.Load()
	f.mu.Lock()
	defer f.mu.Unlock()
	// Callers that waited together share one reading, or a hung database would fail them one by one.
	if last := f.last.Load(); last.number > begunBefore {
		return last.head, last.err
	}

	outcome := &syncOutcome{number: f.begun.Add(1)}
	outcome.head, outcome.err = f.readHead(ctx, &f.db.Session)
	if outcome.err == nil && !f.isAt(outcome.head) {
		outcome.err = f.db.Read(ctx, func(s *database.Session) (err error) {
			outcome.head, err = f.catchUp(ctx, s)
			return err
		})
	}
	if outcome.err == nil {
		f.state.Load().forgetEndedRanges(SecondsOf(outcome.head.now.Time()))
	}
	f.last.Store(outcome)
	return outcome.head, outcome.err
}

// syncIn is sync inside a transaction that holds the writers' lock and has written nothing.
func (f *feed) syncIn(ctx context.Context, tx *database.Tx) (head, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.catchUp(ctx, &tx.Session)
}

// applyOwn puts a change that this replica has just committed into the copy,
// unless the feed has brought it already. It needs no answer from the database.
func (f *feed) applyOwn(c *change) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.at != c.after {
		return
	}
	for _, records := range c.records {
		f.state.Load().apply(records)
	}
	f.at = c.position()
}

// isAt reports whether the copy is loaded, and has every change up to a head.
func (f *feed) isAt(h head) bool { return f.databaseID != "" && h.latest == f.at }

// readHead asks the database for its head. It fails if that is not the database that was loaded.
func (f *feed) readHead(ctx context.Context, s *database.Session) (h head, err error) {
	ofLatest := func(column string) string {
		return "coalesce((SELECT " + column + " FROM tollgate_changes ORDER BY version DESC LIMIT 1), 0)"
	}
	query := "SELECT " + strings.Join([]string{
		database.SelectID, database.SelectSchema, s.NowMicros(), ofLatest("at_micros"), ofLatest("version"), ofLatest("id"),
		"coalesce((SELECT id FROM tollgate_changes WHERE version = $1), 0)",
	}, ", ")
	var idAtOurVersion int64
	err = s.Scan(ctx, query, []any{f.at.version},
		&h.databaseID, &h.schema, &h.now, &h.latestAt, &h.latest.version, &h.latest.changeID, &idAtOurVersion)
	h.hasOurs = idAtOurVersion == f.at.changeID
	isOtherDatabase := f.databaseID != "" && h.databaseID != f.databaseID
	if err == nil && isOtherDatabase {
		err = errOtherDatabase
	}
	return h, err
}

// catchUp reads what the copy lacks, in a session under which the database does not change.
func (f *feed) catchUp(ctx context.Context, s *database.Session) (head, error) {
	h, err := f.readHead(ctx, s)
	switch {
	case err != nil || f.isAt(h):
		return h, err
	case f.databaseID == "": // the first load
		err = f.readAll(ctx, s)
	case !h.hasOurs:
		f.log.Error("the database has lost changes that it had confirmed, as after a restore; this replica now follows what it holds",
			"database", f.db, "version_seen", f.at.version, "version_now", h.latest.version)
		err = f.readAll(ctx, s)
	default:
		err = f.readChanges(ctx, s)
	}
	if err == nil {
		f.at, f.databaseID = h.latest, h.databaseID
	}
	return h, err
}

// readAll replaces the copy. Requests use the old one until the new one is whole.
func (f *feed) readAll(ctx context.Context, s *database.Session) error {
	fresh := newState(f.clock, f.log)
	if err := readRecords(ctx, s, "", applyTo(fresh)); err != nil {
		return err
	}
	f.state.Store(fresh)
	return nil
}

// readChanges applies the rows that were written after the copy's position. If
// it fails halfway, the next call applies them again, which does no harm.
func (f *feed) readChanges(ctx context.Context, s *database.Session) error {
	var ids []string
	err := s.Query(ctx, "SELECT id FROM tollgate_changes WHERE version > $1 ORDER BY version", []any{f.at.version}, func(row *sql.Rows) error {
		var id int64
		err := row.Scan(&id)
		ids = append(ids, strconv.FormatInt(id, 10))
		return err
	})
	if err != nil {
		return err
	}
	// The ids are spelt out and not joined. After a large import nearly all rows
	// have one id, and PostgreSQL would answer a join by reading them all.
	for some := range slices.Chunk(ids, changesPerQuery) {
		where := " WHERE change_id IN (" + strings.Join(some, ", ") + ")"
		if err := readRecords(ctx, s, where, applyTo(f.state.Load())); err != nil {
			return err
		}
	}
	return nil
}

// applyTo returns a function for readRecords that puts each part into a copy.
func applyTo(s *state) func(*Records) error {
	return func(records *Records) error {
		s.apply(records)
		return nil
	}
}
