package database

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/snappy"
)

const (
	// chunkBytes is how much of a [Staging] is in memory at once.
	chunkBytes = 1 << 20
	// stagingWait is how long a chunk waits for other writers.
	stagingWait = 3 * time.Minute
	// stagingLife is how long the chunks of a replica that was killed are kept at least.
	stagingLife = 24 * time.Hour
)

// Staging is a list of items that may be too large for memory, such as the parts of an upload. A replica
// may have no disk, so all but the last chunk wait in the database. Call [Staging.Close] when done.
type Staging[Item any] struct {
	db *DB
	id string
	// stored is how many chunks the database has.
	stored int
	// last is the chunk that encoder writes to.
	last    bytes.Buffer
	encoder *gob.Encoder
	count   int
}

// NewStaging returns an empty list. Only the exported fields of an item are kept.
func NewStaging[Item any](db *DB) *Staging[Item] {
	s := &Staging[Item]{db: db, id: rand.Text()}
	s.encoder = gob.NewEncoder(&s.last)
	return s
}

// Count returns how many items there are.
func (s *Staging[Item]) Count() int { return s.count }

// Add appends a copy of an item.
func (s *Staging[Item]) Add(ctx context.Context, item *Item) error {
	s.count++
	if err := s.encoder.Encode(item); err != nil || s.last.Len() < chunkBytes {
		return err
	}
	data := snappy.Encode(nil, s.last.Bytes())
	s.stored++
	s.last.Reset()
	s.encoder = gob.NewEncoder(&s.last)
	for giveUpAt := time.Now().Add(stagingWait); ; {
		err := s.db.Write(ctx, func(tx *Tx) error {
			return tx.Exec(ctx, "INSERT INTO tollgate_staging (id, chunk, at_micros, data) VALUES ($1, $2, "+tx.NowMicros()+", $3)", s.id, s.stored, data)
		})
		if !errors.Is(err, ErrBusy) || time.Now().After(giveUpAt) {
			return err
		}
	}
}

// Each passes every item to a function, in order. It holds no connection while the function runs.
func (s *Staging[Item]) Each(ctx context.Context, each func(*Item) error) error {
	for chunk := 1; chunk <= s.stored; chunk++ {
		var data []byte
		if err := s.db.Scan(ctx, "SELECT data FROM tollgate_staging WHERE id = $1 AND chunk = $2", []any{s.id, chunk}, &data); err != nil {
			return err
		}
		plain, err := snappy.Decode(nil, data)
		if err != nil {
			return fmt.Errorf("a part of the upload has gone from tollgate_staging: %w", err)
		}
		if err := eachInChunk(plain, each); err != nil {
			return err
		}
	}
	return eachInChunk(s.last.Bytes(), each)
}

func eachInChunk[Item any](chunk []byte, each func(*Item) error) error {
	for decoder := gob.NewDecoder(bytes.NewReader(chunk)); ; {
		var item Item
		err := decoder.Decode(&item)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = each(&item)
		}
		if err != nil {
			return err
		}
	}
}

// Close deletes the list from the database, along with any that was left there a day ago.
func (s *Staging[Item]) Close(ctx context.Context) {
	if s.stored == 0 {
		return
	}
	ctx = context.WithoutCancel(ctx)
	// If this fails, a later list deletes this one.
	_ = s.db.WriteLong(ctx, func(tx *Tx) error {
		return tx.Exec(ctx, "DELETE FROM tollgate_staging WHERE id = $1 OR at_micros < "+tx.NowMicros()+" - $2", s.id, stagingLife.Microseconds())
	})
}
