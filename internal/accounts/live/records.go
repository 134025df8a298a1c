package live

import (
	"context"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// This file does to [Records] whatever is the same for every kind.

// Count returns how many records there are.
func (r *Records) Count() (count int) {
	for _, kind := range kinds {
		count += kind.count(r)
	}
	return count
}

// Append adds a copy of more records of the same domain.
func (r *Records) Append(more *Records) {
	for _, kind := range kinds {
		kind.appendTo(r, more)
	}
}

// Sort puts the records in the order in which they are written fastest.
func (r *Records) Sort() {
	for _, kind := range kinds {
		kind.sort(r)
	}
}

// Write stores the records as rows of the change with an id, which is made at the time now.
func (r *Records) Write(ctx context.Context, tx *database.Tx, changeID int64, now Seconds) error {
	for _, kind := range kinds {
		if err := kind.write(ctx, tx, r, changeID, now); err != nil {
			return err
		}
	}
	return nil
}

// ReadAll passes all stored records in parts to the function each, which must not keep them.
func ReadAll(ctx context.Context, s *database.Session, each func(*Records) error) error {
	// One at a time, very many rows are read faster.
	for _, query := range queriesWhere("", each) {
		if err := s.QueryAll(ctx, query); err != nil {
			return err
		}
	}
	return nil
}

// tableNames returns those of the tables that a copy is made of.
func tableNames() []string {
	names := []string{"tollgate_changes"}
	for _, kind := range kinds {
		names = append(names, kind.tableName())
	}
	return names
}

// queriesWhere returns the queries that do as [ReadAll] does for the rows that match a WHERE clause.
func queriesWhere(where string, each func(*Records) error) (queries []database.Query) {
	for _, kind := range kinds {
		queries = append(queries, kind.query(where, each))
	}
	return queries
}
