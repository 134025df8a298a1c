package descriptors

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Outcome is what the rules make of a descriptor.
type Outcome string

// Outcomes that leave the request to the store.
const (
	// Limited descriptors have charges.
	Limited       Outcome = "limited"
	UnknownDomain Outcome = "unknown_domain"
	// Unmatched descriptors reach no rule, or stop short of every limit.
	Unmatched Outcome = "unmatched"
	// NoLimit descriptors reach a rule that has no limit and nothing below it.
	NoLimit   Outcome = "no_limit"
	Unlimited Outcome = "unlimited"
	// Replaced descriptors lost all their limits to another's replaces.
	Replaced Outcome = "replaced"
	// Exempt descriptors have their limits lifted by an allow rule.
	Exempt Outcome = "exempt"
)

// Outcomes that refuse the request before any limit is asked.
const (
	Denied      Outcome = "denied"
	UnknownKey  Outcome = "unknown_key"
	UnknownTier Outcome = "unknown_tier"
	Suspended   Outcome = "suspended"
	// Unavailable is for any key, until the live data is loaded.
	Unavailable Outcome = "unavailable"
	// TooLarge is for a request past [MaxDescriptors] or [MaxEntries].
	TooLarge Outcome = "too_large"
)

// Refuses reports whether the outcome refuses the request by itself.
func (o Outcome) Refuses() bool {
	return o == Denied || o == UnknownKey || o == UnknownTier || o == Suspended || o == Unavailable || o == TooLarge
}

// Match is what one descriptor reached.
type Match struct {
	Outcome Outcome
	// Rule is the rule that decided, or nil. For an override, it is the rule
	// whose limits gave way.
	Rule *Rule
	// Account and Tier are set where they are known.
	Account, Tier string
	// Detail holds the values that the rules ask to see in metrics.
	Detail string
	// Overridden is set if the descriptor brought its own limit.
	Overridden bool
	// Descriptor is the place in the request of the descriptor that was matched.
	Descriptor int
	// From and To bound the descriptor's charges in the plan.
	From, To int

	limits []*Limit
	owner  owner
	digest Digest
	// defaulted is set for a client that is on a tier only by default_tier.
	defaulted bool
	// withdrawn is set for a key that is revoked or expired.
	withdrawn  bool
	billingDay uint8
	// formerPeriodEnd is 0 unless the billing day has been moved.
	formerPeriodEnd ratelimit.Time
	// openKey is set if any API key has a usage of its own under the rule, and
	// openValue if any value of another entry has.
	openKey, openValue bool
	// route is how Rule was reached.
	route route
	// allows is what the descriptor lifts from the request.
	allows allowance
}

// Label is what replies, logs and metrics call the match's rule.
func (m *Match) Label() string {
	switch {
	case m.Overridden:
		return "override"
	case m.Rule != nil:
		return m.Rule.Label
	}
	return ""
}

// Shadow reports whether the descriptor's limits are only counted.
func (m *Match) Shadow() bool { return m.Rule != nil && m.Rule.Shadow && !m.Overridden }

func (m *Match) quota() bool { return m.Rule != nil && m.Rule.Quota && !m.Overridden && !m.Shadow() }

// onTier reports whether the match's limits are a customer's plan.
func (m *Match) onTier() bool { return m.Outcome == Limited && m.Rule != nil && m.Rule.TierFrom != "" }

// walk follows entries down the tree, never going back, and appends the rules
// that it passes to path.
func (d *Domain) walk(path []hop, entries []Entry, r route) []hop {
	level := &d.Level
	for _, entry := range entries {
		if r != anyRule {
			level = level.towards[r]
		}
		if level == nil {
			break
		}
		next := level.find(d.withoutBearer(entry), entry.Value)
		if next.rule == nil {
			break
		}
		path, level = append(path, next), &next.rule.Level
	}
	return path
}

func endsInShadow(path []hop) bool { return len(path) > 0 && path[len(path)-1].rule.Shadow }

// match fills in what a descriptor reaches. Neither a shadow rule nor an allowed
// address takes it off a tier that it would otherwise reach: then m is the
// tier's match, and the shadow rule's is returned.
func (v *view) match(descriptor *Descriptor, m *Match) (shadow *Match) {
	entries := descriptor.Entries
	path := v.walk(make([]hop, 0, 8), entries, anyRule)
	v.follow(descriptor, path, m)
	if m.Outcome.Refuses() {
		return nil
	}

	if endsInShadow(path) || m.allows == allowsAddress {
		toTier := v.walk(make([]hop, 0, 8), entries, towardsTiers)
		if len(toTier) == len(entries) && toTier[len(toTier)-1].rule.TierFrom != "" {
			if m.Outcome == Limited && m.Shadow() {
				shadow = new(*m)
			}
			*m, path = Match{route: towardsTiers, allows: m.allows}, toTier
			v.follow(descriptor, path, m)
		}
	}
	if !m.Outcome.Refuses() && !slices.ContainsFunc(path, hop.checksKey) {
		v.checkPassedKey(entries, path, m)
	}
	if m.Outcome.Refuses() {
		return nil
	}
	return shadow
}

// follow fills in what the rules on a descriptor's path make of it.
func (v *view) follow(descriptor *Descriptor, path []hop, m *Match) {
	entries := descriptor.Entries

	// Who may enter is decided by every rule on the way, wherever the walk ends.
	var fromTier []*Limit
	for i, at := range path {
		switch m.Rule = at.rule; {
		case at.rule.Action == Deny:
			m.Outcome = Denied
		case at.rule.Action == Allow:
			m.Outcome, m.allows = Exempt, at.rule.allowance()
		case at.rule.TierFrom == FromAPIKeys:
			m.digest = DigestOf(entries[i].Value)
			fromTier = v.admitKey(m)
		case at.rule.TierFrom == FromDescriptor:
			var id string
			if tier := v.Tier(tierEntry(entries[:i+1])); tier != nil {
				id = tier.id
			}
			fromTier = v.settle(m, id, nil, UnknownTier)
		}
		if m.Outcome != "" {
			return
		}
	}

	if len(path) < len(entries) {
		m.Rule = nil
	}
	switch {
	case descriptor.Override.Window.Valid():
		m.Overridden, m.limits = true, descriptor.Override.limits(m.Rule)
	case m.Rule == nil:
		m.Outcome = Unmatched
		return
	case m.Rule.TierFrom != "":
		m.limits = fromTier
	case len(m.Rule.Limits) > 0:
		m.limits = m.Rule.Limits
	case len(m.Rule.Rules) > 0:
		m.Outcome = Unmatched
		return
	default:
		m.Outcome = NoLimit
		return
	}
	m.Outcome, m.owner, m.Detail = Limited, v.ownerOf(entries, path, m), v.detail(entries, path, m)
	for i, entry := range entries {
		switch {
		case i < len(path) && path[i].bounded():
		case v.keyEntries[entry.Key]:
			m.openKey = true
		default:
			m.openValue = true
		}
	}
}

// bounded reports whether the hop's rule has one usage, whatever values clients send.
func (h hop) bounded() bool {
	return h.rule.Shared || h.rule.Value != "" && !h.rule.hasWildcard()
}

// protected reports whether the usage is of a client whom the operator knows,
// and not of one of the many that anyone can invent.
// A customer can invent them too, with a value such as a path below its key.
func (m *Match) protected() bool {
	if m.onTier() {
		return m.Account != "" || !m.defaulted
	}
	return !m.openValue && (!m.openKey || m.Account != "")
}

// aim points a charge at the client's usage of l.
func (m *Match) aim(charge *ratelimit.Charge, l *Limit) {
	charge.Key, charge.Limit = m.owner.key(l, charge.Shadow), l.Limit
	charge.Group, charge.Place, charge.Protected = l.group, l.place, m.protected()
	if l.Window.Unit == ratelimit.Month {
		charge.Limit.Window.StartDay, charge.Limit.Window.FormerEnd = m.billingDay, m.formerPeriodEnd
	}
}

func tierEntry(entries []Entry) string {
	for _, entry := range slices.Backward(entries) {
		if entry.Key == tierKey {
			return entry.Value
		}
	}
	return ""
}

// limits returns the override in the scope of the rule, if any, that it overrides.
func (o Override) limits(rule *Rule) []*Limit {
	l := &Limit{
		Limit:     ratelimit.Limit{Algorithm: ratelimit.FixedWindow, Size: uint64(o.Size), Window: o.Window},
		Overdraft: ratelimit.OverdrawUnlessBlocked,
		Scope:     cmp.Or(rule, &unmatched).Scope,
	}
	l.usageName = withScope(windowKind(l), l)
	return []*Limit{l}
}

// maxDetailValue keeps a client from making a metric's label long.
const maxDetailValue = 100

// detail lists the entries that detailed_metric and value_to_metric ask for.
func (d *Domain) detail(entries []Entry, path []hop, m *Match) string {
	if m.Overridden {
		return ""
	}
	var shown []string
	for i, at := range path {
		entry := entries[i]
		if !m.Rule.DetailedMetric && !at.rule.ValueToMetric || at.rule.TierFrom != "" || d.secret[entry.Key] {
			continue
		}
		if at.rule.Shared {
			entry = Entry{at.rule.Key, at.rule.Value}
		}
		value := entry.Value[:min(len(entry.Value), maxDetailValue)]
		shown = append(shown, at.rule.Key+"="+strings.ToValidUTF8(value, "\uFFFD"))
	}
	return strings.Join(shown, ",")
}
