package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// sample is a service's counters at one moment, from Linux's /proc.
type sample struct {
	at                   time.Time
	serviceCPU, redisCPU float64 // µs
	memory, peakMemory   float64 // MiB
	degraded             float64
}

func (s service) sample(t rig.T) sample {
	now := sample{at: time.Now(), serviceCPU: cpuTime(t, s.PID())}
	status := rig.Read(t, fmt.Sprintf("/proc/%d/status", s.PID()))
	now.memory, now.peakMemory = numberAfter(t, status, "VmRSS:")/1024, numberAfter(t, status, "VmHWM:")/1024
	for _, redis := range s.redis {
		now.redisCPU += cpuTime(t, redis.PID())
	}
	if s.degraded != nil {
		now.degraded = s.degraded()
	}
	return now
}

// cpuTime sums the scheduler's nanoseconds over a process's threads.
func cpuTime(t rig.T, pid int) (micros float64) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	rig.Must(t, err)
	for _, path := range threads {
		micros += numberAfter(t, rig.Read(t, path), "") / 1000
	}
	return micros
}

func numberAfter(t rig.T, text, label string) float64 {
	_, rest, _ := strings.Cut(text, label)
	number, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	rig.Must(t, err)
	return number
}

// measurement is the figures of one run. Times are in microseconds.
type measurement struct {
	perSecond, p50, p99      float64
	serviceCPU, redisCPU     float64 // for each decision
	peakMemory, memoryGrowth float64
	failed, degraded         float64
	redisKeys, bytesPerKey   float64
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
