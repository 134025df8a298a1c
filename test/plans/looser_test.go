package plans

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
)

// change is one change to the only limit of a client, a bucket or a fixed window.
type change struct {
	before, after *loaded
	// spend is the client's only call under the old limit.
	spend call
	// at is when the change takes effect, which is at the first call under the new limit.
	at time.Time
	// visits are the times, from at on, at which the client takes all that it can.
	visits []time.Time
}

// A limit "would have given" a client what it has left at the change, plus what
// it gives back from then on. Both limits start from the client's usage at the
// change, and neither starts in debt. At each later time, the looser limit is
// the one that would have given more by then.
func TestNoChangeGivesMoreThanTheLooserLimit(t *testing.T) {
	t.Parallel()
	const seeds = 30
	reached := tally{}
	changes := make([]change, seeds)
	for seed := range seeds {
		changes[seed] = newChange(t, newGenerator(seed, reached))
	}
	reached.require(t, changeOfSize, changeOfRate, changeOfName, changeOfTier, changeOfBillingDay)

	onEveryStore(t, seeds, func(c *client, seed int) {
		ch := changes[seed]
		if longestWait(c.send(ch.spend)) != 0 {
			c.fail("an unused limit refused a cost within its size")
		}
		var got int64
		for _, now := range ch.visits {
			got += takeAll(c, now, ch.after)
			looser := max(ch.wouldGive(ch.before, now), ch.wouldGive(ch.after, now))
			if got > looser {
				c.fail(fmt.Sprintf("got %d since the change, but the looser limit gives %d", got, looser))
			}
		}
	})
}

// takeAll spends until it is refused, and returns how much was admitted.
func takeAll(c *client, now time.Time, under *loaded) int64 {
	remaining := c.send(call{now, under, request{[]target{reads}, 0}})[0].remaining
	var got int64
	// The cost of 1 shows a store that admits more than it says is left.
	for _, cost := range []int64{remaining, 1} {
		if longestWait(c.send(call{now, under, request{[]target{reads}, cost}})) == 0 {
			got += cost
		}
	}
	return got
}

// wouldGive returns the most that the limit of one config gives from the change until now.
func (ch change) wouldGive(under *loaded, now time.Time) int64 {
	old, l := ch.before.limitsFor(reads)[0], under.limitsFor(reads)[0]
	if l.isBucket() {
		used := max(0, ch.spend.cost*million-drained(old.rate, ch.at.Sub(ch.spend.at)))
		left := max(0, l.size*million-used)
		return (left + drained(l.rate, now.Sub(ch.at))) / million
	}

	// A window gives its size again at each turn. A moved billing day brings no turn forward.
	oldEnd := calendar{old.unit, ch.before.billing}.end(ch.spend.at)
	windows := calendar{l.unit, under.billing}
	given := max(0, l.size-ch.spend.cost)
	for turn := windows.end(ch.at); !turn.After(now); turn = windows.end(turn) {
		if !turn.Before(oldEnd) {
			given += l.size
		}
	}
	return given
}

// drained returns the millionths that a rate gives back in a time.
func drained(rate float64, elapsed time.Duration) int64 {
	return int64(math.Ceil(rate * float64(elapsed.Microseconds())))
}

const (
	changeOfSize       kind = "a change of size"
	changeOfRate       kind = "a change of rate"
	changeOfName       kind = "a change of name"
	changeOfTier       kind = "a change of tier"
	changeOfBillingDay kind = "a change of billing day"
)

func newChange(t *testing.T, g *generator) change {
	old := g.newLimit()
	old.name = "old"
	if !old.isBucket() {
		old.algorithm = fixedWindow
	}
	before := configWith(old)
	before.billing.day = pick(g, billingDays)
	ch := change{before: load(t, before)}
	ch.spend = call{storetest.Start.Add(g.upTo(400 * day)), ch.before, request{[]target{reads}, old.size - g.Int64N(old.size/2+1)}}

	// The change comes while the spend still counts: within its window, or before it has drained.
	var lasts time.Duration
	kinds := []kind{changeOfSize, changeOfName, changeOfTier}
	if old.isBucket() {
		lasts = time.Duration(float64(ch.spend.cost) / old.rate * float64(time.Second))
		kinds = append(kinds, changeOfRate, changeOfRate)
	} else {
		lasts = calendar{old.unit, before.billing}.end(ch.spend.at).Sub(ch.spend.at)
	}
	if old.unit == "month" {
		kinds = append(kinds, slices.Repeat([]kind{changeOfBillingDay}, 3)...)
	}
	ch.at = ch.spend.at.Add(g.upTo(lasts / 2))
	ch.after = load(t, g.changedBy(pick(g, kinds), before, ch.at))

	ch.visits = []time.Time{ch.at}
	for i := range 3 {
		ch.visits = append(ch.visits, ch.visits[i].Add(g.upTo(lasts)))
	}
	return ch
}

// changedBy returns a config from [configWith] after one kind of change.
func (g *generator) changedBy(k kind, before config, now time.Time) config {
	g.reached[k]++
	l, tier, b := before.limitsFor(reads)[0], before.tier, before.billing
	switch k {
	case changeOfSize:
		l.size = pick(g, g.sizes)
	case changeOfRate:
		l.rate = pick(g, g.rates)
	case changeOfName:
		l.name = pick(g, []string{"", "new"})
	case changeOfBillingDay:
		b = b.movedTo(pick(g, billingDays), now)
	case changeOfTier:
		tier = tiers[1]
		l.name = "new"
		l.size = pick(g, g.sizes)
		l.rate = pick(g, g.rates)
	}
	after := configWith(l)
	after.tier, after.billing = tier, b
	return after
}
