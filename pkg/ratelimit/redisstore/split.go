package redisstore

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// tagOf returns the part of a key that decides its slot.
func tagOf(key string) string {
	_, rest, _ := strings.Cut(key, "{")
	if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
		return tag
	}
	return key
}

func oneTag(charges []ratelimit.Charge) bool {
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
	// first is the index in the request of the first charge, and others has the rest.
	first  int
	others []int

	queue   *queue
	ticket  ticket
	results []ratelimit.Result
	err     error
}

// split divides charges by hash tag, and by pool: whether one pool must have
// room depends on the others, which its script cannot see.
func (s *Store) split(ctx context.Context, charges []ratelimit.Charge, wanted func(int) bool) []part {
	parts := make([]part, 0, min(len(charges), 4))
	for i := range charges {
		if !wanted(i) {
			continue
		}
		c, tag := &charges[i], tagOf(charges[i].Key)
		at := len(parts) - 1 // a descriptor's charges are together, so look from the end
		for at >= 0 && (parts[at].tag != tag || parts[at].charges[0].Pool != c.Pool) {
			at--
		}
		if at < 0 {
			// With no room to spare, appending to these makes a copy.
			parts = append(parts, part{tag: tag, first: i, charges: charges[i : i+1 : i+1], queue: s.queueFor(ctx, c.Key)})
		} else {
			parts[at].charges, parts[at].others = append(parts[at].charges, *c), append(parts[at].others, i)
		}
	}
	return parts
}

// place returns the index in the request of the part's nth charge.
func (p *part) place(n int) int {
	if n == 0 {
		return p.first
	}
	return p.others[n-1]
}

// spendParts sends all parts at once, and returns the first error.
func spendParts(ctx context.Context, parts []part, giveUp time.Time) (err error) {
	for i := range parts {
		parts[i].ticket = parts[i].queue.enqueue(ctx, parts[i].charges, giveUp)
	}
	for i := range parts {
		p := &parts[i]
		p.results, p.err = p.ticket.await()
		err = cmp.Or(err, p.err)
	}
	return err
}

func (p *part) copyTo(all, own []ratelimit.Result) {
	for i := range own {
		all[p.place(i)] = own[i]
	}
}

// spendSplit charges each hash tag on its own, and then takes back what the
// request as a whole turned out not to owe. In between, others may be refused for it.
//
// With a user's limit that has room and a shared one that has none, the user is
// charged, the shared limit refuses, and the user's charge is undone.
func (s *Store) spendSplit(ctx context.Context, charges []ratelimit.Charge, giveUp time.Time) ([]ratelimit.Result, error) {
	parts := s.split(ctx, charges, func(int) bool { return true })
	for i := range parts {
		if parts[i].queue.breaker.isOpen() {
			return nil, ratelimit.NotSent(ErrUnavailable, charges)
		}
	}
	if err := spendParts(ctx, parts, giveUp); err != nil {
		return nil, unansweredParts(err, parts, len(charges))
	}
	results := make([]ratelimit.Result, len(charges))
	for i := range parts {
		parts[i].copyTo(results, parts[i].results)
	}
	if slices.ContainsFunc(results, func(r ratelimit.Result) bool { return !r.Fits() }) {
		// A client that hangs up must not leave its request half charged.
		s.undoExcess(context.WithoutCancel(ctx), charges, results, giveUp)
	}
	return results, nil
}

// unansweredParts returns the error of a request of which some part has no answer.
// Its outcome has each part's, so that the caller can settle with them all.
func unansweredParts(cause error, parts []part, charges int) error {
	return &ratelimit.Unanswered{Cause: cause, Then: func(report func([]ratelimit.Result)) {
		outcome := make([]ratelimit.Result, charges)
		var known atomic.Int32
		for i := range parts {
			p := &parts[i]
			ratelimit.Outcome(p.charges, p.results, p.err, func(own []ratelimit.Result) {
				p.copyTo(outcome, own)
				if int(known.Add(1)) == len(parts) {
					report(outcome)
				}
			})
		}
	}}
}

// undoExcess takes back the charges that the request does not owe, and brings
// their results up to date. If it fails they stay charged, which can only admit less.
func (s *Store) undoExcess(ctx context.Context, charges []ratelimit.Charge, results []ratelimit.Result, giveUp time.Time) {
	spent := slices.Clone(results)
	ratelimit.Decide(charges, results)
	undoneKeys := map[string]bool{}
	parts := s.split(ctx, charges, func(i int) bool {
		if spent[i].Charged && !results[i].Charged {
			undoneKeys[charges[i].Key] = true
			return true
		}
		// A window that shares the count shows the undo too.
		return charges[i].AlreadyCounted && undoneKeys[charges[i].Key]
	})
	for n := range parts {
		p := &parts[n]
		p.charges = slices.Clone(p.charges)
		for i := range p.charges {
			p.charges[i] = p.charges[i].Undo(spent[p.place(i)])
		}
	}
	_ = spendParts(ctx, parts, giveUp)
	for _, p := range parts {
		for i, after := range p.results {
			before := &results[p.place(i)]
			after.RetryAfter, after.WasEmpty, after.Charged = before.RetryAfter, before.WasEmpty, false
			*before = after
		}
	}
}
