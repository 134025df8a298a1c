package accounts

import (
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// state is a replica's copy of all records. One goroutine at a time writes it,
// and that one reads it freely.
type state struct {
	// domains is replaced when one is added.
	domains atomic.Pointer[map[string]*domain]

	mu     sync.RWMutex
	events []*Event
	tally  tally
	// clock is the latest stamp seen.
	clock stamp
}

func newState() *state {
	s := &state{}
	s.domains.Store(&map[string]*domain{})
	return s
}

var emptyDomain = newDomain()

// domain returns a domain to read from, which may be empty.
func (s *state) domain(name string) *domain {
	if d := (*s.domains.Load())[name]; d != nil {
		return d
	}
	return emptyDomain
}

func (s *state) domainNames() []string { return slices.Sorted(maps.Keys(*s.domains.Load())) }

func (s *state) merge(b *batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = mergeEvents(s.events, b.Events, &s.tally)
	if b.size() == len(b.Events) && b.Forget == 0 {
		return
	}
	if s.domain(b.Domain) == emptyDomain {
		domains := maps.Clone(*s.domains.Load())
		domains[b.Domain] = newDomain()
		s.domains.Store(&domains)
	}
	merger{domain: s.domain(b.Domain), name: b.Domain, tally: &s.tally}.merge(b)
	s.clock = max(s.clock, b.latest())
}

// sumWith returns what the sum would be after merging batches, each of another domain.
func (s *state) sumWith(batches []*batch) uint64 {
	t, trail := s.tally, slices.Clone(s.events)
	for _, b := range batches {
		trail = mergeEvents(trail, b.Events, &t)
		merger{domain: s.domain(b.Domain), name: b.Domain, tally: &t, dryRun: true}.merge(b)
	}
	return t.sum
}

func (b *batch) latest() (latest stamp) {
	for i := range b.Tiers {
		latest = max(latest, b.Tiers[i].Stamp)
	}
	for i := range b.Accounts {
		latest = max(latest, b.Accounts[i].Stamp)
	}
	for i := range b.Keys {
		latest = max(latest, b.Keys[i].Stamp)
	}
	for i := range b.Ranges {
		latest = max(latest, b.Ranges[i].Stamp)
	}
	return latest
}

// snapshot yields all records. It holds no lock while its caller works, so a
// record that changes meanwhile may come in either version.
func (s *state) snapshot() iter.Seq[*batch] {
	return func(yield func(*batch) bool) {
		for _, name := range s.domainNames() {
			if !s.snapshotDomain(name, yield) {
				return
			}
		}
		var trail batch
		s.mu.RLock()
		for _, event := range s.events {
			trail.Events = append(trail.Events, *event)
		}
		s.mu.RUnlock()
		trail.parts()(yield)
	}
}

func (s *state) snapshotDomain(name string, yield func(*batch) bool) bool {
	d := s.domain(name)
	s.mu.RLock()
	policy := batch{Domain: name, Forget: d.forgotten, Ranges: slices.Collect(maps.Values(d.ranges))}
	for _, t := range *d.tiers.Load() {
		policy.Tiers = append(policy.Tiers, t.record)
	}
	accounts, keys := d.accounts.count, d.keys.count
	s.mu.RUnlock()
	for part := range policy.parts() {
		if !yield(part) {
			return false
		}
	}

	for from := uint32(1); from <= accounts+keys; from += batchSize {
		b := &batch{Domain: name}
		s.mu.RLock()
		for number := from; number < from+batchSize && number <= accounts+keys; number++ {
			if number > accounts {
				b.Keys = append(b.Keys, d.keyOf(d.keys.at(number-accounts)))
			} else if record := accountOf(d.accounts.at(number)); record.Stamp != 0 {
				b.Accounts = append(b.Accounts, record)
			}
		}
		s.mu.RUnlock()
		if !yield(b) {
			return false
		}
	}
	return true
}
