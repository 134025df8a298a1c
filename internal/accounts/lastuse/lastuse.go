// Package lastuse keeps when each API key was last used. A request only notes it in memory, and once
// a minute the replica writes what it has noted. That is no change: it takes no version,
// needs no writers' lock, and other replicas read it only to answer the admin API.
//
// The ledger cannot tell instead. It hears only of requests that have an account, which one with
// a revoked key has not, and a replica with no database has no ledger.
package lastuse

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

const (
	// saveInterval is how often a replica writes the uses that it has noted.
	saveInterval = time.Minute
	// databaseWait is how long a reply, or the shutdown, waits for the database over them.
	databaseWait = 2 * time.Second
	// usesPerPart bounds the uses in one transaction, and in a line of a backup.
	usesPerPart = 1000
)

// Use is the minute in which a key last came with a request. Its JSON is part of the format of a backup.
type Use struct {
	KeyID string       `json:"key_id" db:"key_id"`
	At    live.Seconds `json:"at" db:"last_used_at"`
}

var keyIDText = regexp.MustCompile(`^[0-9a-f]{16}$`)

// Valid reports whether Tollgate could have stored the use.
func (u Use) Valid() bool { return keyIDText.MatchString(u.KeyID) && u.At.Valid() }

type useRow struct {
	Domain string `db:"domain"`
	Use
}

var table = database.Table[useRow]{Name: "tollgate_key_uses", Key: []string{"domain", "key_id"}, OnlyRaises: "last_used_at"}

// Tracker keeps the last uses of keys for one replica. It is safe for concurrent use.
type Tracker struct {
	db *database.DB
	// databaseErr returns why the database is known not to answer, or nil.
	databaseErr func() error
	log         *slog.Logger
	recent      recentUses
}

// New returns a tracker. With no database it has only what it is told, and only
// [Tracker.Note] and [Tracker.Latest] may be called.
func New(db *database.DB, databaseErr func() error, log *slog.Logger) *Tracker {
	return &Tracker{db: db, databaseErr: databaseErr, log: log}
}

// Note records that the key with an id came with a request. It does not wait.
func (t *Tracker) Note(domain, keyID string, at time.Time) {
	if keyID != "" {
		t.recent.note(domain, Use{keyID, live.SecondsOf(at)})
	}
}

// Run calls [Tracker.Save] at each interval, and a last time when ctx ends.
func (t *Tracker) Run(ctx context.Context) {
	// Replicas that start together must not all write at the same moment.
	wait := rand.N(saveInterval)
	for {
		select {
		case <-time.After(wait):
			wait = saveInterval
			_ = t.Save(ctx) // what is not written stays for the next time, and the feed reports an outage
		case <-ctx.Done():
			last, cancel := context.WithTimeout(context.WithoutCancel(ctx), databaseWait)
			defer cancel()
			if err := t.Save(last); err != nil {
				t.log.Warn("the latest uses of some keys were not saved", "cause", err)
			}
			return
		}
	}
}

// Save writes the uses that this replica has noted to the database.
func (t *Tracker) Save(ctx context.Context) error {
	for domain, uses := range t.recent.parts {
		if err := t.Raise(ctx, domain, uses); err != nil {
			return err
		}
		t.recent.forget(domain, uses)
	}
	return nil
}

// Raise raises the stored times of some keys, of which none may come twice. Each
// transaction is short, so that a million keys hold up no change for long.
func (t *Tracker) Raise(ctx context.Context, domain string, uses []Use) error {
	// Replicas that lock rows in the same order cannot deadlock.
	slices.SortFunc(uses, func(a, b Use) int { return cmp.Compare(a.KeyID, b.KeyID) })
	for part := range slices.Chunk(uses, usesPerPart) {
		if err := t.db.Write(ctx, func(tx *database.Tx) error { return upsert(ctx, tx, domain, part) }); err != nil {
			return err
		}
	}
	return nil
}

func upsert(ctx context.Context, tx *database.Tx, domain string, uses []Use) error {
	var now live.Stamp
	if err := tx.Scan(ctx, "SELECT "+tx.NowMicros(), nil, &now); err != nil {
		return err
	}
	rows := make([]useRow, len(uses))
	for i, use := range uses {
		// A time from a clock that runs fast would hide every use until then.
		use.At = minuteOf(min(use.At, live.SecondsOf(now.Time())))
		rows[i] = useRow{domain, use}
	}
	return database.Upsert(ctx, tx, table, rows)
}

// Latest returns when some keys were last used, by their ids. If it also returns an error, the database
// did not answer, and the times are only those that this replica has seen and has yet to write.
func (t *Tracker) Latest(ctx context.Context, domain string, ids []string) (map[string]live.Seconds, error) {
	// Memory is read first, since a use leaves it only once it is in the database.
	latest, args := make(map[string]live.Seconds, len(ids)), []any{domain}
	for _, id := range ids {
		latest[id], args = t.recent.latest(domain, id), append(args, id)
	}
	if t.db == nil || len(ids) == 0 {
		return latest, nil
	}
	if err := t.databaseErr(); err != nil {
		return latest, err // a query would only wait for the same error
	}
	ctx, cancel := context.WithTimeout(ctx, databaseWait)
	defer cancel()
	domainParameter, idParameters, _ := strings.Cut(t.db.Placeholders(len(args)), ", ")
	query := table.Select() + " WHERE domain = " + domainParameter + " AND key_id IN (" + idParameters + ")"
	return latest, database.Each(ctx, &t.db.Session, query, args, func(row *useRow) error {
		latest[row.KeyID] = max(latest[row.KeyID], row.At)
		return nil
	})
}

// ReadAll passes all stored uses to the function each, in parts that it must not keep.
func ReadAll(ctx context.Context, s *database.Session, each func(domain string, uses []Use) error) error {
	var domain string
	var part []Use
	flush := func() error {
		if len(part) == 0 {
			return nil
		}
		err := each(domain, part)
		part = part[:0]
		return err
	}
	err := database.Each(ctx, s, table.Select()+" ORDER BY domain, key_id", nil, func(row *useRow) error {
		if row.Domain != domain || len(part) == usesPerPart {
			if err := flush(); err != nil {
				return err
			}
		}
		domain, part = row.Domain, append(part, row.Use)
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}
