package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// ErrMaybeCommitted means that a commit was sent and not confirmed.
var ErrMaybeCommitted = errors.New("the commit was not confirmed")

// Tx is a transaction that writes.
type Tx struct{ Session }

// LockWriters waits until no other transaction holds the writers' lock, and
// holds it until this one ends. It fails with [ErrBusy] after two seconds.
func (tx *Tx) LockWriters(ctx context.Context) error {
	return tx.execIfAny(ctx, tx.dialect.lockWriters())
}

// LockRow is like [Tx.LockWriters], for a lock of its own: the one row of a table.
func (tx *Tx) LockRow(ctx context.Context, table string) error {
	return tx.execIfAny(ctx, tx.dialect.lockRow(table))
}

// SkipLocked returns the end of a SELECT that locks its rows until the transaction
// ends, and passes over those that other transactions have locked.
func (tx *Tx) SkipLocked() string { return tx.dialect.skipLocked() }

// execIfAny runs a statement, unless it is "".
func (s *Session) execIfAny(ctx context.Context, statement string) error {
	if statement == "" {
		return nil
	}
	return s.Exec(ctx, statement)
}

// Read runs queries that all see the database as it was at one moment.
func (db *DB) Read(ctx context.Context, read func(*Session) error) error {
	options := &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead}
	return db.transaction(ctx, options, Timeout, read)
}

// Write runs a transaction, and commits it unless write fails. After any error
// but [ErrMaybeCommitted], nothing was written.
func (db *DB) Write(ctx context.Context, write func(*Tx) error) error {
	return db.write(ctx, Timeout, write)
}

// WriteLarge is [DB.Write] with the longer timeouts that a million rows need.
func (db *DB) WriteLarge(ctx context.Context, write func(*Tx) error) error {
	if err := db.write(ctx, largeTimeout, write); err != nil {
		return err
	}
	_ = db.execIfAny(ctx, db.dialect.afterLargeWrite()) // otherwise a later write does the work
	return nil
}

// WriteLong is [DB.Write] with the timeouts of [DB.WriteLarge], for a transaction that may work for many seconds.
func (db *DB) WriteLong(ctx context.Context, write func(*Tx) error) error {
	return db.write(ctx, largeTimeout, write)
}

// write waits for one of this replica's maxWriters places, and then runs a write transaction.
func (db *DB) write(ctx context.Context, timeout time.Duration, write func(*Tx) error) error {
	select {
	case db.writers <- struct{}{}:
		defer func() { <-db.writers }()
	case <-time.After(lockWait):
		return ErrBusy
	}
	// Each statement must see what was committed before it, whatever the server's default.
	options := &sql.TxOptions{Isolation: sql.LevelReadCommitted}
	return db.transaction(ctx, options, timeout, func(s *Session) error {
		if err := s.execIfAny(ctx, s.dialect.prepareWrite(timeout)); err != nil {
			return err
		}
		return write(&Tx{*s})
	})
}

// transaction calls run in a transaction. It commits unless run fails or the transaction only reads.
func (db *DB) transaction(ctx context.Context, options *sql.TxOptions, timeout time.Duration, run func(*Session) error) error {
	// This timer watches BEGIN, COMMIT and ROLLBACK. Statements have their own.
	ctx, timer, stop := db.withSilenceTimer(ctx)
	defer stop()
	tx, err := db.pool.BeginTx(ctx, options)
	if err != nil {
		return db.classify(ctx, err)
	}
	timer.Stop()

	err = run(&Session{conn: tx, dialect: db.dialect, clock: db.clock, expected: db.expected, timeout: timeout})
	timer.Reset(timeout)
	if err != nil || options.ReadOnly {
		_ = tx.Rollback() // if it fails, the connection is closed, which rolls back too
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("%w: %w", ErrMaybeCommitted, db.classify(ctx, err))
	}
	return nil
}
