package ratelimit

import "time"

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
		if c := &charges[i]; c.Op == Spend && results[i].Charged {
			cells[i].open(c, s.Now)
			cells[i].add(c, s.weigh(c), s.Now)
		}
	}
	for i, cell := range cells {
		results[i].Changed = cell.changed
	}
	for i, cell := range cells {
		if cell.changed {
			cell.encode(&charges[i].Limit)
		}
	}
	forgetAsked(cells)
	for i := range charges {
		s.describe(&charges[i], cells[i], &results[i])
	}
	forgetAsked(cells)
}

func forgetAsked(cells []*Cell) {
	for _, cell := range cells {
		clear(cell.asked)
	}
}

// check sees whether a Spend fits, and carries out any other operation. Its
// RetryAfter only says yes or no; describe works out the wait.
func (s Step) check(c *Charge, cell *Cell) Result {
	cell.open(c, s.Now)
	if c.Op != Spend {
		s.adjust(c, cell)
		return Result{Charged: true}
	}
	l := &c.Limit
	level := cell.level(c, s.Now)
	result := Result{WasEmpty: level > l.Capacity()-l.one()}
	level += cell.ask(c)
	switch {
	case level > c.Ceiling(s.Patience):
		result.RetryAfter = Never
	case l.MaxDelay == 0 || c.Cost == 0:
	case l.Algorithm == LeakyBucket:
		result.Delay = l.rate().timeToDrain(level).since(0)
	default:
		result.Delay = l.rate().timeToDrain(level + c.Amount() - l.Capacity()).since(0)
	}
	return result
}

func (s Step) adjust(c *Charge, cell *Cell) {
	switch c.Op {
	case Set:
		cell.set(c, c.Amount(), s.Now)
	case Refund:
		cell.add(c, -s.weigh(c), s.Now)
	default:
		cell.add(c, -s.stillCounted(c), s.Now)
	}
}

// stillCounted returns how much of the cost that c undoes has not been given
// back already, by draining or by the end of its window.
func (s Step) stillCounted(c *Charge) Amount {
	l, spent := &c.Limit, c.Undoes
	if l.IsBucket() {
		left := spent.Level - l.rate().drained(s.Now-spent.At)
		return min(max(left, 0), s.weigh(c))
	}
	if start, _ := l.Window.Around(s.Now); spent.At < start {
		return 0
	}
	return s.weigh(c)
}

func (s Step) weigh(c *Charge) Amount {
	undoesShared := c.Op == Undo && !c.Undoes.Degraded
	if s.Weight <= 1 || undoesShared {
		return c.Amount()
	}
	return Amount(s.Weight) * min(c.Amount(), maxAmount/Amount(s.Weight))
}

// describe completes a result from the cell as the request left it.
func (s Step) describe(c *Charge, cell *Cell, result *Result) {
	l := &c.Limit
	result.Usage, result.At, result.Expiry = cell.Usage, s.Now, max(s.Now, cell.expiry(l))
	view := cell.seenBy(c, s.Now)
	level := view.level(c, s.Now)
	result.Level, result.Used = level, l.wholeCosts(level+l.one()-1)
	if room := min(l.Capacity()-l.one(), l.ceiling(l.one(), s.Patience)) - level; room >= 0 {
		result.Remaining = l.wholeCosts(room) + 1
	}
	if level > 0 || l.Algorithm == FixedWindow {
		result.ResetAfter = view.fallsTo(0, c, s.Now).since(s.Now)
	}
	if c.Op != Spend {
		return
	}
	target := c.Ceiling(s.Patience) - cell.ask(c)
	switch {
	case result.Fits() || target < 0:
	case level > target:
		result.RetryAfter = view.fallsTo(target, c, s.Now).since(s.Now)
	default:
		result.RetryAfter = time.Microsecond
	}
}
