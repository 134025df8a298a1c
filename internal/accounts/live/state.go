package live

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tollgate-rls/tollgate/pkg/clock"
)

// State is all records in memory. Only the feed writes it.
type State struct {
	clock clock.Clock
	log   *slog.Logger
	// domains has the records that belong to no domain under the name "".
	domains copiedMap[string, *Domain]
	// mu guards what is not atomic in the domains. Requests never take it.
	mu sync.RWMutex
	// prunedAt is when old records were last dropped, in [Seconds].
	prunedAt atomic.Int64
}

// RLock keeps the state from changing until [State.RUnlock].
func (s *State) RLock() { s.mu.RLock() }

// RUnlock undoes one call of [State.RLock].
func (s *State) RUnlock() { s.mu.RUnlock() }

// EmptyDomain stands for every domain that has no records.
var EmptyDomain = &Domain{}

// Domain returns a domain to read from, which may be [EmptyDomain]. For "" it has the records that belong to none.
func (s *State) Domain(name string) *Domain { return cmp.Or(s.domains.items()[name], EmptyDomain) }

// HasDomain reports whether a domain has any records.
func (s *State) HasDomain(name string) bool { return name != "" && s.domains.items()[name] != nil }

// DomainNames returns the domains that have records, sorted.
func (s *State) DomainNames() []string {
	names := slices.Sorted(maps.Keys(s.domains.items()))
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// apply puts records in the place of their older versions.
func (s *State) apply(records *Records) {
	if records.Count() == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Domain(records.Domain) == EmptyDomain {
		s.domains.put(records.Domain, &Domain{clock: s.clock, log: s.log.With("domain", records.Domain)})
	}
	for _, kind := range kinds {
		kind.applyTo(s.Domain(records.Domain), records)
	}
}

// prune drops the records that ended long ago. It looks at every one of their kinds,
// so it does that at most once a day.
func (s *State) prune(now Seconds) {
	if now < Seconds(s.prunedAt.Load())+day {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.prunedAt.Store(int64(now))
	for _, d := range s.domains.items() {
		for _, kind := range kinds {
			kind.prune(d, now)
		}
	}
}

// passed reports whether there is a time and it has come. Most requests have none,
// and so do not read the clock.
func (d *Domain) passed(at Seconds) bool { return at != 0 && at.Passed(SecondsOf(d.clock.Now())) }
