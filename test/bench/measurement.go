package main

import (
	"slices"
	"time"
)

// sample is a service's counters at one moment.
type sample struct {
	at                   time.Time
	serviceCPU, redisCPU float64 // µs
	memory, peakMemory   float64 // MiB
	degraded, reports    float64
	postgresCPU          float64 // µs
	rollUps              float64
}

func (s service) sample() sample {
	now := sample{at: time.Now(), serviceCPU: s.CPUTime(), memory: s.Memory(), peakMemory: s.PeakMemory()}
	for _, redis := range s.redis {
		now.redisCPU += redis.CPUTime()
	}
	if s.metric != nil {
		now.degraded = s.metric("tollgate_degraded_requests_total")
		now.reports = s.metric("tollgate_reports_total", `result="settled"`)
	}
	if s.ledger != nil {
		now.postgresCPU, now.rollUps = s.ledger.postgres.CPUTime(), s.ledger.number("SELECT version FROM tollgate_ledger")
	}
	return now
}

// measurement is the figures of one run. Times are in microseconds.
type measurement struct {
	perSecond, p50, p99      float64
	serviceCPU, redisCPU     float64 // for each decision
	peakMemory, memoryGrowth float64
	failed, degraded         float64
	redisKeys, bytesPerKey   float64
	reportsPerSecond         float64
	postgresCPU              float64 // for each decision
	rollUps                  float64
}

func compare(before, after sample, seen *tally) measurement {
	calls := float64(len(seen.latencies))
	return measurement{
		perSecond:  float64(seen.ok+seen.overLimit) / after.at.Sub(before.at).Seconds(),
		p50:        float64(seen.percentile(50).Microseconds()),
		p99:        float64(seen.percentile(99).Microseconds()),
		serviceCPU: (after.serviceCPU - before.serviceCPU) / calls, redisCPU: (after.redisCPU - before.redisCPU) / calls,
		peakMemory: after.peakMemory, memoryGrowth: after.memory - before.memory,
		failed: float64(seen.errors), degraded: after.degraded - before.degraded,
		postgresCPU: (after.postgresCPU - before.postgresCPU) / calls, rollUps: after.rollUps - before.rollUps,
		reportsPerSecond: (after.reports - before.reports) / after.at.Sub(before.at).Seconds(),
	}
}

// summarize takes each figure's median over the rounds, but the sum of the
// calls that failed or went without Redis, and the most memory.
func summarize(rounds []measurement) (m measurement) {
	for _, figure := range []func(*measurement) *float64{
		func(m *measurement) *float64 { return &m.perSecond },
		func(m *measurement) *float64 { return &m.p50 },
		func(m *measurement) *float64 { return &m.p99 },
		func(m *measurement) *float64 { return &m.serviceCPU },
		func(m *measurement) *float64 { return &m.redisCPU },
		func(m *measurement) *float64 { return &m.memoryGrowth },
		func(m *measurement) *float64 { return &m.redisKeys },
		func(m *measurement) *float64 { return &m.bytesPerKey },
		func(m *measurement) *float64 { return &m.reportsPerSecond },
		func(m *measurement) *float64 { return &m.postgresCPU },
		func(m *measurement) *float64 { return &m.rollUps },
	} {
		*figure(&m) = median(len(rounds), func(i int) float64 { return *figure(&rounds[i]) })
	}
	for _, round := range rounds {
		m.failed, m.degraded, m.peakMemory = m.failed+round.failed, m.degraded+round.degraded, max(m.peakMemory, round.peakMemory)
	}
	return m
}

func median(count int, value func(i int) float64) float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = value(i)
	}
	slices.Sort(values)
	return (values[(count-1)/2] + values[count/2]) / 2
}
