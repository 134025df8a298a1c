package plans

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

var (
	// exactRates drain whole millionths in a millisecond, and are exact as floats.
	exactRates = []float64{0.125, 0.25, 0.5, 1, 3, 10}
	// inexactRates make the stores round.
	inexactRates = []float64{0.1, 1.0 / 3, 7.0 / 60, 1.0 / 3600, 2.7, 333.3}

	billingDays = []int{1, 2, 11, 20, 28, 31}
)

// profile is the range from which one seed draws. Sizes, costs and pauses must
// suit each other, or nearly every call would find its limits unused.
type profile struct {
	// bucketShare is the chance that a limit is a bucket.
	bucketShare float64
	// slidingShare is the chance that a window slides, unless it is a month.
	slidingShare float64
	units        []string
	sizes        []int64
	// pause is the usual bound on the time between calls.
	pause time.Duration
}

var (
	smallSizes = []int64{2, 3, 5, 8, 12, 20, 40}
	hugeSizes  = []int64{1e10, 1e13 + 1, 3e14 + 7, ratelimit.MaxWindowSize}

	profiles = []profile{
		{bucketShare: 1, sizes: smallSizes, pause: time.Second},
		{bucketShare: 1, sizes: smallSizes, pause: 4 * time.Second},
		{bucketShare: 0.5, slidingShare: 0.5, units: []string{"second", "minute"}, sizes: smallSizes, pause: 5 * time.Second},
		{bucketShare: 0, units: []string{"month"}, sizes: smallSizes, pause: 12 * day},
		{bucketShare: 0.4, slidingShare: 0.5, units: []string{"day", "week", "month"}, sizes: []int64{1e5, 4e5, 1e6, 3e6}, pause: 3 * day},
		// No window slides here: at these sizes the stores' estimate can be off by 1.
		{bucketShare: 0, units: []string{"hour", "day", "month"}, sizes: hugeSizes, pause: day},
	}
)

// generator makes one seed's limits, changes, requests and pauses.
type generator struct {
	*rand.Rand
	profile
	rates []float64
	// overdraftShare is the chance that a bucket has an overdraft.
	overdraftShare float64
	reached        tally
}

func newGenerator(seed int, reached tally) *generator {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	return &generator{Rand: random, profile: profiles[seed%len(profiles)], rates: exactRates, reached: reached}
}

func pick[T comparable](g *generator, choices []T) T {
	return choices[g.IntN(len(choices))]
}

func (g *generator) chance(p float64) bool { return g.Float64() < p }

// upTo returns whole milliseconds, from none to longest.
func (g *generator) upTo(longest time.Duration) time.Duration {
	return time.Duration(g.Int64N(longest.Milliseconds()+1)) * time.Millisecond
}

// newBucket returns a bucket with no name.
func (g *generator) newBucket() limit {
	return limit{
		algorithm: pick(g, []algorithm{tokenBucket, leakyBucket}),
		size:      pick(g, g.sizes),
		rate:      pick(g, g.rates),
		overdraft: g.chance(g.overdraftShare),
	}
}

// newLimit returns a limit with no name.
func (g *generator) newLimit() limit {
	if g.chance(g.bucketShare) {
		return g.newBucket()
	}
	l := limit{algorithm: fixedWindow, size: pick(g, g.sizes), unit: pick(g, g.units)}
	if l.unit != "month" && g.chance(g.slidingShare) {
		l.algorithm = slidingWindow
	}
	return l
}

// newName returns no name, or one that the list lacks. There are few, so that names come back.
func (g *generator) newName(to target, limits []limit) string {
	name := string(to) + "_" + pick(g, []string{"a", "b", "c", "d"})
	taken := slices.ContainsFunc(limits, func(l limit) bool { return l.name == name })
	if taken || g.chance(0.2) {
		return ""
	}
	return name
}

func (g *generator) withNewLimit(to target, limits []limit) []limit {
	l := g.newLimit()
	l.name = g.newName(to, limits)
	return slices.Insert(limits, g.IntN(len(limits)+1), l)
}

func (g *generator) newConfig() config {
	c := config{lists: map[list][]limit{}, tier: tiers[0], billing: billing{day: pick(g, billingDays)}}
	lists := []list{{target: site}}
	for _, tier := range tiers {
		lists = append(lists, list{tier, reads}, list{tier, writes})
	}
	for _, in := range lists {
		for range 1 + g.IntN(3) {
			c.lists[in] = g.withNewLimit(in.target, c.lists[in])
		}
	}
	return c
}

// newTarget favours one target, so that its changes follow each other while it has usage.
func (g *generator) newTarget() target {
	return pick(g, []target{reads, reads, reads, reads, writes, site})
}

// changed returns c with one change.
func (g *generator) changed(c config, now time.Time) config {
	switch {
	case slices.Contains(g.units, "month") && g.chance(0.35):
		c.billing = c.billing.movedTo(pick(g, billingDays), now)
	case g.chance(0.15):
		c.tier = tiers[1-slices.Index(tiers, c.tier)]
		c.own = nil
		g.reached[tierMove]++
	case g.chance(0.12):
		c.own = g.newOwnLimits(c)
		g.reached.note(ownLimit, len(c.own) > 0)
	default:
		in := c.listFor(g.newTarget())
		c.lists = maps.Clone(c.lists)
		c.lists[in] = g.edited(in.target, slices.Clone(c.lists[in]))
	}
	return c
}

func (g *generator) newOwnLimits(c config) []limit {
	var own []limit
	for _, base := range c.lists[c.listFor(reads)] {
		if base.name != "" && g.chance(0.5) {
			l := g.newLimit()
			l.name = base.name
			own = append(own, l)
		}
	}
	return own
}

// edited makes one edit to a list of limits.
func (g *generator) edited(to target, limits []limit) []limit {
	i := g.IntN(len(limits))
	switch edit := pick(g, []string{"size", "size", "size", "rate", "name", "order", "add", "remove", "replace"}); {
	case edit == "rate" && limits[i].isBucket():
		limits[i].rate = pick(g, g.rates)
	case edit == "name":
		limits[i].name = g.newName(to, limits)
	case edit == "order":
		g.Shuffle(len(limits), func(a, b int) { limits[a], limits[b] = limits[b], limits[a] })
	case edit == "add" && len(limits) < 4:
		limits = g.withNewLimit(to, limits)
	case edit == "remove" && len(limits) > 1:
		limits = slices.Delete(limits, i, i+1)
	case edit == "replace":
		limits = g.withNewLimit(to, slices.Delete(limits, i, i+1))
	case g.chance(0.03):
		limits[i].size = 0
	default:
		limits[i].size = pick(g, g.sizes)
	}
	return limits
}

// newRequest returns a request whose cost is usually within the smallest of its limits.
func (g *generator) newRequest(c config) request {
	r := request{targets: []target{g.newTarget()}}
	other := pick(g, []target{writes, site})
	if other != r.targets[0] && g.chance(0.3) {
		r.targets = append(r.targets, other)
	}
	smallest := slices.Max(g.sizes)
	for _, to := range r.targets {
		for _, l := range c.limitsFor(to) {
			smallest = min(smallest, l.size)
		}
	}
	switch {
	case g.chance(0.12):
		r.cost = 0
	case g.chance(0.04):
		r.cost = smallest + 1
	default:
		r.cost = 1 + g.Int64N(max(1, smallest))
	}
	return r
}

// nextTime returns the time of the call after one at now.
func (g *generator) nextTime(now time.Time, c config) time.Time {
	switch {
	case g.chance(0.3):
		return now
	case g.chance(0.25):
		return now.Add(g.upTo(ratelimit.RefusalLife / 2))
	case g.chance(0.06):
		return now.Add(g.upTo(10 * g.pause))
	case len(g.units) > 0 && g.chance(0.1):
		// A window's end, or the millisecond before it.
		end := calendar{pick(g, g.units), c.billing}.end(now)
		return end.Add(-g.upTo(time.Millisecond))
	}
	return now.Add(g.upTo(g.pause))
}
