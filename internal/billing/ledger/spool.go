package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// This file is how a replica's last totals reach the ledger, even if it stops while the database is away.

const (
	// firstCloseTime is how long a stop waits for the database before it spools. Docker kills a container after 10 seconds.
	firstCloseTime = 2 * time.Second
	// closeTime bounds how long it goes on trying if no spool takes the totals either.
	closeTime = 10 * time.Second
	// spoolInterval is the time between two looks into the spools. It is far below
	// deadAfterTicks, so that the totals are booked before their run stops holding periods open.
	spoolInterval = 3 * tick
)

// A Spool keeps the last batches of stopped replicas outside the database, each under its database's id.
type Spool interface {
	fmt.Stringer
	Put(ctx context.Context, databaseID string, item []byte) error
	// Drain passes each item to a function, and removes it if that succeeds. Replicas may drain a spool together.
	Drain(ctx context.Context, databaseID string, each func(item []byte) error) error
}

// Close appends the last totals and ends this replica's run. Nothing may be recorded meanwhile.
// If the database is away, the totals go to the first spool that takes them. It fails if they are lost.
func (l *Ledger) Close() error {
	if !l.isOpen.Load() {
		return nil
	}
	for giveUpAt := time.Now().Add(closeTime); ; time.Sleep(closeTime / 50) {
		databaseErr := withTimeout(firstCloseTime, func(ctx context.Context) error { return l.append(ctx, lastAppend) })
		pending := l.Status().Pending
		if databaseErr == nil || pending == 0 {
			return nil
		}

		errs := []error{fmt.Errorf("%s: %w", l.db, databaseErr)}
		item, _ := json.Marshal(l.lastBatches()) // its types always marshal
		for _, spool := range l.options.Spools {
			err := withTimeout(firstCloseTime, func(ctx context.Context) error { return spool.Put(ctx, l.databaseID, item) })
			if err == nil {
				l.options.Log.Warn("the database is away, so the ledger's last totals wait to be booked", "in", spool, "totals", pending, "cause", databaseErr)
				return nil
			}
			errs = append(errs, fmt.Errorf("%s: %w", spool, err))
		}
		if time.Now().After(giveUpAt) {
			return fmt.Errorf("%d totals of usage are missing from the ledger, because nothing took them at the stop: %w", pending, errors.Join(errs...))
		}
	}
}

func withTimeout(timeout time.Duration, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return do(ctx)
}

// lastBatches returns all that the database has not confirmed, in order. The last ends the run.
func (l *Ledger) lastBatches() []batch {
	a := &l.appender
	if len(a.unsent) == 0 || a.unsent[len(a.unsent)-1].Live {
		l.cutBatch(lastAppend)
	}
	return a.unsent
}

// drainSpools appends the batches that stopped replicas have left. Each has its run and
// its sequence number, so one that the database has already adds nothing.
func (l *Ledger) drainSpools(ctx context.Context) error {
	var errs []error
	for _, spool := range l.options.Spools {
		err := spool.Drain(ctx, l.databaseID, func(item []byte) error { return l.appendSpooled(ctx, spool, item) })
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", spool, err))
		}
	}
	return errors.Join(errs...)
}

func (l *Ledger) appendSpooled(ctx context.Context, from Spool, item []byte) error {
	var batches []batch
	err := json.Unmarshal(item, &batches)
	if err == nil && len(batches) > 0 && batches[0].Through < l.now()-runRetention+day {
		err = errors.New("it has waited for so long that the ledger no longer knows whether it has it")
	}
	if err != nil {
		return l.db.Write(ctx, func(tx *database.Tx) error {
			return l.setAside(ctx, tx, storedBatch{Run: from.String(), Entries: item}, err)
		})
	}
	for i := range batches {
		if err := l.writeBatch(ctx, &batches[i]); err != nil {
			return err
		}
	}
	l.options.Log.Info("the ledger has the last totals of a replica that stopped while the database was away", "from", from)
	return nil
}
