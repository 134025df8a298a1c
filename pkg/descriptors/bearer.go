package descriptors

import "strings"

// bearer is the scheme that may stand before an API key, in its usual spelling.
const bearer = "Bearer "

// cutBearer splits a value into its scheme, in any letter case, and the key.
// The scheme is "" if there is none.
func cutBearer(value string) (scheme, key string) {
	// Any amount of padding would let a good key outgrow what other filters pass on.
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

// respelt returns an API key with the scheme as its rule spells it, so that no
// other spelling has a usage of its own.
func respelt(value string, rule *Rule) string {
	scheme, key := cutBearer(value)
	switch {
	case rule.Value != "" && !strings.HasPrefix(rule.Value, "*"):
		scheme, _ = cutBearer(rule.Value)
	case scheme != "":
		scheme = bearer
	}
	return scheme + key
}

// dropBearers files the rules for API keys under their values with no scheme, at all depths.
func (d *Domain) dropBearers(l *Level) {
	for _, rule := range l.Rules {
		written := Entry{rule.Key, rule.Value}
		// Of two rules for one key, that with no scheme wins, or else the first.
		if bare := d.withoutBearer(written); bare.Value != "" && bare != written && l.byEntry[bare] == nil {
			l.byEntry[bare] = rule
		}
		d.dropBearers(&rule.Level)
	}
	for i := range l.wildcards {
		w := &l.wildcards[i]
		w.value[0] = d.withoutBearer(Entry{w.rule.Key, w.value[0]}).Value
	}
}
