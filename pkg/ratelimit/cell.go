package ratelimit

import "slices"

// Cell holds one key's usage while a [Step] works on it. Charges with the same
// key share a cell. A cell must not be copied once it is in use.
type Cell struct {
	// Usage is as the latest step left it.
	Usage Usage

	// decoded is set once Usage has been read: into count for a window, and
	// otherwise into buckets, whose levels are those at drainedAt.
	decoded   bool
	count     count
	buckets   []bucket
	drainedAt Time

	// changed is set while the decoded usage is newer than Usage.
	changed bool
	// asked is what the request's earlier charges want, by their place.
	asked []Amount

	// The first bucket and the first place need no allocation of their own.
	firstBucket [1]bucket
	firstAsked  [1]Amount
}

// cellsFor returns each charge's cell. It calls load for the first charge of each key.
func cellsFor(charges []Charge, load func(first int) Usage) []*Cell {
	// Looking through a few keys is quicker than making a map of them.
	const few = 8
	var byKey map[string]*Cell
	if len(charges) > few {
		byKey = make(map[string]*Cell)
	}
	cells := make([]*Cell, len(charges))
	for i := range charges {
		key := charges[i].Key
		if byKey != nil {
			cells[i] = byKey[key]
		} else if first := slices.IndexFunc(charges[:i], func(c Charge) bool { return c.Key == key }); first >= 0 {
			cells[i] = cells[first]
		}
		if cells[i] == nil {
			cells[i] = &Cell{Usage: load(i)}
		}
		if byKey != nil {
			byKey[key] = cells[i]
		}
	}
	return cells
}

// open makes the cell ready for a charge. Buckets that were written under other
// terms drain at their old rates until now, and then take the charge's terms.
// That is a change even if the request is refused, so that the wait which the
// client is told stays true.
func (c *Cell) open(charge *Charge, now Time) {
	c.decode(&charge.Limit)
	if !charge.Limit.IsBucket() {
		return
	}
	var sole [1]bucketTerms
	wanted := charge.bucketTerms(&sole)
	if c.hasTerms(wanted, now) {
		return
	}
	c.drain(now)
	if !allUnused(c.buckets) {
		c.buckets, c.changed = pairUp(c.buckets, wanted), true
		return
	}
	c.buckets = c.buckets[:0]
	for _, terms := range wanted {
		c.buckets = append(c.buckets, bucket{bucketTerms: terms})
	}
}

func (c *Cell) decode(l *Limit) {
	if c.decoded {
		return
	}
	c.decoded, c.asked = true, c.firstAsked[:]
	if l.IsBucket() {
		c.buckets, c.drainedAt = decodeBuckets(c.firstBucket[:0], c.Usage)
	} else {
		c.count = decodeCount(c.Usage)
	}
}

// hasTerms reports whether the buckets begin with the wanted ones, and any others are still in use.
func (c *Cell) hasTerms(wanted []bucketTerms, now Time) bool {
	if len(c.buckets) < len(wanted) {
		return false
	}
	for place, terms := range wanted {
		if c.buckets[place].bucketTerms != terms {
			return false
		}
	}
	for _, leftOver := range c.buckets[len(wanted):] {
		if leftOver.after(now - c.drainedAt).unused() {
			return false
		}
	}
	return true
}

// drain brings the buckets' levels up to now.
func (c *Cell) drain(now Time) {
	if now == c.drainedAt {
		return
	}
	for i := range c.buckets {
		c.buckets[i] = c.buckets[i].after(now - c.drainedAt)
	}
	c.drainedAt = now
}

// seenBy returns the cell as a charge would find it, and changes nothing. That
// is the cell itself, unless another charge has given it other terms.
func (c *Cell) seenBy(charge *Charge, now Time) *Cell {
	var sole [1]bucketTerms
	if !charge.Limit.IsBucket() || c.hasTerms(charge.bucketTerms(&sole), now) {
		return c
	}
	other := &Cell{Usage: c.Usage}
	other.open(charge, now)
	return other
}

// The methods below need the cell to be open for the charge.

// level returns how much of the charge's limit is in use at now.
func (c *Cell) level(charge *Charge, now Time) Amount {
	l := &charge.Limit
	if l.IsBucket() {
		b := &c.buckets[charge.Place]
		return max(0, b.level-b.rate.drained(now-c.drainedAt))
	}
	return l.level(l.advance(c.count, now), now)
}

// add spends an amount or, if it is negative, gives it back.
func (c *Cell) add(charge *Charge, amount Amount, now Time) {
	c.changed = true
	if charge.Limit.IsBucket() {
		c.drain(now)
		b := &c.buckets[charge.Place]
		b.level = clamp(b.level + amount)
		return
	}
	c.count = charge.Limit.advance(c.count, now)
	c.count.used = clamp(c.count.used + amount)
	c.forgetEmptyCount()
}

// set replaces all that the charge's limit has used.
func (c *Cell) set(charge *Charge, amount Amount, now Time) {
	c.changed = true
	if charge.Limit.IsBucket() {
		c.drain(now)
		b := &c.buckets[charge.Place]
		*b = bucket{bucketTerms: b.bucketTerms, level: amount}
		return
	}
	c.count = count{used: amount, until: charge.Limit.advance(c.count, now).until}
	c.forgetEmptyCount()
}

// forgetEmptyCount drops the time of a count of nothing, as storing it would.
func (c *Cell) forgetEmptyCount() {
	if c.count.used == 0 && c.count.previous == 0 {
		c.count = count{}
	}
}

// fallsTo returns when the level, which at now is above target, reaches it.
func (c *Cell) fallsTo(target Amount, charge *Charge, now Time) Time {
	l := &charge.Limit
	if l.IsBucket() {
		b := &c.buckets[charge.Place]
		return c.drainedAt + b.rate.timeToDrain(b.level-target)
	}
	return l.fallsTo(target, l.advance(c.count, now))
}

// ask notes what a charge wants, and returns what the request's earlier charges want of the same limit.
func (c *Cell) ask(charge *Charge) (earlier Amount) {
	for len(c.asked) <= int(charge.Place) {
		c.asked = append(c.asked, 0)
	}
	earlier = c.asked[charge.Place]
	c.asked[charge.Place] = clamp(earlier + charge.Amount())
	return earlier
}

// encode brings Usage up to date.
func (c *Cell) encode(l *Limit) {
	if l.IsBucket() {
		c.Usage = encodeBuckets(c.buckets, c.drainedAt)
	} else {
		c.Usage = encodeCount(c.count)
	}
	c.changed = false
}

// expiry returns a time after which the usage equals a fresh one.
func (c *Cell) expiry(l *Limit) Time {
	if !l.IsBucket() {
		return c.count.until + micros(l.Linger())
	}
	var longest Time
	for i := range c.buckets {
		b := &c.buckets[i]
		longest = max(longest, b.rate.timeToDrain(b.level), b.excessRate.timeToDrain(b.excess))
	}
	return c.drainedAt + longest
}
