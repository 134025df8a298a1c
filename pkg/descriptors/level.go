package descriptors

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/gaissmai/bart"
)

// Level is the sibling rules that compete for one entry.
type Level struct {
	// Rules are in the order written.
	Rules []*Rule
	// byEntry also holds the rules for a key alone, under an empty value.
	byEntry   map[Entry]*Rule
	ranges    map[string]*bart.Table[*Rule]
	wildcards []wildcard
	// towards has, for each route but the usual one, only the siblings that lead that way.
	towards [routes]*Level
}

// route says which siblings a walk down the rules may take.
type route uint8

const (
	// anyRule is the usual route.
	anyRule route = iota
	// towardsKeys takes only rules that lead to a check of an API key.
	towardsKeys
	// towardsTiers takes only rules that lead to a tier's limits, outside shadow mode.
	towardsTiers
	routes
)

// hop is a rule that an entry reached.
type hop struct {
	rule *Rule
	// rangeBits is the length of the range that matched, for a cidr rule.
	rangeBits int
}

func (h hop) checksKey() bool { return h.rule.TierFrom == FromAPIKeys }

// find picks the entry's rule: exact value, longest range, first wildcard, key alone.
// The entry has no scheme before an API key, and sent is its value as it came.
func (l *Level) find(e Entry, sent string) hop {
	e.Value = canonical(e)
	if e.Value != "" {
		if rule := l.byEntry[e]; rule != nil {
			return hop{rule: rule}
		}
	}
	if table := l.ranges[e.Key]; table != nil {
		if found := findRange(table, parseClient(sent)); found.rule != nil {
			return found
		}
	}
	for i := range l.wildcards {
		if w := &l.wildcards[i]; w.matches(e, sent) {
			return hop{rule: w.rule}
		}
	}
	return hop{rule: l.byEntry[Entry{Key: e.Key}]}
}

// findRange returns the longest range around a client. One around the IPv6
// address that wraps it counts if there is no other, or if it denies.
func findRange(table *bart.Table[*Rule], c client) (found hop) {
	for _, form := range [...]netip.Prefix{c.address, c.wrapper} {
		if !form.IsValid() {
			break
		}
		matched, rule, ok := table.LookupPrefixLPM(form)
		if ok && (found.rule == nil || rule.Action == Deny) {
			found = hop{rule: rule, rangeBits: matched.Bits()}
		}
	}
	return found
}

// markRoute finds the rules that lead to a goal, at all depths, and reports whether this level has any.
func (l *Level) markRoute(r route, isGoal func(*Rule) bool) bool {
	leads := map[*Rule]bool{}
	for _, rule := range l.Rules {
		if rule.markRoute(r, isGoal) || isGoal(rule) {
			leads[rule] = true
		}
	}
	if len(leads) == 0 {
		return false
	}
	only := &Level{byEntry: maps.Clone(l.byEntry), wildcards: slices.Clone(l.wildcards)}
	maps.DeleteFunc(only.byEntry, func(_ Entry, rule *Rule) bool { return !leads[rule] })
	only.wildcards = slices.DeleteFunc(only.wildcards, func(w wildcard) bool { return !leads[w.rule] })
	for _, table := range l.ranges {
		for prefix, rule := range table.All() {
			if leads[rule] {
				only.addRange(rule, prefix)
			}
		}
	}
	l.towards[r] = only
	return true
}

// add files a rule that has no cidr. It returns the sibling in its way, if any.
func (l *Level) add(rule *Rule) *Rule {
	entry := Entry{rule.Key, canonical(Entry{rule.Key, rule.Value})}
	if other := l.byEntry[entry]; other != nil {
		return other
	}
	if l.byEntry == nil {
		l.byEntry = map[Entry]*Rule{}
	}
	l.byEntry[entry] = rule
	if rule.hasWildcard() {
		w := wildcard{rule: rule, key: strings.Split(rule.Key, "*"), value: strings.Split(rule.Value, "*")}
		if rule.Value == "" {
			w.value = pattern{"", ""}
		}
		l.wildcards = append(l.wildcards, w)
	}
	return nil
}

// addRange files one of a rule's ranges. It returns the sibling in its way, if any.
func (l *Level) addRange(rule *Rule, prefix netip.Prefix) *Rule {
	if l.ranges == nil {
		l.ranges = map[string]*bart.Table[*Rule]{}
	}
	if l.ranges[rule.Key] == nil {
		l.ranges[rule.Key] = new(bart.Table[*Rule])
	}
	if other, taken := l.ranges[rule.Key].Get(prefix); taken && other != rule {
		return other
	}
	l.ranges[rule.Key].Insert(prefix, rule)
	return nil
}

func (r *Rule) hasWildcard() bool {
	return strings.Contains(r.Key, "*") || strings.Contains(r.Value, "*")
}

// wildcard matches key and value apart, so that it cannot capture another key.
type wildcard struct {
	rule       *Rule
	key, value pattern
	// needsBearer is set if the value must have come with that scheme.
	needsBearer bool
}

func (w *wildcard) matches(e Entry, sent string) bool {
	if w.needsBearer && !startsWithBearer(sent) {
		return false
	}
	return w.key.matches(e.Key) && w.value.matches(e.Value)
}

// pattern is the literal pieces between stars.
type pattern []string

func (p pattern) matches(text string) bool {
	if len(p) == 1 {
		return text == p[0]
	}
	text, ok := strings.CutPrefix(text, p[0])
	for i := 1; ok && i < len(p)-1; i++ {
		_, text, ok = strings.Cut(text, p[i])
	}
	return ok && strings.HasSuffix(text, p[len(p)-1])
}
