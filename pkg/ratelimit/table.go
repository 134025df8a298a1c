package ratelimit

import (
	"hash/maphash"
	"slices"
)

// table is a bounded map from key to usage. It is not safe for concurrent use.
//
// A general cache evicts by recency or frequency, which a flood of new keys
// turns against an exhausted client. This one drops what has used the least.
type table struct {
	rows    map[fingerprint]row
	maxRows int
	seeds   [2]maphash.Seed
}

// fingerprint stands in for a key, so that the map holds no pointers for the
// garbage collector to follow. At 128 secretly seeded bits, none collide.
type fingerprint [2]uint64

type row struct {
	usage   Usage
	written Time
	// expiry is the last millisecond in which the row counts.
	expiry int64
	// fullness is the share of its limit that the row took up when written.
	fullness float32
	// unshared marks usage that the shared store knows nothing of.
	unshared bool
}

func (r row) expired(now Time) bool { return int64(now/1000) > r.expiry }

// Rows sampled on each insert: few to clear out expired rows, and many to pick
// a victim, so that it is an exhausted client only if nearly all are.
const (
	sweepSample    = 2
	evictionSample = 32
)

func newTable(maxRows int) *table {
	return &table{
		rows:    map[fingerprint]row{},
		maxRows: max(1, maxRows),
		seeds:   [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
	}
}

func (t *table) fingerprint(key string) fingerprint {
	return fingerprint{maphash.String(t.seeds[0], key), maphash.String(t.seeds[1], key)}
}

func (t *table) get(id fingerprint, now Time) row {
	if r := t.rows[id]; !r.expired(now) {
		return r
	}
	return row{}
}

// put stores the usage that a charge against l left behind.
func (t *table) put(id fingerprint, l *Limit, result *Result, unshared bool) {
	before := len(t.rows)
	t.rows[id] = row{
		usage:    result.Usage,
		written:  result.At,
		expiry:   l.expiry(result.Usage, result.At),
		fullness: float32(result.Used) / float32(max(1, l.Size)),
		unshared: unshared,
	}
	if len(t.rows) > before {
		t.makeRoom(id, result.At)
	}
}

// makeRoom looks at a few rows, where Go's map iteration happens to start.
func (t *table) makeRoom(newcomer fingerprint, now Time) {
	sample := sweepSample
	if len(t.rows) > t.maxRows {
		sample = evictionSample
	}
	victim, least := newcomer, float32(0)
	for id, r := range t.rows {
		if r.expired(now) {
			delete(t.rows, id)
		} else if id != newcomer && (victim == newcomer || r.fullness < least) {
			victim, least = id, r.fullness
		}
		if sample--; sample == 0 {
			break
		}
	}
	if len(t.rows) > t.maxRows {
		delete(t.rows, victim)
	}
}

// spend runs one request against the table.
func (t *table) spend(step Step, charges []Charge) []Result {
	const few = 4
	ids := make([]fingerprint, 0, few)
	cells := make([]*Cell, 0, few)
	own := make([]Cell, len(charges))
	for i := range charges {
		id := t.fingerprint(charges[i].Key)
		cell := &own[i]
		if first := slices.Index(ids, id); first >= 0 {
			cell = cells[first]
		} else {
			cell.Usage = t.get(id, step.Now).usage
		}
		ids, cells = append(ids, id), append(cells, cell)
	}
	results := make([]Result, len(charges))
	step.Apply(charges, cells, results)
	for i := range charges {
		if results[i].Charged {
			t.put(ids[i], &charges[i].Limit, &results[i], true)
		}
	}
	return results
}
