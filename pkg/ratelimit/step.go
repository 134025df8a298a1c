package ratelimit

import "time"

// Cell holds one key's usage while a [Step] works on it. Charges with the same
// key share a cell.
type Cell struct {
	Usage Usage
	// asked is what the request's earlier charges want from this cell.
	asked Amount
}

// Step is the pure arithmetic of one request, which every store runs.
type Step struct {
	Now Time
	// Patience is how long the answer can be held.
	Patience time.Duration
	// Weight, if above 1, records each cost that many times: a replica that is
	// on its own assumes that the others are as busy as itself.
	Weight int
}

// Apply decides charges against their cells, changes the cells, and fills results.
func (s Step) Apply(charges []Charge, cells []*Cell, results []Result) {
	for i := range charges {
		results[i] = s.check(&charges[i], cells[i])
	}
	Decide(charges, results)
	for i := range charges {
		c, cell := &charges[i], cells[i]
		if c.Op == Spend && results[i].Charged {
			cell.Usage = c.Limit.add(c.Limit.advance(cell.Usage, s.Now), s.weigh(c))
		}
		cell.asked = 0
	}
	for i := range charges {
		s.describe(&charges[i], cells[i], &results[i])
	}
	for _, cell := range cells {
		cell.asked = 0
	}
}

// check sees whether a Spend fits, and carries out any other operation. Its
// RetryAfter only says yes or no; describe works out the wait.
func (s Step) check(c *Charge, cell *Cell) Result {
	l := &c.Limit
	usage := l.advance(cell.Usage, s.Now)
	if c.Op != Spend {
		cell.Usage = s.adjust(c, usage)
		return Result{Charged: true}
	}
	level := l.level(usage, s.Now)
	result := Result{WasEmpty: level > l.Capacity()-One}
	level += cell.asked
	cell.asked = min(cell.asked+c.Amount(), maxAmount)
	switch {
	case level > c.Ceiling(s.Patience):
		result.RetryAfter = Never
	case l.MaxDelay == 0 || c.Cost == 0:
	case l.Algorithm == LeakyBucket:
		result.Delay = l.timeToDrain(level).since(0)
	default:
		result.Delay = l.timeToDrain(max(0, level+c.Amount()-l.Capacity())).since(0)
	}
	return result
}

func (s Step) adjust(c *Charge, usage Usage) Usage {
	l := &c.Limit
	switch {
	case c.Op == Refund:
		return l.add(usage, -s.weigh(c))
	case c.Op == Set:
		return l.withLevel(Usage{At: usage.At}, c.Amount())
	case l.IsBucket():
		// What has drained since was given back already.
		left := c.Receipt.Used + c.Receipt.Extra - l.drained(s.Now-c.Receipt.At)
		return l.add(usage, -min(max(left, 0), c.Amount()))
	case usage.At == c.Receipt.At:
		return l.add(usage, -c.Amount())
	}
	return usage
}

func (s Step) weigh(c *Charge) Amount {
	return amountOf(uint64(c.Amount()/One) * uint64(max(1, s.Weight)))
}

// Decide sets Charged on the result of each Spend, from which of the request's
// charges fit and which found their limit empty.
func Decide(charges []Charge, results []Result) {
	wait := func(i int) time.Duration { return results[i].RetryAfter }
	admitted := longest(charges, wait) == 0
	blocked := 0 < longest(charges, func(i int) time.Duration {
		if results[i].WasEmpty {
			return Never
		}
		return 0
	})
	for i := range charges {
		if c := &charges[i]; c.Op == Spend {
			overdraws := c.Overdraft == AlwaysOverdraw || c.Overdraft == OverdrawUnlessBlocked && !blocked
			results[i].Charged = c.Cost > 0 && (overdraws || admitted && poolWait(charges, i, wait) == 0)
		}
	}
}

// describe completes a result from the cell as the request left it.
func (s Step) describe(c *Charge, cell *Cell, result *Result) {
	l := &c.Limit
	result.Usage, result.At = cell.Usage, s.Now
	level := l.level(l.advance(cell.Usage, s.Now), s.Now)
	result.Used = uint64((level + One - 1) / One)
	if room := min(l.Capacity()-One, l.ceiling(One, s.Patience)) - level; room >= 0 {
		result.Remaining = uint32(room/One) + 1
	}
	if level > 0 || l.Algorithm == FixedWindow {
		result.ResetAfter = l.fallsTo(0, cell.Usage, s.Now).since(s.Now)
	}
	if c.Op != Spend {
		return
	}
	if target := c.Ceiling(s.Patience) - cell.asked; !result.Fits() && target >= 0 {
		result.RetryAfter = time.Microsecond
		if level > target {
			result.RetryAfter = l.fallsTo(target, cell.Usage, s.Now).since(s.Now)
		}
	}
	cell.asked = min(cell.asked+c.Amount(), maxAmount)
}
