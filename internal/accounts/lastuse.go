package accounts

import (
	"cmp"
	"context"
	"database/sql"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// This file keeps when each key was last used. A request only notes it in memory, and once
// a minute the replica writes what it has noted. That is no change: it takes no version,
// needs no writers' lock, and other replicas read it only to answer the admin API.

const (
	// saveUsesInterval is how often a replica writes the uses that it has noted.
	saveUsesInterval = time.Minute
	// lastUseWait is how long a reply, or the shutdown, waits for the database over them.
	lastUseWait = 2 * time.Second
)

var keyUsesTable = database.Table{
	Name: "tollgate_key_uses", Key: []string{"domain", "key_id"}, Values: []string{"last_used_at"}, OnlyRaises: "last_used_at",
}

// NoteKeyUse records that the key with an id came with a request. It does not wait.
func (r *Registry) NoteKeyUse(domain, keyID string, at time.Time) {
	if keyID != "" {
		r.recentUses.note(domain, KeyUse{keyID, SecondsOf(at)})
	}
}

// keepSavingUses calls SaveKeyUses at each interval, and a last time when ctx ends.
func (r *Registry) keepSavingUses(ctx context.Context) {
	// Replicas that start together must not all write at the same moment.
	wait := rand.N(saveUsesInterval)
	for {
		select {
		case <-time.After(wait):
			wait = saveUsesInterval
			_ = r.SaveKeyUses(ctx) // what is not written stays for the next time, and the feed reports an outage
		case <-ctx.Done():
			last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastUseWait)
			defer cancel()
			if err := r.SaveKeyUses(last); err != nil {
				r.options.Log.Warn("the latest uses of some keys were not saved", "cause", err)
			}
			return
		}
	}
}

// SaveKeyUses writes the uses that this replica has noted to the database.
func (r *Registry) SaveKeyUses(ctx context.Context) error {
	for domain, uses := range r.recentUses.parts {
		if err := r.writeKeyUses(ctx, domain, uses); err != nil {
			return err
		}
		r.recentUses.forget(domain, uses)
	}
	return nil
}

// writeKeyUses raises the stored times of some keys, of which none may come twice. Each
// transaction is short, so that a million keys hold up no change for long.
func (r *Registry) writeKeyUses(ctx context.Context, domain string, uses []KeyUse) error {
	// Replicas that lock rows in the same order cannot deadlock.
	slices.SortFunc(uses, func(a, b KeyUse) int { return cmp.Compare(a.KeyID, b.KeyID) })
	for part := range slices.Chunk(uses, recordsPerPart) {
		err := r.options.Database.Write(ctx, func(tx *database.Tx) error { return upsertKeyUses(ctx, tx, domain, part) })
		if err != nil {
			return err
		}
	}
	return nil
}

func upsertKeyUses(ctx context.Context, tx *database.Tx, domain string, uses []KeyUse) error {
	var now Stamp
	if err := tx.Scan(ctx, "SELECT "+tx.NowMicros(), nil, &now); err != nil {
		return err
	}
	rows := tx.Upsert(keyUsesTable)
	for _, use := range uses {
		// A time from a clock that runs fast would hide every use until then.
		at := min(use.At, SecondsOf(now.Time())).minute()
		if err := rows.Add(ctx, domain, use.KeyID, int64(at)); err != nil {
			return err
		}
	}
	return rows.Flush(ctx)
}

// addKeyUses stores the uses that came with an import or a backup, whose change has been committed.
func (r *Registry) addKeyUses(ctx context.Context, domain string, uses []KeyUse) error {
	if err := r.writeKeyUses(context.WithoutCancel(ctx), domain, uses); err != nil {
		return refuse(Unavailable, "", "all was applied except when some keys were last used; it is safe to send the file again")
	}
	return nil
}

// fillLastUse sets when each key was last used. While the database does not answer, that
// is only what this replica has seen and has yet to write, and each key is marked so.
func (r *Registry) fillLastUse(ctx context.Context, domain string, keys []Key) {
	if len(keys) == 0 {
		return
	}
	// Memory is read first, since a use leaves it only once it is in the database.
	latest := make(map[string]Seconds, len(keys))
	for _, key := range keys {
		latest[key.ID] = r.recentUses.latest(domain, key.ID)
	}
	err := r.raiseToStoredUses(ctx, domain, latest)
	for i := range keys {
		keys[i].LastUsedAt = latest[keys[i].ID].Time()
		keys[i].LastUseUnread = err != nil
	}
}

// raiseToStoredUses raises each time in latest, which is by key id, to the one in the database, if there is one.
func (r *Registry) raiseToStoredUses(ctx context.Context, domain string, latest map[string]Seconds) error {
	db := r.options.Database
	if db == nil {
		return nil
	}
	if err := r.Err(); err != nil {
		return err // a query would only wait for the same error
	}
	ctx, cancel := context.WithTimeout(ctx, lastUseWait)
	defer cancel()
	args := []any{domain}
	for id := range latest {
		args = append(args, id)
	}
	domainParameter, idParameters, _ := strings.Cut(db.Placeholders(len(args)), ", ")
	query := "SELECT key_id, last_used_at FROM tollgate_key_uses WHERE domain = " + domainParameter + " AND key_id IN (" + idParameters + ")"
	return db.Query(ctx, query, args, func(row *sql.Rows) error {
		var use KeyUse
		err := row.Scan(&use.KeyID, (*int64)(&use.At))
		latest[use.KeyID] = max(latest[use.KeyID], use.At)
		return err
	})
}

// withLastUse returns a key with the time of its last use, unless there is an error.
func (r *Registry) withLastUse(ctx context.Context, domain string, key Key, err error) (Key, error) {
	if err != nil {
		return key, err
	}
	keys := []Key{key}
	r.fillLastUse(ctx, domain, keys)
	return keys[0], nil
}

// readKeyUses passes all stored uses to the function each, in parts that it must not keep.
func readKeyUses(ctx context.Context, s *database.Session, each func(*Records) error) error {
	var part Records
	flush := func() error {
		if len(part.KeyUses) == 0 {
			return nil
		}
		err := each(&part)
		part.KeyUses = part.KeyUses[:0]
		return err
	}
	query := "SELECT " + keyUsesTable.Columns() + " FROM tollgate_key_uses ORDER BY domain, key_id"
	err := s.Query(ctx, query, nil, func(row *sql.Rows) error {
		var domain string
		var use KeyUse
		if err := row.Scan(&domain, &use.KeyID, (*int64)(&use.At)); err != nil {
			return err
		}
		if domain != part.Domain || len(part.KeyUses) == recordsPerPart {
			if err := flush(); err != nil {
				return err
			}
		}
		part.Domain, part.KeyUses = domain, append(part.KeyUses, use)
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}
