package ratelimit

import "hash/maphash"

// table is a bounded map from key to usage. It is not safe for concurrent use.
//
// A general cache evicts by recency or frequency, which a flood of new keys
// turns against an exhausted client. This one drops what has used the least,
// and never a protected row for one that is not.
type table struct {
	protected, others rows
	maxRows           int
	// maxProtected leaves a tenth of the table to the others, or nothing would limit them.
	maxProtected int
	seeds        [2]maphash.Seed
	dropped      Drops
	// unordered is set where results may arrive out of order, so that a late one is passed over.
	unordered bool
}

// Drops counts the usages that a full store in memory has forgotten before their time.
type Drops struct {
	// Protected is those of [Charge.Protected] charges, and Others is the rest.
	Protected, Others uint64
}

type rows map[fingerprint]row

// fingerprint stands in for a key, so that the table keeps no key's text. At
// 128 secretly seeded bits, none collide.
type fingerprint [2]uint64

type row struct {
	usage   Usage
	written Time
	// expiry is when the usage equals a fresh one.
	expiry Time
	// fullness is the largest share of a limit that the row took up when written.
	fullness float32
}

// Rows sampled on each insert: few to clear out expired rows, and many to pick
// a victim, so that it is an exhausted client only if nearly all are.
const (
	sweepSample    = 2
	evictionSample = 32
)

func newTable(maxRows int) *table {
	maxRows = max(2, maxRows)
	return &table{
		protected: rows{}, others: rows{},
		maxRows: maxRows, maxProtected: maxRows - max(1, maxRows/10),
		seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
	}
}

func (t *table) len() int { return len(t.protected) + len(t.others) }

func (t *table) fingerprint(key string) fingerprint {
	return fingerprint{maphash.String(t.seeds[0], key), maphash.String(t.seeds[1], key)}
}

// rowsOf returns where a charge's row belongs, and where it may still be from before a change of rules.
func (t *table) rowsOf(c *Charge) (home, away rows) {
	if c.Protected {
		return t.protected, t.others
	}
	return t.others, t.protected
}

func (t *table) get(c *Charge, now Time) row {
	id := t.fingerprint(c.Key)
	home, away := t.rowsOf(c)
	r, found := home[id]
	if !found {
		r = away[id]
	}
	if now > r.expiry {
		return row{}
	}
	return r
}

// put stores the usage that a charge left behind.
func (t *table) put(c *Charge, result *Result) {
	id := t.fingerprint(c.Key)
	home, away := t.rowsOf(c)
	old, found := home[id]
	if t.unordered && overtaken(result.At, old.written) {
		return
	}
	if result.Usage == "" {
		delete(home, id)
		delete(away, id)
		return
	}
	next := row{
		usage: result.Usage, written: result.At, expiry: result.Expiry,
		fullness: float32(result.Used) / float32(max(1, c.Limit.Size)),
	}
	if old.usage == next.usage { // another limit of the same request
		next.fullness = max(next.fullness, old.fullness)
	}
	home[id] = next
	if !found {
		delete(away, id)
		t.makeRoom(id, result.At)
	}
}

// makeRoom keeps the table within its bounds after a new row.
func (t *table) makeRoom(newcomer fingerprint, now Time) {
	t.protected.sample(sweepSample, newcomer, now)
	t.others.sample(sweepSample, newcomer, now)
	if t.protected.shrinkTo(t.maxProtected, newcomer, now) {
		t.dropped.Protected++
	}
	if t.others.shrinkTo(t.maxRows-len(t.protected), newcomer, now) {
		t.dropped.Others++
	}
}

// shrinkTo removes a row if there is one too many, and reports whether that row was still in use.
func (r rows) shrinkTo(most int, newcomer fingerprint, now Time) (dropped bool) {
	if len(r) <= most {
		return false
	}
	victim := r.sample(evictionSample, newcomer, now)
	if len(r) <= most {
		return false
	}
	delete(r, victim)
	return true
}

// sample looks at some rows, where Go's map iteration happens to start. It
// deletes the expired ones, and returns the least used of the rest.
func (r rows) sample(size int, newcomer fingerprint, now Time) (leastUsed fingerprint) {
	leastUsed = newcomer
	var least float32
	for id, candidate := range r {
		switch {
		case now > candidate.expiry:
			delete(r, id)
		case id == newcomer:
		case leastUsed == newcomer || candidate.fullness < least:
			leastUsed, least = id, candidate.fullness
		}
		size--
		if size == 0 {
			break
		}
	}
	return leastUsed
}

// spend runs one request against the table.
func (t *table) spend(step Step, charges []Charge) []Result {
	cells := cellsFor(charges, func(i int) Usage { return t.get(&charges[i], step.Now).usage })
	results := make([]Result, len(charges))
	step.Apply(charges, cells, results)
	for i := range charges {
		if results[i].Changed {
			t.put(&charges[i], &results[i])
		}
	}
	return results
}
