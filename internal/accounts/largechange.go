package accounts

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"

	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/internal/platform/progress"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// A large change, such as an import or a restore, may have millions of records. It is worked out and
// written a part at a time, in one transaction, and only one part is in memory. It takes up to three passes:
//
//  1. One that writes nothing, so that a change which is refused has held nobody up.
//  2. One that writes, without the writers' lock.
//  3. Under that lock, if other changes have come since: one that finds whether the result is still the same.
//
// If it is not, the change starts again, and then holds the lock from the start.

// errOvertaken means that another change has made a large one out of date.
var errOvertaken = errors.New("another change wrote the same records")

// largePlan makes one pass over a large change, by calling [pass.add] for each part.
type largePlan func(context.Context, *pass) error

// pass is one run of a [largePlan].
type pass struct {
	// whole has the id and the stamp that the parts share.
	whole *change
	copy  *live.Copy
	rules *descriptors.Rules
	// tx is nil unless this is the pass that writes.
	tx *database.Tx
	// newKeys are collected by the first pass, for the audit entries of the second.
	newKeys *newKeys

	// digest is of the records so far, and of those that they replace.
	digest maphash.Hash
	// records and entries count the records and the audit entries so far.
	records, entries int
}

var digestSeed = maphash.MakeSeed()

func (b *backend) newPass(whole *change) *pass {
	p := &pass{whole: whole, copy: b.copy, rules: b.options.Rules()}
	p.digest.SetSeed(digestSeed)
	return p
}

// begin reports the start of the pass over some steps, as [progress.Begin] does.
func (p *pass) begin(ctx context.Context, steps int) (advance func(steps int)) {
	if p.tx == nil {
		return progress.Begin(ctx, "Comparing accounts", steps)
	}
	return progress.Begin(ctx, "Writing accounts", steps)
}

// add works out the next part, and writes it if this pass writes. Each record gets an audit entry.
// The copy is locked only meanwhile, so the feed can apply a revocation between two parts.
func (p *pass) add(ctx context.Context, build buildFunc) error {
	c := &change{id: p.whole.id, stamp: p.whole.stamp, state: p.copy.State(), rules: p.rules, entries: p.entries}
	c.state.RLock()
	err := build(c)
	if p.tx == nil && p.newKeys != nil {
		p.newKeys.collect(c)
	}
	c.state.RUnlock()
	if err != nil {
		return err
	}

	p.addToDigest(c)
	if p.tx == nil || c.isEmpty() {
		return nil
	}
	c.newKeys = p.newKeys
	err = c.writeRows(ctx, p.tx)
	p.entries = c.entries
	return err
}

func (p *pass) addToDigest(part *change) {
	if part.countRecords() == 0 {
		return
	}
	p.records += part.countRecords()
	maphash.WriteComparable(&p.digest, part.state)
	maphash.WriteComparable(&p.digest, part.replacedStamps)
	for _, records := range part.records {
		for kind := range live.Kinds() {
			registeredKinds[kind].digest(&p.digest, records)
		}
	}
}

// commitLarge commits a large change. It is in the copy only after [backend.loadLarge].
func (b *backend) commitLarge(ctx context.Context, plan largePlan) error {
	overtaken := false
	return b.commitWithRetries(ctx, func(ctx context.Context, began live.Head) (*change, error) {
		if !overtaken {
			c, err := b.writeLargeThenLock(ctx, began, plan)
			if !errors.Is(err, errOvertaken) {
				return c, err
			}
			overtaken = true
		}
		return b.lockThenWriteLarge(ctx, plan)
	})
}

// loadLarge reads a large change that has been committed into the copy.
func (b *backend) loadLarge(ctx context.Context) error {
	progress.Begin(ctx, "Loading accounts", 1)
	if err := b.copy.Sync(context.WithoutCancel(ctx)); err != nil {
		return apierror.New(apierror.Unavailable, "", "the records were stored, but this replica cannot read them yet; it is safe to send the file again: "+err.Error())
	}
	return nil
}

// firstPass makes the first pass over a change that follows a head.
func (b *backend) firstPass(ctx context.Context, h live.Head, plan largePlan) (*pass, error) {
	p := b.newPass(&change{id: newChangeID(), stamp: stampAfter(h)})
	p.newKeys = &newKeys{}
	if err := cmp.Or(database.CheckSchema(h.Schema), b.checkActor(ctx)); err != nil {
		return p, err
	}
	err := plan(ctx, p)
	p.newKeys.sort()
	return p, err
}

// writingPass makes the second pass, and returns its digest.
func (b *backend) writingPass(ctx context.Context, tx *database.Tx, first *pass, plan largePlan) (digest uint64, _ error) {
	p := b.newPass(first.whole)
	p.tx, p.rules, p.newKeys = tx, first.rules, first.newKeys
	err := plan(ctx, p)
	first.whole.wroteParts = p.records > 0 || p.entries > 0
	return p.digest.Sum64(), err
}

// writeLargeThenLock takes the writers' lock only to commit. began is the database's head beforehand.
func (b *backend) writeLargeThenLock(ctx context.Context, began live.Head, plan largePlan) (*change, error) {
	first, err := b.firstPass(ctx, began, plan)
	if err != nil {
		return first.whole, err
	}
	return first.whole, b.options.Database.WriteLarge(ctx, func(tx *database.Tx) error {
		written, err := b.writingPass(ctx, tx, first, plan)
		switch {
		case err != nil:
			return err
		case written != first.digest.Sum64():
			return errOvertaken
		case first.whole.isEmpty():
			return nil
		}
		if err := tx.LockWriters(ctx); err != nil {
			return err
		}
		// This reads on another connection, which does not see the rows above.
		h, err := b.copy.SyncHead(ctx)
		if err != nil {
			return err
		}
		if err := cmp.Or(database.CheckSchema(h.Schema), b.checkActor(ctx)); err != nil {
			return err
		}
		if h.Latest != began.Latest {
			again := b.newPass(first.whole)
			if err := plan(ctx, again); err != nil || again.digest.Sum64() != written {
				return errOvertaken
			}
		}
		return first.whole.writeVersion(ctx, tx, h.Latest)
	})
}

// lockThenWriteLarge holds the writers' lock throughout.
func (b *backend) lockThenWriteLarge(ctx context.Context, plan largePlan) (whole *change, err error) {
	err = b.options.Database.WriteLarge(ctx, func(tx *database.Tx) error {
		if err := tx.LockWriters(ctx); err != nil {
			return err
		}
		h, err := b.copy.SyncIn(ctx, tx)
		if err != nil {
			return err
		}
		first, err := b.firstPass(ctx, h, plan)
		if whole = first.whole; err != nil {
			return err
		}
		if _, err := b.writingPass(ctx, tx, first, plan); err != nil || whole.isEmpty() {
			return err
		}
		return whole.writeVersion(ctx, tx, h.Latest)
	})
	return whole, err
}
