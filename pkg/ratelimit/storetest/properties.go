package storetest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Dice makes up limits, costs and pauses from a seed.
type Dice struct {
	*rand.Rand
	Seed uint64
}

// NewDice returns dice that always roll the same for a seed.
func NewDice(seed uint64) Dice { return Dice{Rand: rand.New(rand.NewPCG(seed, 0)), Seed: seed} }

// between is as likely to fall in any order of magnitude as in another.
func (d Dice) between(low, high float64) float64 { return low * math.Pow(high/low, d.Float64()) }

// Limit returns a bucket or a window of any algorithm, at 1 a day to 1,000,000 a second.
func (d Dice) Limit() ratelimit.Limit {
	l := ratelimit.Limit{Algorithm: ratelimit.Algorithm(d.IntN(4))}
	if !l.IsBucket() {
		l.Window = ratelimit.Window{Unit: ratelimit.Unit(1 + d.IntN(7)), Count: 1}
		if l.Window.Unit < ratelimit.Year {
			l.Window.Count += d.Uint32N(3)
		}
	}
	return d.Resize(l)
}

// LeaseLimit returns a concurrent limit or, less often, a limit of marks.
func (d Dice) LeaseLimit() ratelimit.Limit {
	algorithms := []ratelimit.Algorithm{ratelimit.Concurrent, ratelimit.Concurrent, ratelimit.Once}
	return d.Resize(ratelimit.Limit{Algorithm: algorithms[d.IntN(len(algorithms))], Size: 1, Lease: time.Minute})
}

// Resize returns l as another tier might have it, with the same key.
func (d Dice) Resize(l ratelimit.Limit) ratelimit.Limit {
	switch l.Algorithm {
	case ratelimit.Concurrent:
		return concurrent(uint64(d.between(1, 300)), time.Duration(d.between(1e9, 1e12)))
	case ratelimit.Once:
		return l
	}
	largest := float64(ratelimit.MaxWindowSize)
	if l.IsBucket() {
		largest = ratelimit.MaxBucketSize
	}
	l.Size = uint64(d.between(1, []float64{30, 30, largest}[d.IntN(3)]))
	if l.IsBucket() {
		// No slower than to refill in a month, so that a run stays within years.
		l.PerSecond = d.between(max(oneADay, float64(l.Size)*oneADay/30), 1e6)
		l.MaxDelay = time.Duration(d.IntN(2)) * time.Duration(d.between(1e6, 1e10))
	} else if l.Window.Unit == ratelimit.Month {
		l.Window.StartDay = uint8(1 + d.IntN(31))
	}
	return l
}

// Cost returns a cost that l could admit.
func (d Dice) Cost(l ratelimit.Limit) uint64 { return 1 + d.Uint64N((l.Size+1)/2) }

// Carry returns a Carry for a fixed window. It may be empty or huge, and may
// apply since the window that holds now, since long before, or only later.
func (d Dice) Carry(l ratelimit.Limit, now time.Time) *ratelimit.Carry {
	if d.IntN(8) == 0 {
		return &ratelimit.Carry{}
	}
	amount := func() uint64 {
		if d.IntN(16) == 0 {
			return math.MaxUint64 >> d.IntN(16)
		}
		return d.Cost(l) - d.Uint64N(2)
	}
	start, end := ratelimit.WindowAt(l.Window, ratelimit.TimeOf(now))
	since := []ratelimit.Time{0, 1, start, start, start, start + 1, end}[d.IntN(7)]
	return &ratelimit.Carry{Since: since, Least: amount() / 2, Above: amount() / 2, Most: amount()}
}

// Pause returns a time in which l gives back none, some or all of itself.
func (d Dice) Pause(l ratelimit.Limit) time.Duration {
	whole := max(l.Window.Length(), l.Lease).Seconds()
	if l.IsBucket() {
		whole = float64(l.Size) / l.PerSecond
	}
	share := []float64{0, 0, 0.01, 0.1, 0.1, 0.3, 0.3, 2}[d.IntN(8)]
	return time.Duration(d.Float64() * share * whole * 1e9).Truncate(time.Microsecond)
}

func waitingSucceeds(c *client, dice Dice) {
	c.clock.Set(Start)
	limits := []ratelimit.Limit{dice.Limit(), dice.Limit()}
	for range 15 {
		var charges []ratelimit.Charge
		for range 1 + dice.IntN(3) {
			i := dice.IntN(len(limits))
			charges = append(charges, charge(fmt.Sprint(dice.Seed, i), limits[i], dice.Cost(limits[i])))
		}
		try := func() time.Duration {
			return ratelimit.RetryAfter(charges, Spend(c.t.Context(), c.t, c.store, charges...))
		}
		c.clock.Advance(dice.Pause(limits[0]))
		wait := try()
		if wait == 0 || wait == ratelimit.Never {
			continue
		}
		// A sliding window may round its wait up by a microsecond.
		early := max(0, wait-2*time.Microsecond)
		if c.clock.Advance(early); try() == 0 {
			c.t.Fatalf("seed %d: told to wait %v, admitted after %v: %+v", dice.Seed, wait, early, charges)
		}
		if c.clock.Advance(wait - early); try() != 0 {
			c.t.Fatalf("seed %d: refused after waiting %v as told: %+v", dice.Seed, wait, charges)
		}
	}
}

// neverOverAdmits checks every stretch between two admitted requests against a
// bound that owes nothing to the store's arithmetic.
func neverOverAdmits(c *client, dice Dice) {
	c.clock.Set(Start)
	limit := dice.Limit()
	type admission struct {
		at   time.Time
		cost uint64
	}
	var history []admission
	for range 60 {
		c.clock.Advance(dice.Pause(limit))
		cost := dice.Cost(limit)
		if result := Spend(c.t.Context(), c.t, c.store, charge(fmt.Sprint(dice.Seed), limit, cost))[0]; result.Fits() {
			history = append(history, admission{c.clock.Now().Add(result.Delay), cost})
		}
	}
	if len(history) == 0 {
		c.t.Fatalf("seed %d: %v admitted nothing", dice.Seed, limit)
	}
	for i, first := range history {
		var total float64
		for _, last := range history[i:] {
			total += float64(last.cost)
			elapsed := last.at.Sub(first.at) + time.Microsecond
			most := float64(limit.Size) + limit.PerSecond*elapsed.Seconds()*(1+1e-12)
			if !limit.IsBucket() {
				shortest := limit.Window.Length().Seconds() * 28 / 31
				most = float64(limit.Size) * (2 + math.Floor(elapsed.Seconds()/shortest))
			}
			if total > most {
				c.t.Fatalf("seed %d: %v admitted %v in %v", dice.Seed, limit, total, elapsed)
			}
		}
	}
}
