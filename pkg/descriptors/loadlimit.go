package descriptors

import (
	"math"
	"slices"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

const (
	// maxLimits bounds a rule's or a tier's list, and one limit's replaces.
	maxLimits   = ratelimit.MaxGroupSize
	longestHold = time.Hour
)

var (
	algorithmNames = []string{"token_bucket", "leaky_bucket", "fixed_window", "sliding_window"}
	bucketKeys     = []string{"capacity", "refill_rate", "leak_rate", "max_delay"}
	windowKeys     = []string{"requests_per_unit", "unit", "unit_multiplier"}
)

// limitReader reads limits, and keeps their names for checking replaces.
type limitReader struct {
	*reader
	names    map[string]bool
	replaces []reference
}

// reference is a name that can be checked only once everything is read.
type reference struct {
	name string
	at   Position
}

// limits reads one limit or a list of them.
func (r *limitReader) limits(n *yaml.Node, in *place) []*Limit {
	items := oneOrMany(n)
	if len(items) == 0 || len(items) > maxLimits {
		r.fail(n, "a list of limits must have from 1 to %d items", maxLimits)
		return nil
	}
	limits := make([]*Limit, 0, len(items))
	before := r.errors
	for _, item := range items {
		l := r.limit(item, in)
		if l.Name != "" && slices.ContainsFunc(limits, func(other *Limit) bool { return other.Name == l.Name }) {
			r.fail(item, "another limit in this list is named %q", l.Name)
		}
		limits = append(limits, l)
	}
	if r.errors > before {
		return limits
	}
	for i, l := range limits {
		if !l.Unlimited {
			nameAsInFormat1(l, limits[:i])
		}
	}
	return grouped(limits)
}

func (r *limitReader) limit(n *yaml.Node, in *place) *Limit {
	before := r.errors
	fs := r.fields(n, in)
	// A misspelt key is the cause of whatever then seems to be missing.
	complete := r.errors == before

	l := &Limit{}
	for _, f := range fs {
		switch f.name {
		case "name":
			l.Name = r.name(f)
			r.names[l.Name] = true
		case "scope":
			l.Scope = fold(r.name(f))
		case "unlimited":
			l.Unlimited = r.flag(f)
		case "capacity":
			l.Size = r.count(f, 0, ratelimit.MaxBucketSize)
		case "requests_per_unit":
			l.Size = r.count(f, 0, ratelimit.MaxWindowSize)
		case "refill_rate", "leak_rate":
			l.PerSecond = r.rate(f)
		case "max_delay":
			l.MaxDelay = r.duration(f, longestHold)
		}
	}
	if f, ok := fs.get("replaces"); ok {
		r.readReplaces(f, l)
	}
	switch {
	case l.Unlimited:
		r.checkUnlimited(fs, l)
	case fs.has("max_delay") && fs.has("unit") && !fs.has("capacity"):
		r.fail(n, "only a bucket can wait; remove max_delay, or use capacity and refill_rate")
	case slices.ContainsFunc(bucketKeys, fs.has):
		r.bucket(n, fs, l, complete)
	default:
		r.window(n, fs, l, complete)
	}

	// Imported rules cannot ask for an overdraft, yet late costs depend on one.
	if l.Algorithm == ratelimit.FixedWindow && in == &inLimit {
		l.Overdraft = ratelimit.OverdrawUnlessBlocked
	}
	if f, ok := fs.get("overdraft"); ok {
		l.overdraftGiven = true
		if l.Overdraft = ratelimit.NoOverdraft; r.flag(f) {
			l.Overdraft = ratelimit.AlwaysOverdraw
		}
	}
	return l
}

func (r *limitReader) readReplaces(f field, l *Limit) {
	items := oneOrMany(f.value)
	if len(items) > maxLimits {
		r.fail(f.value, "replaces may name at most %d limits", maxLimits)
		return
	}
	l.Replaces = []string{} // in an account's own limit, none differs from not given
	for _, item := range items {
		target := field{name: "replaces", value: item}
		if item.Kind == yaml.MappingNode {
			target, _ = r.fields(item, &inReplaces).get("name")
		}
		var name string
		if target.value != nil {
			name = r.name(target)
		}
		switch name {
		case "":
			r.fail(item, "an item of replaces needs the name of a limit")
		case l.Name:
			r.fail(item, "a limit cannot replace itself")
		default:
			l.Replaces = append(l.Replaces, name)
			r.replaces = append(r.replaces, reference{name, r.at(item)})
		}
	}
}

func (r *limitReader) checkUnlimited(fs fields, l *Limit) {
	for _, f := range fs {
		switch {
		case slices.Contains(bucketKeys, f.name), f.name == "unit" && slices.Contains(unitNames, r.word(f)):
			r.fail(f.key, "an unlimited limit cannot have a %s; remove one or the other", f.name)
		case f.name == "requests_per_unit" && l.Size > 0, f.name == "unit_multiplier", f.name == "algorithm":
			r.warn(f.key, "%s does nothing in an unlimited limit", f.name)
		}
	}
}

func (r *limitReader) bucket(n *yaml.Node, fs fields, l *Limit, complete bool) {
	if fs.has("leak_rate") {
		l.Algorithm = ratelimit.LeakyBucket
	}
	for _, f := range fs {
		if slices.Contains(windowKeys, f.name) {
			r.fail(f.key, "%s is for a window, but this limit has a bucket's keys too; make it a list of two limits", f.name)
			return
		}
	}
	switch {
	case fs.has("refill_rate") && fs.has("leak_rate"):
		r.fail(n, "a bucket has a refill_rate or a leak_rate, not both")
	case !complete:
	case !fs.has("capacity"):
		r.fail(n, "a bucket needs a capacity: the most that a client can use at once")
	case !fs.has("refill_rate") && !fs.has("leak_rate"):
		r.fail(n, "a bucket needs a refill_rate or a leak_rate")
	default:
		r.algorithm(fs, l, l.Algorithm)
	}
}

func (r *limitReader) window(n *yaml.Node, fs fields, l *Limit, complete bool) {
	l.Algorithm, l.Window.Count = ratelimit.FixedWindow, 1
	r.algorithm(fs, l, ratelimit.FixedWindow, ratelimit.SlidingWindow)
	if unit, ok := fs.get("unit"); ok {
		l.Window.Unit = ratelimit.Unit(r.choice(unit, unitNames...) + 1)
	}
	if multiplier, ok := fs.get("unit_multiplier"); ok {
		l.Window.Count = uint32(r.count(multiplier, 1, math.MaxUint32))
		if l.Window.Unit != 0 && !l.Window.Valid() {
			r.fail(multiplier.value, "a window can be at most %d years long", ratelimit.MaxWindowYears)
		}
	}
	switch {
	case !complete:
	case !fs.has("unit") && fs.has("requests_per_unit"):
		r.fail(n, "requests_per_unit needs a unit, such as minute")
	case !fs.has("unit"):
		r.fail(n, "a limit needs capacity and refill_rate, or requests_per_unit and unit, or unlimited: true")
	case !fs.has("requests_per_unit"):
		r.warn(n, "with no requests_per_unit this limit refuses everything; write requests_per_unit: 0 if you mean that")
	}
}

// algorithm reads the algorithm, which must be one that the other keys allow.
func (r *limitReader) algorithm(fs fields, l *Limit, possible ...ratelimit.Algorithm) {
	f, ok := fs.get("algorithm")
	if !ok {
		return
	}
	i := r.choice(f, algorithmNames...)
	if i < 0 {
		return
	}
	if named := ratelimit.Algorithm(i); slices.Contains(possible, named) {
		l.Algorithm = named
		return
	}
	needs := [...]string{"capacity and refill_rate", "capacity and leak_rate", "requests_per_unit and unit"}
	r.fail(f.value, "%s needs %s", algorithmNames[i], needs[min(i, 2)])
}
