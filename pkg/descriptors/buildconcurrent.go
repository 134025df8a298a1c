package descriptors

import (
	"slices"
	"strings"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors/spec"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

const (
	// DefaultLease is how long a request holds its place in a concurrent limit if no report comes.
	DefaultLease = 5 * time.Minute
	// LongestLease bounds lease.
	LongestLease = 24 * time.Hour
)

// buildConcurrent builds a limit on concurrent requests.
func (b *limitBuilder) buildConcurrent(s *spec.Limit, l *Limit) {
	l.Limit = ratelimit.Limit{Algorithm: ratelimit.Concurrent, Lease: DefaultLease}
	if s.Concurrent != nil {
		l.Size = *s.Concurrent
		b.checkCount(l.Size, s.Origin.Key("concurrent"), 0, ratelimit.MaxConcurrent)
	}
	if s.Has("lease") {
		l.Lease = b.lease(s.Lease, s.Origin.Key("lease"))
	}

	otherKeys := slices.Concat(spec.BucketKeys, spec.WindowKeys, []string{"algorithm"})
	other := slices.IndexFunc(otherKeys, s.Has)
	switch {
	case s.Origin.Incomplete:
	case !s.Has("concurrent"):
		b.Failf(s.Origin.Key("lease").At, "lease needs concurrent: how many requests a client may have open at once")
	case other >= 0:
		b.Failf(s.Origin.Key(otherKeys[other]).At, "a limit with concurrent cannot have %s too; make it a list of two limits", otherKeys[other])
	case s.Overdraft != nil:
		b.Failf(s.Origin.Key("overdraft").At, "a limit with concurrent counts requests and not costs, so it cannot have an overdraft")
	}
}

func (b *limitBuilder) lease(text string, key spec.Key) time.Duration {
	lease, err := time.ParseDuration(strings.ReplaceAll(asWord(text), " ", ""))
	if err != nil || lease < ratelimit.MinLease || lease > LongestLease {
		b.Failf(key.ValueAt, "lease must be a time such as 30s or 10m, from %v to %s, not %q", ratelimit.MinLease, ShortDuration(LongestLease), text)
	}
	return lease
}

// ShortDuration writes a duration as a rule file would: "10m" in place of "10m0s".
func ShortDuration(d time.Duration) string {
	text := d.String()
	if d%time.Minute == 0 {
		text = strings.TrimSuffix(text, "0s")
	}
	if d%time.Hour == 0 {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
