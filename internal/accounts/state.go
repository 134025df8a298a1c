package accounts

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tollgate-rls/tollgate/pkg/clock"
)

// state is a replica's copy of all records. Only its feed writes it.
type state struct {
	clock clock.Clock
	log   *slog.Logger
	// domains is replaced when one is added.
	domains atomic.Pointer[map[string]*domain]
	// tokens has the staff tokens. It is replaced on each change.
	tokens atomic.Pointer[map[Digest]TokenRecord]
	// mu guards what is not atomic in the domains. Requests never take it.
	mu sync.RWMutex
	// rangesForgottenAt is when ended ranges were last dropped.
	rangesForgottenAt Seconds
}

func newState(clock clock.Clock, log *slog.Logger) *state {
	s := &state{clock: clock, log: log}
	s.domains.Store(&map[string]*domain{})
	s.tokens.Store(&map[Digest]TokenRecord{})
	return s
}

// emptyDomain stands for every domain that has no records.
var emptyDomain = newDomain(nil, nil)

// domain returns a domain to read from, which may be emptyDomain.
func (s *state) domain(name string) *domain {
	if d := (*s.domains.Load())[name]; d != nil {
		return d
	}
	return emptyDomain
}

func (s *state) domainNames() []string { return slices.Sorted(maps.Keys(*s.domains.Load())) }

// apply puts records in the place of their older versions.
func (s *state) apply(records *Records) {
	s.applyTokens(records.Tokens)
	if records.Count() == len(records.Tokens) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.domain(records.Domain) == emptyDomain {
		domains := maps.Clone(*s.domains.Load())
		domains[records.Domain] = newDomain(s.clock, s.log.With("domain", records.Domain))
		s.domains.Store(&domains)
	}
	s.domain(records.Domain).apply(records)
}

// forgetEndedRanges drops the ranges that ended long ago. It looks at every
// range, so it does that at most once a day. now is the database's time.
func (s *state) forgetEndedRanges(now Seconds) {
	if now < s.rangesForgottenAt+day {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rangesForgottenAt = now
	for _, d := range *s.domains.Load() {
		for cidr, record := range d.ranges {
			if record.forgottenAt(now) {
				d.applyRange(RangeRecord{CIDR: cidr})
				delete(d.ranges, cidr)
			}
		}
	}
}
