package redisstore

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// This file spends a request whose keys have several hash tags, where one script
// cannot. The package documentation has a worked case.

// tagOf returns a key's hash tag: the part that decides its Redis Cluster slot.
func tagOf(key string) string {
	_, rest, _ := strings.Cut(key, "{")
	if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
		return tag
	}
	return key
}

func haveOneTag(charges []ratelimit.Charge) bool {
	for i := 1; i < len(charges); i++ {
		if tagOf(charges[i].Key) != tagOf(charges[0].Key) {
			return false
		}
	}
	return true
}

// part is the charges of a request that one script can decide together.
type part struct {
	tag     string
	charges []ratelimit.Charge
	// The first charges are adjacent in the request, where they lie from start to end. laterIndexes
	// has the indexes of any others. Most parts have none, and so need no memory of their own.
	start, end   int
	laterIndexes []int

	queue    *queue
	enqueued enqueued
	results  []ratelimit.Result
	err      error
}

// split divides the included charges by hash tag, and by pool: whether one pool must
// have room depends on the others, which its script cannot see.
func (s *Store) split(ctx context.Context, charges []ratelimit.Charge, include func(i int) bool) []part {
	parts := make([]part, 0, min(len(charges), 3))
	for i := range charges {
		if !include(i) {
			continue
		}
		c := &charges[i]
		tag := tagOf(c.Key)
		p := findPart(parts, tag, c.Pool)
		if p == nil {
			parts = append(parts, part{tag: tag, start: i, end: i, queue: s.queueFor(ctx, c.Key)})
			p = &parts[len(parts)-1]
		}
		p.add(charges, i)
	}
	return parts
}

// add adds the request's charge with an index.
func (p *part) add(request []ratelimit.Charge, index int) {
	if index == p.end {
		p.end++
		p.charges = request[p.start:p.end:p.end] // with no spare capacity, so that appending makes a copy
		return
	}
	p.charges, p.laterIndexes = append(p.charges, request[index]), append(p.laterIndexes, index)
}

// findPart returns the part with a tag and a pool, or nil. It looks from the end,
// because the charges of one tag are usually adjacent.
func findPart(parts []part, tag string, pool uint16) *part {
	for i := range slices.Backward(parts) {
		if p := &parts[i]; p.tag == tag && p.charges[0].Pool == pool {
			return p
		}
	}
	return nil
}

// requestIndex returns the index in the request of the part's nth charge.
func (p *part) requestIndex(n int) int {
	adjacent := p.end - p.start
	if n < adjacent {
		return p.start + n
	}
	return p.laterIndexes[n-adjacent]
}

// copyResults puts the results of the part in their places among those of the request.
func (p *part) copyResults(ofRequest, ofPart []ratelimit.Result) {
	for n := range ofPart {
		ofRequest[p.requestIndex(n)] = ofPart[n]
	}
}

// spendParts sends all parts at once, waits for each, and returns the first error.
func spendParts(ctx context.Context, parts []part, deadline time.Time) (err error) {
	for i := range parts {
		p := &parts[i]
		p.enqueued = p.queue.enqueue(&call{ctx: ctx, charges: p.charges, deadline: deadline})
	}
	for i := range parts {
		p := &parts[i]
		p.results, p.err = p.enqueued.await()
		err = cmp.Or(err, p.err)
	}
	return err
}

// spendSplit charges each part separately, and then undoes what the request as a whole does not owe.
func (s *Store) spendSplit(ctx context.Context, charges []ratelimit.Charge, deadline time.Time) ([]ratelimit.Result, error) {
	parts := s.split(ctx, charges, func(int) bool { return true })
	for i := range parts {
		if parts[i].queue.breaker.isOpen() {
			return nil, ratelimit.NotSent(ErrUnavailable, charges)
		}
	}
	err := spendParts(ctx, parts, deadline)
	if err != nil {
		return nil, unansweredParts(err, parts, len(charges))
	}
	results := make([]ratelimit.Result, len(charges))
	for i := range parts {
		parts[i].copyResults(results, parts[i].results)
	}
	if slices.ContainsFunc(results, func(r ratelimit.Result) bool { return !r.Fits() }) {
		// A client that hangs up must not leave its request half charged.
		s.undoUnowed(context.WithoutCancel(ctx), charges, results, deadline)
	}
	return results, nil
}

// unansweredParts returns the error of a request of which some part has no answer.
// It reports the request's outcome once that of every part is known.
func unansweredParts(cause error, parts []part, chargeCount int) error {
	return &ratelimit.Unanswered{Cause: cause, Then: func(report func([]ratelimit.Result)) {
		outcome := make([]ratelimit.Result, chargeCount)
		var partsKnown atomic.Int32
		for i := range parts {
			p := &parts[i]
			ratelimit.Outcome(p.charges, p.results, p.err, func(ofPart []ratelimit.Result) {
				p.copyResults(outcome, ofPart)
				known := int(partsKnown.Add(1))
				if known == len(parts) {
					report(outcome)
				}
			})
		}
	}}
}

// undoUnowed takes back the charges that their part admitted but the whole request does
// not, and brings their results up to date. If it fails they stay charged, which can only admit less.
func (s *Store) undoUnowed(ctx context.Context, charges []ratelimit.Charge, results []ratelimit.Result, deadline time.Time) {
	spent := slices.Clone(results)
	step.MarkCharged(charges, results)
	undoneKeys := map[string]bool{}
	parts := s.split(ctx, charges, func(i int) bool {
		if spent[i].Charged && !results[i].Charged {
			undoneKeys[charges[i].Key] = true
			noteUndone(&results[i], &spent[i], &ratelimit.Result{})
			return true
		}
		// A window that shares an undone count goes along, so that its result is updated too.
		return charges[i].AlreadyCounted && undoneKeys[charges[i].Key]
	})
	for i := range parts {
		p := &parts[i]
		// A queue may hold the undos after Spend has reused the memory of charges.
		p.charges = slices.Clone(p.charges)
		for n := range p.charges {
			p.charges[n] = p.charges[n].Undo(spent[p.requestIndex(n)])
		}
	}
	_ = spendParts(ctx, parts, deadline)
	for _, p := range parts {
		for n, undone := range p.results {
			result := &results[p.requestIndex(n)]
			undone.RetryAfter, undone.WasEmpty, undone.Charged = result.RetryAfter, result.WasEmpty, false
			undone.Expired += result.Expired
			noteUndone(&undone, &spent[p.requestIndex(n)], &undone)
			*result = undone
		}
	}
}

// noteUndone gives the result of a quota's charge one entry for both the charge and its undo.
func noteUndone(result, spent, undo *ratelimit.Result) {
	if spent.Quota == nil {
		return
	}
	merged := *result.Quota
	merged.Entry, merged.Exhausted = ratelimit.Undone(spent, undo), spent.Quota.Exhausted
	result.Quota = &merged
}
