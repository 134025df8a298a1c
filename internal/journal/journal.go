// Package journal keeps a list of entries that replicas share, in Redis or in a
// file. It does not look inside an entry.
package journal

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
)

// Format is the version of a journal's head and of its entries.
const Format = 1

// Journal is a list of entries under a head. A write names the head that it
// follows, and takes effect whole or not at all.
type Journal interface {
	fmt.Stringer
	// Head returns the zero head if nothing was ever written.
	Head(ctx context.Context) (Head, error)
	// Read returns up to count entries from an index on. They may belong to a
	// newer head than the caller has seen.
	Read(ctx context.Context, from, count int) ([][]byte, error)
	// Append adds one entry.
	Append(ctx context.Context, old, next Head, entry []byte) error
	// Replace swaps all entries for others, and then asks next for their head.
	Replace(ctx context.Context, old Head, entries iter.Seq[[]byte], next func() Head) error
	// Replacing reports whether some replica is in the middle of a Replace.
	Replacing(ctx context.Context) (bool, error)
}

// ErrConflict means that the head has moved, or that a Replace is under way.
// The write may be what moved it, if its first reply was lost.
var ErrConflict = errors.New("another replica is writing")

// Head describes a journal's entries.
type Head struct {
	// Generation changes with each Replace.
	Generation uint64
	// Entries is how many there are, and Records how much they hold.
	Entries, Records int
	// Sum is the writer's checksum of what they add up to.
	Sum uint64
}

const headLayout = "tollgate %d %x %d %d %x"

func (h Head) text() string {
	if h == (Head{}) {
		return ""
	}
	return fmt.Sprintf(headLayout, Format, h.Generation, h.Entries, h.Records, h.Sum)
}

func parseHead(text string) (h Head, err error) {
	if text == "" {
		return h, nil
	}
	var format int
	_, err = fmt.Fscanf(strings.NewReader(text), headLayout, &format, &h.Generation, &h.Entries, &h.Records, &h.Sum)
	switch {
	case format > Format:
		return h, fmt.Errorf("it has format %d, and this Tollgate reads format %d; upgrade Tollgate", format, Format)
	case err != nil:
		return h, errors.New("it is damaged, or not Tollgate's")
	}
	return h, nil
}
