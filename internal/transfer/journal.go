package transfer

import (
	"context"
	"fmt"
	"strings"
)

// Journal is where format 1 kept accounts: a line of text, the head, and then
// entries. It is a list in Redis or a file.
type Journal interface {
	fmt.Stringer
	// readHead returns "" if there is no journal.
	readHead(ctx context.Context) (string, error)
	// readEntries passes on up to count entries, oldest first.
	readEntries(ctx context.Context, count int, each func([]byte) error) error
	// seal puts a mark before the head, if that is still in format 1.
	seal(ctx context.Context, mark string) error
	// reserve keeps a replica of format 1 from starting a journal, for a few seconds.
	reserve(ctx context.Context) error
	// howToRemove is the command that deletes the journal.
	howToRemove() string
}

// The heads of a journal. A replica of format 1 that reads the last two goes on
// serving what it has in memory, and refuses every change.
const (
	// format1Head has a generation, the counts of entries and of records, and a checksum.
	format1Head   = "tollgate 1 %x %d %d %x"
	format1Prefix = "tollgate 1 "
	// sealMark has the id of the database that the journal goes to, and the seal's own.
	sealMark = "tollgate 2 moved %s %s from "
	// reservedHead stands where there is no journal.
	reservedHead = "tollgate 2 reserved"
)

// head is what a journal's first line says. The zero head is no journal.
type head struct {
	exists  bool
	entries int
	// databaseID and seal are set once the journal is sealed.
	databaseID, seal string
}

func parseHead(journal Journal, text string) (h head, err error) {
	if text == "" || text == reservedHead {
		return h, nil
	}
	h.exists = true
	var generation, sum uint64
	var records int
	if strings.HasPrefix(text, format1Prefix) {
		_, err = fmt.Sscanf(text, format1Head, &generation, &h.entries, &records, &sum)
	} else {
		_, err = fmt.Sscanf(text, sealMark+format1Head, &h.databaseID, &h.seal, &generation, &h.entries, &records, &sum)
	}
	if err != nil {
		return h, damaged(journal, "its head cannot be read")
	}
	return h, nil
}

// Obstacle is a state of the journal that only an operator can resolve. Its text says how.
type Obstacle string

func (o Obstacle) Error() string { return string(o) }

func damaged(journal Journal, how string) error {
	return Obstacle(fmt.Sprintf("cannot read the accounts in %s: it is damaged: %s. To go on without them, %s, and restore a backup",
		journal, how, journal.howToRemove()))
}
