package live

import (
	"context"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// This file is the history of changes: the table that gives each its version.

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
	// IDAtOurVersion is the id of its change with the version that the copy is at.
	IDAtOurVersion int64 `db:"id_at_our_version"`
}

// readHead asks the database for its head, for a copy that is at a position.
func readHead(ctx context.Context, s *database.Session, ours Position) (Head, error) {
	ofLatest := func(column string) string {
		return "coalesce((SELECT " + column + " FROM tollgate_changes ORDER BY version DESC LIMIT 1), 0)"
	}
	query := "SELECT " + strings.Join([]string{
		database.SelectID + " AS database_id",
		database.SelectSchema + " AS schema_version",
		s.NowMicros() + " AS now_micros",
		ofLatest("version") + " AS version",
		ofLatest("id") + " AS change_id",
		ofLatest("at_micros") + " AS at_micros",
		"coalesce((SELECT id FROM tollgate_changes WHERE version = $1), 0) AS id_at_our_version",
	}, ", ")
	return database.One[Head](ctx, s, query, ours.Version)
}

// AddChange makes a change, whose rows have been written, part of the feed. The writers' lock must be held.
func AddChange(ctx context.Context, tx *database.Tx, at Position, stamp Stamp) error {
	return tx.Exec(ctx, "INSERT INTO tollgate_changes (version, id, at_micros) VALUES ($1, $2, $3)", at.Version, at.ChangeID, int64(stamp))
}

// HasChange reports whether the change at a position is part of the database's history.
func HasChange(ctx context.Context, s *database.Session, at Position) (found bool, err error) {
	const query = "SELECT EXISTS (SELECT 1 FROM tollgate_changes WHERE version = $1 AND id = $2)"
	err = s.Scan(ctx, query, []any{at.Version, at.ChangeID}, &found)
	return found, err
}
