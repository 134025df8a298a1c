package live

import (
	"context"
	"slices"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// This file is the history of changes: the table that gives each its version.

// keptChanges is how many of the latest changes stay in the history. A replica that is further
// behind reads everything anew. The first change stays too, since it tells when the database came into use.
const keptChanges = 10_000

// Position is a place in the history of changes. The zero Position is before the first.
type Position struct {
	Version int64 `db:"version"`
	// ChangeID tells two histories apart that have reached the same version, as
	// after the database was restored from a backup.
	ChangeID int64 `db:"change_id"`
}

// Next returns the position of the change with an id, which follows this one.
func (p Position) Next(changeID int64) Position { return Position{p.Version + 1, changeID} }

// Head is what one small query tells of the database.
type Head struct {
	DatabaseID string `db:"database_id"`
	// Schema is the version of its schema.
	Schema int `db:"schema_version"`
	// Now is the database's time.
	Now Stamp `db:"now_micros"`
	// Latest is the position of its latest change, which was made at LatestAt.
	Latest   Position `db:""`
	LatestAt Stamp    `db:"at_micros"`
}

func headQuery(s *database.Session) string {
	ofLatest := func(column string) string {
		return "coalesce((SELECT " + column + " FROM tollgate_changes ORDER BY version DESC LIMIT 1), 0)"
	}
	return "SELECT " + strings.Join([]string{
		database.SelectID + " AS database_id",
		database.SelectSchema + " AS schema_version",
		s.NowMicros() + " AS now_micros",
		ofLatest("version") + " AS version",
		ofLatest("id") + " AS change_id",
		ofLatest("at_micros") + " AS at_micros",
	}, ", ")
}

func readHead(ctx context.Context, s *database.Session) (Head, error) {
	return database.One[Head](ctx, s, headQuery(s))
}

// history has the positions that the database keeps from some version on, in their order.
type history []Position

// readHistory asks the database for its head, and for its history from the version of a position on.
func readHistory(ctx context.Context, s *database.Session, from Position) (h Head, known history, err error) {
	if from.Version == 0 {
		known = history{{}}
	}
	err = s.QueryAll(ctx,
		database.Query{Text: headQuery(s), Each: database.AsStructs(func(row *Head) error {
			h = *row
			return nil
		})},
		database.Query{
			Text: "SELECT version, id AS change_id FROM tollgate_changes WHERE version >= $1 ORDER BY version", Args: []any{from.Version},
			Each: database.AsStructs(func(row *Position) error {
				known = append(known, *row)
				return nil
			}),
		})
	return h, known, err
}

// after returns the changes that follow a position, and whether the history has that one and all of those.
func (h history) after(p Position) (_ []Position, isWhole bool) {
	at := slices.Index(h, p)
	if at < 0 {
		return nil, false
	}
	later := h[at+1:]
	return later, h[len(h)-1].Version == p.Version+int64(len(later))
}

// AddChange makes a change, whose rows have been written, part of the feed, and prunes the history.
// The writers' lock must be held. It uses [database.Tx.Queue].
func AddChange(ctx context.Context, tx *database.Tx, at Position, stamp Stamp) error {
	err := tx.Queue(ctx, "INSERT INTO tollgate_changes (version, id, at_micros) VALUES ($1, $2, $3)", at.Version, at.ChangeID, int64(stamp))
	if err != nil || at.Version <= keptChanges {
		return err
	}
	// The limit keeps a change short in a history that has never been pruned.
	return tx.Queue(ctx, `DELETE FROM tollgate_changes WHERE version IN
		(SELECT version FROM tollgate_changes WHERE version > 1 AND version <= $1 ORDER BY version LIMIT 1000)`, at.Version-keptChanges)
}

// HasChange reports whether a recent position is part of the database's history.
func HasChange(ctx context.Context, s *database.Session, at Position) (found bool, err error) {
	const query = "SELECT EXISTS (SELECT 1 FROM tollgate_changes WHERE version = $1 AND id = $2)"
	err = s.Scan(ctx, query, []any{at.Version, at.ChangeID}, &found)
	return err == nil && (found || at == Position{}), err
}
