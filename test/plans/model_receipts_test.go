package plans

import (
	"slices"
	"time"
)

// receiptPlan is a tier with a limit on concurrent requests, a bucket and a daily quota.
// Its times are whole seconds, and the bucket refills 1 a second.
type receiptPlan struct {
	concurrent, capacity, daily int64
	// reserve is what a request takes if reported is set. Otherwise it costs 1.
	reserve  int64
	reported bool
	// refunds is set for refund_on: [5xx].
	refunds bool
}

// receiptLease is long enough for a lease to end on a whole second.
const receiptLease = 100 * time.Second

// openRequest is a request that was admitted.
type openRequest struct {
	receipt    string
	admittedAt time.Time
	taken      int64
	// levelAfter is the bucket's, with this request in it.
	levelAfter int64
	isReported bool
}

// receiptModel keeps every request, and every day's count.
type receiptModel struct {
	receiptPlan
	requests []*openRequest
	byDay    map[time.Time]int64
	level    int64
	now      time.Time
	reached  tally
}

func (m *receiptModel) advance(by time.Duration) {
	m.now = m.now.Add(by)
	m.level = max(0, m.level-int64(by/time.Second))
}

func (m *receiptModel) holdsLease(r *openRequest) bool {
	return !r.isReported && m.now.Sub(r.admittedAt) < receiptLease
}

// remaining returns what is left of each limit.
func (m *receiptModel) remaining() []int64 {
	free := m.concurrent
	for _, r := range m.requests {
		if m.holdsLease(r) {
			free--
		}
	}
	return []int64{free, max(0, m.capacity-m.level), max(0, m.daily-m.byDay[m.now.Truncate(day)])}
}

// admit returns the request if it is admitted, and otherwise nil.
func (m *receiptModel) admit() *openRequest {
	remaining := m.remaining()
	m.reached.note(noFreeLease, remaining[0] == 0)
	if slices.Contains(remaining, 0) {
		return nil
	}
	r := &openRequest{admittedAt: m.now, taken: 1}
	if m.reported {
		r.taken = m.reserve
	}
	m.reached.note(reserveAboveRemaining, r.taken > remaining[2])
	m.level += r.taken
	m.byDay[m.now.Truncate(day)] += r.taken
	r.levelAfter = m.level
	m.requests = append(m.requests, r)
	return r
}

// report ends a request. A negative cost is none.
func (m *receiptModel) report(r *openRequest, status int, cost int64) {
	m.reached.note(secondReport, r.isReported)
	if r.isReported || m.now.Sub(r.admittedAt) > day {
		return
	}
	m.reached.note(reportAfterLease, !m.holdsLease(r))
	r.isReported = true

	owed := r.taken
	if m.reported && cost >= 0 {
		owed = cost
	} else if m.reported && status >= 400 {
		owed = 0
	}
	undrained := max(0, r.levelAfter-int64(m.now.Sub(r.admittedAt)/time.Second))
	m.level = max(0, m.level+max(owed-r.taken, -undrained))

	if m.refunds && status >= 500 {
		owed = 0
	}
	today, chargedOn := m.now.Truncate(day), r.admittedAt.Truncate(day)
	m.reached.note(refund, owed < r.taken)
	m.reached.note(refundToEarlierDay, owed < r.taken && chargedOn != today)
	if owed > r.taken {
		m.byDay[today] += owed - r.taken
	} else {
		m.byDay[chargedOn] -= r.taken - owed
	}
}
