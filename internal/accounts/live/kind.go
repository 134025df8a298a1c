package live

import (
	"context"
	"iter"
	"slices"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// RecordsPerPart bounds the records that are handled at once, in memory and in a line of a backup.
const RecordsPerPart = 1000

// Kind describes one kind of record. R's db tags name its columns, and its json tags are its form in a backup.
type Kind[R comparable] struct {
	// Name is what a message calls one of them.
	Name string
	// In returns the list of this kind among some records.
	In func(*Records) *[]R

	// table is the name of the table, and key has the columns of its primary key.
	table string
	key   []string
	// apply puts records in the place of their older versions, while requests go on reading the domain.
	// The feed may bring a record twice.
	apply func(*Domain, []R)

	// The rest may be left out.

	// neverChanges is set if a stored row stays as it is.
	neverChanges bool
	// complete sets the fields that follow from others, in a row that was read or is to be written.
	complete func(*R)
	// compare is the order of the table's index, in which a million records are written much faster.
	compare func(a, b R) int
	// pruneTable deletes old rows whenever some are written, and pruneCopy drops them from memory once a day.
	pruneTable func(ctx context.Context, tx *database.Tx, now Seconds) error
	pruneCopy  func(d *Domain, now Seconds)
}

// AnyKind is a [Kind] of any type of record.
type AnyKind interface {
	tableName() string
	count(*Records) int
	appendTo(all, more *Records)
	sort(*Records)
	query(where string, each func(*Records) error) database.Query
	write(ctx context.Context, tx *database.Tx, records *Records, changeID int64, now Seconds) error
	applyTo(*Domain, *Records)
	prune(d *Domain, now Seconds)
}

// Kinds yields every kind, each after those that it refers to.
func Kinds() iter.Seq[AnyKind] { return slices.Values(kinds) }

// BelongsToDomain reports whether the kind's records are each of one domain.
func (k *Kind[R]) BelongsToDomain() bool { return slices.Contains(k.key, "domain") }

// storedRecord is a record as a row of its table.
type storedRecord[R any] struct {
	Domain string `db:"domain"`
	Record R      `db:""`
	// ChangeID is that of the change which last wrote the row. The feed finds what is new by it.
	ChangeID int64 `db:"change_id"`
}

func (k *Kind[R]) rows() database.Table[storedRecord[R]] {
	table := database.Table[storedRecord[R]]{Name: k.table, Key: k.key, KeepOld: k.neverChanges}
	if !k.BelongsToDomain() {
		return table.Without("domain")
	}
	return table
}

func (k *Kind[R]) tableName() string { return k.table }

func (k *Kind[R]) count(records *Records) int { return len(*k.In(records)) }

func (k *Kind[R]) appendTo(all, more *Records) { *k.In(all) = append(*k.In(all), *k.In(more)...) }

func (k *Kind[R]) sort(records *Records) {
	if k.compare != nil {
		slices.SortFunc(*k.In(records), k.compare)
	}
}

func (k *Kind[R]) applyTo(d *Domain, records *Records) {
	if k.count(records) > 0 {
		k.apply(d, *k.In(records))
	}
}

func (k *Kind[R]) prune(d *Domain, now Seconds) {
	if k.pruneCopy != nil {
		k.pruneCopy(d, now)
	}
}

func (k *Kind[R]) query(where string, each func(*Records) error) database.Query {
	var part Records
	list := k.In(&part)
	flush := func() error {
		if len(*list) == 0 {
			return nil
		}
		err := each(&part)
		*list = (*list)[:0]
		return err
	}
	add := func(row *storedRecord[R]) error {
		if row.Domain != part.Domain || len(*list) == RecordsPerPart {
			if err := flush(); err != nil {
				return err
			}
		}
		if k.complete != nil {
			k.complete(&row.Record)
		}
		part.Domain, *list = row.Domain, append(*list, row.Record)
		return nil
	}
	return database.Query{Text: k.rows().Without("change_id").Select() + where, Each: database.AsStructs(add), Done: flush}
}

func (k *Kind[R]) write(ctx context.Context, tx *database.Tx, records *Records, changeID int64, now Seconds) error {
	if k.count(records) == 0 {
		return nil
	}
	rows := database.NewUpserter(tx, k.rows())
	row := storedRecord[R]{Domain: records.Domain, ChangeID: changeID}
	for _, record := range *k.In(records) {
		row.Record = record
		if k.complete != nil {
			k.complete(&row.Record)
		}
		if err := rows.Add(ctx, &row); err != nil {
			return err
		}
	}
	if err := rows.Flush(ctx); err != nil || k.pruneTable == nil {
		return err
	}
	return k.pruneTable(ctx, tx, now)
}
