package simulation

import (
	"fmt"
	"slices"
	"time"
)

// bill is a row of the ledger: one owner's period.
type bill struct {
	owner
	start, end time.Time
	parts
	cost   int64
	closed bool
}

func (b bill) String() string {
	return fmt.Sprintf("[%s %s..%s %s closed:%t]", b.owner, b.start.Format(time.DateOnly), b.end.Format(time.DateOnly), b.parts, b.closed)
}

func billsOf(o owner, all []bill) []bill {
	return slices.DeleteFunc(slices.Clone(all), func(b bill) bool { return b.owner != o })
}

// ownerWindow names a window among those of all owners.
type ownerWindow struct {
	owner
	windowID
}

// reading is the counts that the ledger had when a replica read it.
type reading struct {
	step    int
	windows map[ownerWindow]parts
	spent   map[owner]int64
}

// has reports whether a call is surely in the reading.
func (r reading) has(c *call) bool { return c.booked > 0 && c.booked < r.step }

// pastReset is a reset that was tried. One that failed is never written or booked.
type pastReset struct {
	ownerWindow
	through         *replica
	written, booked int
}

// boundsJudge checks what must hold in every story, whatever has failed.
type boundsJudge struct {
	*story
	resets []*pastReset
	// caps has the highest cap that any call brought to a window.
	caps   map[ownerWindow]int64
	closed []bill
}

func newBoundsJudge(s *story) *boundsJudge {
	return &boundsJudge{story: s, caps: map[ownerWindow]int64{}}
}

func (j *boundsJudge) windowAt(o owner, s series, t time.Time) ownerWindow {
	return ownerWindow{o, j.calendars[o.account].window(s, t)}
}

// windowsOf returns the first and the last window of a series that a call may have counted in.
func (j *boundsJudge) windowsOf(c *call, s series) (first, last ownerWindow) {
	// A call that is delivered late gets there at the end of its scene at the latest.
	latest := c.ended.time
	if c.troubled || !c.hasEnded() {
		latest = c.began.time.Add(time.Minute)
	}
	return j.windowAt(c.owner, s, c.began.time.Add(-mostSkew)), j.windowAt(c.owner, s, latest.Add(mostSkew))
}

func (j *boundsJudge) wrote(r *replica) {
	step := j.nextMoment().step
	for _, c := range j.calls {
		if c.replica == r && c.hasEnded() && c.written == 0 {
			c.written = step
		}
	}
	for _, reset := range j.resets {
		if reset.through == r && reset.written == 0 {
			reset.written = step
		}
	}
}

func (j *boundsJudge) rolledUp() {
	step := j.nextMoment().step
	for _, c := range j.calls {
		if c.written > 0 && c.booked == 0 {
			c.booked = step
		}
	}
	for _, reset := range j.resets {
		if reset.written > 0 && reset.booked == 0 {
			reset.booked = step
		}
	}
}

func (j *boundsJudge) read(r *replica) {
	counts, err := readCounts(j.ctx, j.db)
	j.must(err)
	counts.step = j.nextMoment().step
	r.readings = append(r.readings, counts)
}

func (j *boundsJudge) reset(o owner, s series, through *replica, isConfirmed bool) {
	if !isConfirmed {
		through = nil
	}
	for _, at := range []time.Duration{-mostSkew, time.Minute} {
		j.resets = append(j.resets, &pastReset{ownerWindow: j.windowAt(o, s, j.now().Add(at)), through: through})
	}
}

func (j *boundsJudge) answered(c *call) {
	if c.kind != request || j.isNearMidnight(c.began.time, longestCall+mostSkew) {
		return
	}
	switch {
	case c.degraded && j.settings.onStoreFailure == "allow":
	case c.admitted:
		j.checkNothingIsHandedOutAgain(c)
	case !c.left && !c.troubled && !c.degraded && c.trips > 0:
		j.checkNothingCountsTwice(c)
	}
}

// standingIn returns the counts that a reading has of the windows in which a request came.
func (j *boundsJudge) standingIn(r reading, c *call) standing {
	s := standing{spent: r.spent[c.owner]}
	for each := range seriesCount {
		s.used[each] = r.windows[j.windowAt(c.owner, each, c.began.time)]
	}
	return s
}

// checkNothingIsHandedOutAgain is the bound on all excess. From any reading of the ledger on, a
// replica admits no more than that reading left, and what has been given back since.
func (j *boundsJudge) checkNothingIsHandedOutAgain(c *call) {
	for _, r := range c.replica.readings {
		if r.step > c.began.step {
			return
		}
		read := j.standingIn(r, c)
		own, wasReset := j.admittedSince(r, c), false
		for _, reset := range j.resets {
			isUnread := reset.booked == 0 || reset.booked > r.step
			if isUnread && reset.ownerWindow == j.windowAt(c.owner, reset.series, c.began.time) {
				read.used[reset.series].included, wasReset = 0, true
			}
		}
		if wasReset {
			own = 0
		}
		if back := j.givenBackSince(r, c.owner); own+c.needs() > max(0, read.room(c.terms))+back {
			j.failf("handed out again", "%s. The replica had read %s, and since then admitted %d, with %d given back", c, read, own, back)
		}
	}
}

// admittedSince returns what a request's replica had admitted since a reading, on that day and under the same
// terms. Of calls that were in flight together it takes one, since neither could tell the store of the other.
func (j *boundsJudge) admittedSince(r reading, c *call) (sum int64) {
	next := c
	for _, other := range slices.Backward(j.calls) {
		isAlike := other.replica == c.replica && other.owner == c.owner && other.terms == c.terms && other.kind == request
		isBetween := other.began.step > r.step && other.hasEnded() && other.ended.step < next.began.step
		if first, _ := j.windowsOf(other, days); isAlike && isBetween && other.admitted && first == j.windowAt(c.owner, days, c.began.time) {
			sum, next = sum+other.cost, other
		}
	}
	return sum
}

// givenBackSince returns the most that may have been given back to an owner, and is not in a reading.
func (j *boundsJudge) givenBackSince(r reading, o owner) (sum int64) {
	for _, c := range j.calls {
		isUndone := c.kind == request && c.charged && !c.admitted && (c.left || c.troubled)
		switch {
		case c.owner != o, r.has(c) && !c.troubled:
		case c.kind == negativeHits, isUndone:
			sum += c.cost
		default:
			sum += max(0, -c.worth())
		}
	}
	return sum
}

// checkNothingCountsTwice checks a refusal by the store. Beyond the replica's last reading, the
// store may count each call once that is not in it or went wrong, and any reserve that has not lapsed.
func (j *boundsJudge) checkNothingCountsTwice(c *call) {
	var latest reading
	for _, r := range c.replica.readings {
		if r.step < c.began.step {
			latest = r
		}
	}
	read, unread := j.standingIn(latest, c), int64(0)
	for _, other := range j.calls {
		if other.owner != c.owner || other == c {
			continue
		}
		if other.replica == c.replica && other.troubled && j.settledAt.Sub(other.began.time) < time.Minute {
			return // the replica may still presume that the others have used as much
		}
		if other.kind == request && other.scope == tokens && j.now().Sub(other.began.time) < longestLease+time.Minute {
			unread += reserve
		}
		if !latest.has(other) || other.troubled && other.charged {
			unread += max(other.cost, other.worth()) * other.stepsOf(c.terms)
		}
	}
	if c.needs() <= read.room(c.terms)-unread {
		j.failf("counted twice", "%s was refused. The ledger had %s, and lacked at most %d", c, read, unread)
	}
}

// stepsOf returns in how many steps of some terms' payer a call's cost may count. Under another tier,
// it may be included in the payer's window and also have spent credit in a window of another length.
func (c *call) stepsOf(t terms) int64 {
	if c.terms.tier == t.tier && (c.of == nil || c.of.terms.tier == t.tier) {
		return 1
	}
	return 2
}

// audit checks the bills when every live replica has written.
func (j *boundsJudge) audit(bills []bill) {
	j.noteCaps()
	counts := j.replicas[0].readings[len(j.replicas[0].readings)-1]
	for _, o := range allOwners() {
		var sum parts
		for _, b := range billsOf(o, bills) {
			j.checkBill(b)
			sum = sum.plus(b.parts)
		}
		j.checkCost(o, sum.total())
		j.checkCounts(o, counts)
		if max(0, sum.credit) != counts.spent[o] {
			j.failf("credit differs", "%s is billed %d from credit, and has spent %d", o, sum.credit, counts.spent[o])
		}
	}
	for _, b := range j.closed {
		if !slices.Contains(bills, b) {
			j.failf("closed bill changed", "it was %s", b)
		}
	}
	j.closed = slices.DeleteFunc(slices.Clone(bills), func(b bill) bool { return !b.closed })
}

// noteCaps gives each window the highest cap of its calls. A report may be split under its request's terms.
func (j *boundsJudge) noteCaps() {
	for _, c := range j.calls {
		contracts := []contract{c.terms.contract}
		if c.of != nil {
			contracts = append(contracts, c.of.terms.contract)
		}
		for _, brought := range contracts {
			first, last := j.windowsOf(c, brought.payer().series)
			j.caps[first] = max(j.caps[first], brought.overageCap())
			j.caps[last] = max(j.caps[last], brought.overageCap())
		}
	}
}

func (j *boundsJudge) checkBill(b bill) {
	var caps int64
	for w, highest := range j.caps {
		if w.owner == b.owner && !w.start.Before(b.start) && w.start.Before(b.end) {
			caps += highest
		}
	}
	start, end := j.calendars[b.account].period(b.start)
	switch {
	case b.start != start || b.end != end:
		j.failf("wrong period", "%s should run from %s to %s", b, start, end)
	case b.total() != b.cost:
		j.failf("parts do not add up", "%s has a cost of %d", b, b.cost)
	case b.overage > caps:
		j.failf("overage above cap", "%s has windows whose caps come to %d", b, caps)
	}
}

// checkCost compares all that an owner is billed with what it was served. The ledger may
// lack only what a killed replica had not written, and what negative hits have taken off.
func (j *boundsJudge) checkCost(o owner, billed int64) {
	var least, most int64
	for _, c := range j.calls {
		switch {
		case c.owner != o:
		case c.kind == negativeHits && c.written > 0:
			least -= c.cost
		case c.kind == negativeHits:
			least, most = least-c.cost, most+c.cost // a later refund may have found it gone
		case c.written > 0:
			least, most = least+c.worth(), most+c.worth()
		default:
			least, most = least+min(0, c.worth()), most+max(0, c.worth())
		}
	}
	if billed > most {
		j.failf("billed above served", "%s is billed %d, and was served at most %d", o, billed, most)
	}
	if billed < least {
		j.failf("billed below served", "%s is billed %d, and was served at least %d", o, billed, least)
	}
}

// checkCounts checks that the counts which replicas read have every request of their running windows.
func (j *boundsJudge) checkCounts(o owner, counts reading) {
	for each := range seriesCount {
		w, least := j.windowAt(o, each, j.now()), -j.givenBackSince(reading{}, o)
		for _, c := range j.calls {
			first, last := j.windowsOf(c, each)
			mayLackOutcome := c.troubled && c.replica.isKilled
			if c.kind == request && counts.has(c) && !mayLackOutcome && first == w && last == w && slices.Contains(seriesOf(c.terms), each) {
				least += c.worth()
			}
		}
		wasReset := slices.ContainsFunc(j.resets, func(r *pastReset) bool { return r.ownerWindow == w })
		if counts.windows[w].total() < least && !wasReset {
			j.failf("count too low", "the %s of %s has %s, and should have at least %d", each, o, counts.windows[w], least)
		}
	}
}
