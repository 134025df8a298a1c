package redisstore

import (
	"cmp"
	"context"
	"slices"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

var markScript = join("clock", "mark")

// marking is a call of [Store.Mark]. It shares the queue and the round trips of those that spend.
type marking struct {
	key     string
	numbers []uint16
	// before is the answer.
	before ratelimit.Marks
}

// Mark implements [ratelimit.Store].
func (s *Store) Mark(ctx context.Context, key string, numbers []uint16) (ratelimit.Marks, error) {
	m := &marking{key: key, numbers: slices.Clone(numbers)}
	if _, err := s.queueFor(ctx, key).enqueue(&call{ctx: ctx, marking: m, deadline: s.callDeadline(ctx)}).await(); err != nil {
		return "", err
	}
	return m.before, nil
}

// batchesOfMarks returns a batch for each key that calls mark, and the calls that spend.
func batchesOfMarks(calls []*call, given givenTimes) (batches []*batch, spending []*call) {
	spending = calls[:0]
	for _, c := range calls {
		if c.marking == nil {
			spending = append(spending, c)
			continue
		}
		// Each replica's receipts have one key at a time, so there are few.
		at := slices.IndexFunc(batches, func(b *batch) bool { return b.keys[0] == c.marking.key })
		if at < 0 {
			head := appendDoubles(given.appendTo([]byte{0}), ratelimit.MarkLife.Microseconds())
			at, batches = len(batches), append(batches, &batch{script: markScript, keys: []string{c.marking.key}, packed: head})
		}
		b := batches[at]
		b.calls, b.packed = append(b.calls, c), appendNumbers(b.packed, c.marking.numbers...)
	}
	return batches, spending
}

// replayMarks gives each call the marks that the script found, with those of the calls before it.
func (b *batch) replayMarks() error {
	found, isText := b.cmd.Val().(string)
	if !isText {
		return cmp.Or(b.cmd.Err(), errBadReply)
	}
	marks := ratelimit.Marks(found)
	for _, c := range b.calls {
		c.marking.before, marks = marks, marks.With(c.marking.numbers)
	}
	return nil
}
