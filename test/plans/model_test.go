package plans

import (
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// answer is what one limit tells a request.
type answer struct {
	remaining int64
	// wait is 0 if the limit had room.
	wait time.Duration
}

// longestWait returns a request's verdict: 0 if it was admitted.
func longestWait(answers []answer) time.Duration {
	var longest time.Duration
	for _, a := range answers {
		longest = max(longest, a.wait)
	}
	return longest
}

// countID names the count that windows share.
type countID struct {
	target    target
	algorithm algorithm
	unit      string
}

// usage is what one or more limits have used, at the time of one call.
type usage interface {
	// remaining returns how many requests of cost 1 fit in a limit of this size.
	remaining(size int64) int64
	// wait returns how long until a cost fits. The cost is from 1 to size.
	wait(size, cost int64) time.Duration
	add(cost int64)
}

// model is one client's usage, and the rules by which it changes.
type model struct {
	buckets map[target][]*bucket
	counts  map[countID]*count
	reached tally
}

func newModel(reached tally) *model {
	return &model{buckets: map[target][]*bucket{}, counts: map[countID]*count{}, reached: reached}
}

// call decides a request, and returns an answer for each of its limits.
func (m *model) call(now time.Time, c config, r request) []answer {
	var limits []limit
	var usages []usage
	for _, to := range r.targets {
		inForce := c.limitsFor(to)
		limits = append(limits, inForce...)
		usages = append(usages, m.usages(now, to, inForce, c.billingFor(to))...)
	}

	// A look spends nothing, but is refused when nothing remains.
	needed := max(1, r.cost)
	fits := make([]bool, len(limits))
	for i, l := range limits {
		fits[i] = usages[i].remaining(l.size) >= needed
	}
	admitted := !slices.Contains(fits, false)

	for i, l := range limits {
		isShared := slices.Contains(usages[:i], usages[i])
		m.reached.note(sharedCount, isShared)
		if r.cost > 0 && !isShared && (admitted || l.overdraft) {
			usages[i].add(r.cost)
		}
	}

	answers := make([]answer, len(limits))
	for i, l := range limits {
		answers[i].remaining = usages[i].remaining(l.size)
		switch {
		case fits[i]:
		case needed > l.size:
			answers[i].wait = ratelimit.Never
		default:
			answers[i].wait = usages[i].wait(l.size, needed)
		}
	}
	m.reached.note(admission, admitted && r.cost > 0)
	m.reached.note(hugeAdmission, admitted && r.cost > 1<<32)
	m.reached.note(refusal, !admitted)
	m.reached.note(partialRefusal, !admitted && slices.Contains(fits, true))
	m.reached.note(look, r.cost == 0)
	return answers
}

// usages brings a target's usage up to now, and returns that of each limit.
func (m *model) usages(now time.Time, to target, limits []limit, b billing) []usage {
	bucketLimits := slices.DeleteFunc(slices.Clone(limits), func(l limit) bool { return !l.isBucket() })
	if len(bucketLimits) > 0 {
		m.buckets[to] = bucketsUnder(bucketLimits, m.buckets[to], now, m.reached)
	}
	buckets := m.buckets[to]

	var usages []usage
	for _, l := range limits {
		if l.isBucket() {
			usages = append(usages, buckets[0])
			buckets = buckets[1:]
			continue
		}
		id := countID{to, l.algorithm, l.unit}
		if m.counts[id] == nil {
			m.counts[id] = &count{}
		}
		view := countView{count: m.counts[id], calendar: calendar{l.unit, b}, now: now}
		if l.algorithm == slidingWindow {
			usages = append(usages, slidingView{view})
		} else {
			usages = append(usages, view)
		}
		view.noteKinds(m.reached)
	}
	return usages
}
