package step

import (
	"iter"
	"slices"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
)

// State is one key's usage, decoded so that a [Step] can work on it. Charges
// with the same key share a state. It must not be copied once it is in use.
type State struct {
	// Usage is the stored form, as the latest step left it.
	Usage model.Usage

	// decoded is set once Usage has been read: into the one of count, quotas, leases
	// and buckets that suits the limit. The buckets' levels are those at drainedAt.
	decoded   bool
	count     count
	quotas    *quotas
	leases    *leases
	buckets   []bucket
	drainedAt model.Time

	// changed is set while the decoded form is newer than Usage.
	changed bool
	// requested is the sum of the request's charges so far, for each place.
	requested []model.Amount

	// These back buckets and requested, so that a key with one limit allocates neither.
	firstBucket    [1]bucket
	firstRequested [1]model.Amount
}

// StatesFor returns each charge's state. For each distinct key it calls load,
// with the index of the first charge that has the key.
func StatesFor(charges []model.Charge, load func(first int) model.Usage) []*State {
	// Looking through a few keys is quicker than making a map of them.
	const few = 8
	var byKey map[string]*State
	if len(charges) > few {
		byKey = make(map[string]*State)
	}
	states := make([]*State, len(charges))
	for i := range charges {
		key := charges[i].Key
		if byKey != nil {
			states[i] = byKey[key]
		} else if first := slices.IndexFunc(charges[:i], func(c model.Charge) bool { return c.Key == key }); first >= 0 {
			states[i] = states[first]
		}
		if states[i] == nil {
			states[i] = &State{Usage: load(i)}
		}
		if byKey != nil {
			byKey[key] = states[i]
		}
	}
	return states
}

// Prepare makes the state ready for a charge. Buckets that were written under
// other shapes drain at their old rates until now, and then take the charge's shapes.
// That is a change even if the request is refused, so that the wait which the
// client is told stays true. The charge of a former group leaves their shapes alone.
func (s *State) Prepare(c *model.Charge, now model.Time) {
	s.decode(c)
	if !model.IsBucket(&c.Limit) {
		return
	}
	var buffer [1]model.BucketShape
	wanted := model.BucketsOf(c, &buffer)
	if s.hasShapes(wanted, now) {
		return
	}
	s.drain(now)
	if !allUnused(s.buckets) {
		matched := matchBuckets(s.buckets, wanted, model.IsFormer(c.Group))
		s.changed = s.changed || !slices.EqualFunc(matched, s.buckets, haveSameShape)
		s.buckets = matched
		return
	}
	s.buckets = s.buckets[:0]
	for _, shape := range wanted {
		s.buckets = append(s.buckets, bucket{BucketShape: shape})
	}
}

func (s *State) decode(c *model.Charge) {
	if s.decoded {
		return
	}
	s.decoded = true
	s.requested = s.firstRequested[:]
	switch l := &c.Limit; {
	case model.IsBucket(l):
		s.buckets, s.drainedAt = decodeBuckets(s.firstBucket[:0], s.Usage)
	case c.Quota != nil:
		s.quotas = decodeQuotas(s.Usage)
	case l.Algorithm == model.Concurrent:
		s.leases = &leases{}
		s.leases.decode(s.Usage)
	default:
		s.count = decodeCount(s.Usage)
	}
}

// Estimate makes the state of a concurrent limit that of a replica without the shared store.
// It adds the leases of changes, by the end of their slots. A lease that is given back then
// frees a place even if the state never had it, since another replica may have taken it.
// The usage of such a state must not be stored.
func (s *State) Estimate(c *model.Charge, changes iter.Seq2[model.Time, model.Amount], now model.Time) {
	s.decode(c)
	if s.leases.isEstimate {
		return // for an earlier charge with the same key
	}
	s.leases.isEstimate = true
	for end, amount := range changes {
		s.leases.add(end, amount, now)
	}
}

// hasShapes reports whether the buckets begin with the wanted ones, and any others are still in use.
func (s *State) hasShapes(wanted []model.BucketShape, now model.Time) bool {
	if len(s.buckets) < len(wanted) {
		return false
	}
	for place, shape := range wanted {
		if s.buckets[place].BucketShape != shape {
			return false
		}
	}
	for _, leftOver := range s.buckets[len(wanted):] {
		if leftOver.after(now - s.drainedAt).unused() {
			return false
		}
	}
	return true
}

// drain brings the buckets' levels up to now.
func (s *State) drain(now model.Time) {
	if now == s.drainedAt {
		return
	}
	for i := range s.buckets {
		s.buckets[i] = s.buckets[i].after(now - s.drainedAt)
	}
	s.drainedAt = now
}

// preparedFor returns a state that is ready for a charge, and leaves s as it is.
// That is s itself, unless another charge has given it other shapes.
func (s *State) preparedFor(c *model.Charge, now model.Time) *State {
	var buffer [1]model.BucketShape
	if !model.IsBucket(&c.Limit) || s.hasShapes(model.BucketsOf(c, &buffer), now) {
		return s
	}
	other := &State{Usage: s.Usage}
	other.Prepare(c, now)
	return other
}

// The methods below need the state to be prepared for the charge.

// Level returns how much of the charge's limit is in use at now.
func (s *State) Level(c *model.Charge, now model.Time) model.Amount {
	l := &c.Limit
	switch {
	case model.IsBucket(l):
		b := &s.buckets[c.Place]
		return max(0, b.level-drained(b.Rate, now-s.drainedAt))
	case s.leases != nil:
		return s.leases.open(now)
	case s.quotas != nil:
		return new(s.quotas.at(c, now)).level(c, &model.Floor{}, now)
	}
	return s.count.advance(c, now).level(c, now)
}

// Used is like Level, but for a quota it is the sum of the three parts.
func (s *State) Used(c *model.Charge, now model.Time) model.Amount {
	if s.quotas != nil {
		return clamp(model.Amount(new(s.quotas.at(c, now)).Net().Total()))
	}
	return s.Level(c, now)
}

// Add spends an amount or, if it is negative, gives it back.
func (s *State) Add(c *model.Charge, amount model.Amount, now model.Time) {
	s.changed = true
	switch {
	case model.IsBucket(&c.Limit):
		s.drain(now)
		b := &s.buckets[c.Place]
		b.level = clamp(b.level + amount)
	case s.leases != nil:
		s.leases.change(c, amount, now)
	case s.quotas != nil && amount < 0:
		s.quotas.refund(c, -amount, nil, now)
	case s.quotas != nil:
		s.quotas.spend(c, amount, now)
	default:
		s.count = s.count.advance(c, now)
		s.count.used = clamp(s.count.used + amount)
		s.forgetUnusedCount()
	}
}

// set replaces all that the charge's limit has used.
func (s *State) set(c *model.Charge, amount model.Amount, now model.Time) {
	s.changed = true
	switch {
	case model.IsBucket(&c.Limit):
		s.drain(now)
		b := &s.buckets[c.Place]
		*b = bucket{BucketShape: b.BucketShape, level: amount}
	case s.leases != nil:
		s.leases.slots = nil
		s.leases.change(c, amount, now)
	default:
		s.count = s.count.advance(c, now)
		s.count.used = amount
		if c.Limit.Algorithm == model.SlidingWindow {
			s.count.previous = 0
		}
		s.forgetUnusedCount()
	}
}

// forgetUnusedCount drops the time of a count of nothing, as storing it would.
func (s *State) forgetUnusedCount() {
	if s.count.unused() {
		s.count = count{}
	}
}

// fallsTo returns when the level reaches target. At now it must be above target.
func (s *State) fallsTo(target model.Amount, c *model.Charge, now model.Time) model.Time {
	l := &c.Limit
	switch {
	case model.IsBucket(l):
		b := &s.buckets[c.Place]
		return s.drainedAt + timeToDrain(b.Rate, b.level-target)
	case s.leases != nil:
		return s.leases.lastEnd() // at the latest
	}
	return s.count.advance(c, now).fallsTo(target, l)
}

// addRequested adds a charge to what its request wants of the limit, and returns the sum before it.
func (s *State) addRequested(c *model.Charge) (earlier model.Amount) {
	if s.quotas != nil {
		return s.quotas.addRequested(c)
	}
	for len(s.requested) <= int(c.Place) {
		s.requested = append(s.requested, 0)
	}
	earlier = s.requested[c.Place]
	s.requested[c.Place] = clamp(earlier + AmountOf(c))
	return earlier
}

// Encode brings Usage up to date.
func (s *State) Encode(l *model.Limit) {
	switch {
	case model.IsBucket(l):
		s.Usage = encodeBuckets(s.buckets, s.drainedAt)
	case s.leases != nil:
		s.Usage = encodeLeases(s.leases)
	case s.quotas != nil:
		s.Usage = encodeQuotas(s.quotas)
	default:
		s.Usage = encodeCount(s.count)
	}
	s.changed = false
}

// expiry returns a time after which the usage equals an unused one.
func (s *State) expiry(c *model.Charge) model.Time {
	switch {
	case s.leases != nil:
		return s.leases.lastEnd() + Micros(LeaseRetention)
	case s.quotas != nil:
		return s.quotas.expiry()
	case !model.IsBucket(&c.Limit):
		return s.count.until + Micros(Retention(c))
	}
	var longest model.Time
	for i := range s.buckets {
		b := &s.buckets[i]
		longest = max(longest, timeToDrain(b.Rate, b.level), timeToDrain(b.excessRate, b.excess))
	}
	return s.drainedAt + longest
}
