package format1

import (
	"context"
	"errors"
	"fmt"
)

// Journal is where format 1 kept accounts: a line of text, the head, and then
// entries. It is a list in Redis or a file.
type Journal interface {
	fmt.Stringer
	// readHead returns "" if there is no journal.
	readHead(ctx context.Context) (string, error)
	// readEntries passes on up to count entries, oldest first.
	readEntries(ctx context.Context, count int, each func([]byte) error) error
	// setAside renames the journal, if it is still there.
	setAside(ctx context.Context) error
	// howToRemove is the command that deletes the journal.
	howToRemove() string
}

// The heads of a journal.
const (
	// plainHead has a generation, the counts of entries and of records, and a checksum.
	plainHead = "tollgate 1 %x %d %d %x"
	// sealedHead is what format 2 wrote before it imported a journal. It adds the database's id and the seal's own.
	sealedHead = "tollgate 2 moved %s %s from " + plainHead
	// reservedHead is what format 2 wrote where there was no journal.
	reservedHead = "tollgate 2 reserved"
)

// head is what a journal's first line says. The zero head is no journal.
type head struct {
	// id tells the journal from any other. It is its seal, or else the whole line.
	id      string
	entries int
	// databaseID is that of the database for which the journal was sealed, if it was.
	databaseID string
}

func (h head) exists() bool   { return h.id != "" }
func (h head) isSealed() bool { return h.databaseID != "" }

func readHead(ctx context.Context, journal Journal) (h head, _ error) {
	text, err := journal.readHead(ctx)
	if err != nil || text == "" || text == reservedHead {
		return head{}, err
	}
	var generation, sum uint64
	var records int
	if _, err := fmt.Sscanf(text, plainHead, &generation, &h.entries, &records, &sum); err == nil {
		h.id = text
		return h, nil
	}
	if _, err := fmt.Sscanf(text, sealedHead, &h.databaseID, &h.id, &generation, &h.entries, &records, &sum); err == nil {
		return h, nil
	}
	return head{}, damaged(journal, "its head cannot be read")
}

// Obstacle is a state of the journal that only an operator can resolve. Its text says how.
type Obstacle string

func (o Obstacle) Error() string { return string(o) }

// IsObstacle reports whether an error is an [Obstacle].
func IsObstacle(err error) bool {
	_, is := errors.AsType[Obstacle](err)
	return is
}

func damaged(journal Journal, how string) error {
	return Obstacle(fmt.Sprintf("cannot read the accounts in %s: it is damaged: %s. To go on without them, %s, and restore a backup",
		journal, how, journal.howToRemove()))
}
