package descriptors

import "strings"

// bearer is the scheme that may stand before an API key, in its usual spelling.
const (
	bearerName = "Bearer"
	bearer     = bearerName + " "
)

// cutBearer splits a value into its scheme, in any letter case, and the key.
// The scheme is "" if there is none.
func cutBearer(value string) (scheme, key string) {
	// The spaces after the scheme are bounded. Otherwise a client could pad a good
	// key until it is longer than other filters pass on.
	const mostSpaces = 8
	if len(value) < len(bearer) || !strings.EqualFold(value[:len(bearer)], bearer) {
		return "", value
	}
	key = strings.TrimLeft(value[len(bearer):], " ")
	scheme = value[:len(value)-len(key)]
	if len(scheme) >= len(bearer)+mostSpaces {
		return "", value
	}
	return scheme, key
}

// withoutBearer returns an entry as rules match it: if it holds an API key, with no scheme.
func (d *Domain) withoutBearer(e Entry) Entry {
	if scheme, key := cutBearer(e.Value); scheme != "" && d.keyEntries[e.Key] {
		e.Value = key
	}
	return e
}

// withRuleScheme returns an API key with the scheme as its rule spells it, so that
// no other spelling has a usage of its own.
func withRuleScheme(value string, rule *Rule) string {
	scheme, key := cutBearer(value)
	switch {
	case rule.Value != "" && !strings.HasPrefix(rule.Value, "*"):
		scheme, _ = cutBearer(rule.Value)
	case scheme != "":
		scheme = bearer
	}
	return scheme + key
}

// startsWithBearer reports whether a value begins with the scheme's name, whatever follows it.
func startsWithBearer(value string) bool {
	return len(value) >= len(bearerName) && strings.EqualFold(value[:len(bearerName)], bearerName)
}

// dropBearers indexes the rules for API keys by their values with no scheme, at all
// depths, because entries are matched with no scheme too.
func (d *Domain) dropBearers(l *Level) {
	var withScheme []*Rule
	for _, rule := range l.Rules {
		written := Entry{rule.Key, rule.Value}
		bare := d.withoutBearer(written)
		hasSchemeAndKey := bare != written && bare.Value != ""
		if hasSchemeAndKey && !rule.HasWildcard() {
			// Left as written, the rule would match a value that has the scheme twice.
			delete(l.byEntry, written)
			withScheme = append(withScheme, rule)
		}
		d.dropBearers(&rule.Level)
	}
	for _, rule := range withScheme {
		// Of two rules for one key, that with no scheme wins, or else the first.
		bare := d.withoutBearer(Entry{rule.Key, rule.Value})
		if l.byEntry[bare] == nil {
			l.byEntry[bare] = rule
		}
	}
	for i := range l.wildcards {
		if w := &l.wildcards[i]; d.keyEntries[w.rule.Key] {
			w.dropBearer()
		}
	}
}

// dropBearer takes the scheme off the wildcard's value. If nothing else stands before
// the first *, the scheme is still required, or "Bearer *" would match "Basic …" too.
func (w *wildcard) dropBearer() {
	if strings.EqualFold(strings.TrimRight(w.value[0], " "), bearerName) {
		w.value[0], w.needsBearer = "", true
		return
	}
	_, w.value[0] = cutBearer(w.value[0])
}
