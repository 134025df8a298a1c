package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// ErrMaybeCommitted means that a commit was sent and not confirmed, by the server or by its synchronous standby.
var ErrMaybeCommitted = errors.New("the commit was not confirmed")

// timeouts say how long the database may stay silent in a transaction.
type timeouts struct{ statement, commit time.Duration }

var usualTimeouts = timeouts{statement: Timeout, commit: Timeout}

// maxQueued bounds the statements that wait in memory.
const maxQueued = 32

// Tx is a transaction that writes.
type Tx struct {
	Session
	// queued counts the calls of Queue.
	queued int
}

// Queue is [Session.Exec] for one statement that may wait, and share a round trip with the next
// statement or the commit. If it fails, that one has the error. The caller must not change its arguments.
func (tx *Tx) Queue(ctx context.Context, statement string, args ...any) error {
	if statement == "" {
		return nil
	}
	tx.queued++
	if !tx.dialect.isRemote() || tx.queued%maxQueued == 0 {
		return tx.Exec(ctx, statement, args...)
	}
	return tx.Exec(ctx, statement, queuedArgs(args))
}

// AwaitStandby has the commit wait until a synchronous standby has all that this transaction can see. Without
// it, one that writes nothing does not wait, and may have seen a commit that was never confirmed.
func (tx *Tx) AwaitStandby(ctx context.Context) error {
	if !tx.dialect.isRemote() {
		return nil
	}
	// The standby gets the server's log in order, so any write will do.
	return tx.Queue(ctx, "UPDATE tollgate_database SET id = id")
}

// LockWriters waits until no other transaction holds the writers' lock, and
// holds it until this one ends. It fails with [ErrBusy] after two seconds.
func (tx *Tx) LockWriters(ctx context.Context) error {
	return tx.execIfAny(ctx, tx.dialect.lockWriters())
}

// QueueLockWriters is [Tx.LockWriters] as [Tx.Queue] runs it: the lock is held from the next statement on.
func (tx *Tx) QueueLockWriters(ctx context.Context) error {
	return tx.Queue(ctx, tx.dialect.lockWriters())
}

// LockRow is like [Tx.QueueLockWriters], for a lock of its own: the one row of a table.
func (tx *Tx) LockRow(ctx context.Context, table string) error {
	return tx.Queue(ctx, tx.dialect.lockRow(table))
}

// Analyze tells PostgreSQL's planner what the transaction has put into a table. The server
// would find that out only after the commit. SQLite always goes by the primary key.
func (tx *Tx) Analyze(ctx context.Context, table string) error {
	if !tx.dialect.isRemote() {
		return nil
	}
	return tx.Exec(ctx, "ANALYZE "+table)
}

// AvoidSorting has PostgreSQL's planner read an index in its order for the rest of the transaction. It would
// otherwise sort all the rows of a table that has filled since it was last analyzed, even to return a few.
func (tx *Tx) AvoidSorting(ctx context.Context) error {
	if !tx.dialect.isRemote() {
		return nil
	}
	return tx.Queue(ctx, "SELECT set_config('enable_sort', 'off', TRUE)")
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
	return db.transaction(ctx, &sql.TxOptions{ReadOnly: true}, usualTimeouts, read)
}

// ReadPromptly is [DB.Read], but does not wait a round trip for the transaction
// to end. If ctx ends just after it returns, that costs a connection.
func (db *DB) ReadPromptly(ctx context.Context, read func(*Session) error) error {
	if !db.dialect.isRemote() {
		return db.Read(ctx, read)
	}
	outcomes := make(chan error, 2)
	go func() {
		outcomes <- db.Read(ctx, func(s *Session) error {
			err := read(s)
			outcomes <- err
			return err
		})
	}()
	return <-outcomes
}

// Write runs a transaction, and commits it unless write fails. After any error
// but [ErrMaybeCommitted], nothing was written.
func (db *DB) Write(ctx context.Context, write func(*Tx) error) error {
	return db.write(ctx, usualTimeouts, write)
}

// WriteLarge is [DB.Write] with the longer timeouts that a million rows need.
func (db *DB) WriteLarge(ctx context.Context, write func(*Tx) error) error {
	if err := db.write(ctx, timeouts{statement: largeTimeout, commit: largeTimeout}, write); err != nil {
		return err
	}
	_ = db.execIfAny(ctx, db.dialect.afterLargeWrite()) // otherwise a later write does the work
	return nil
}

// WriteLong is [DB.Write] for a transaction that may work for many seconds. Its commit waits no longer
// than any other, so a synchronous standby that is away does not leave it holding its locks.
func (db *DB) WriteLong(ctx context.Context, write func(*Tx) error) error {
	return db.write(ctx, timeouts{statement: largeTimeout, commit: Timeout}, write)
}

// write waits for one of this replica's maxWriters places, and then runs a write transaction.
func (db *DB) write(ctx context.Context, limits timeouts, write func(*Tx) error) error {
	select {
	case db.writers <- struct{}{}:
		defer func() { <-db.writers }()
	case <-time.After(lockWait):
		return ErrBusy
	}
	return db.transaction(ctx, &sql.TxOptions{}, limits, func(s *Session) error {
		tx := &Tx{Session: *s}
		if err := tx.Queue(ctx, s.dialect.prepareWrite(limits.statement)); err != nil {
			return err
		}
		return write(tx)
	})
}

// transaction calls run in a transaction. It commits unless run fails or the transaction only reads.
func (db *DB) transaction(ctx context.Context, options *sql.TxOptions, limits timeouts, run func(*Session) error) error {
	// This timer watches BEGIN, COMMIT and ROLLBACK. Statements have their own.
	ctx, timer, stop := db.withSilenceTimer(ctx)
	defer stop()
	tx, err := db.pool.BeginTx(ctx, options)
	if err != nil {
		return db.classify(ctx, err)
	}
	timer.Stop()

	err = run(&Session{conn: tx, pool: db.pool, dialect: db.dialect, clock: db.clock, expected: db.expected, timeout: limits.statement})
	timer.Reset(limits.commit)
	if err != nil || options.ReadOnly {
		_ = tx.Rollback() // if it fails, the connection is closed, which rolls back too
		return err
	}
	err = tx.Commit()
	if err == nil || db.dialect.isRolledBack(err) {
		return db.classify(ctx, err)
	}
	return fmt.Errorf("%w: %w", ErrMaybeCommitted, db.classify(ctx, err))
}
