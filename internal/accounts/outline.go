package accounts

import (
	"slices"
	"strconv"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Outline lists a domain's rules. A search keeps the rules above and below those that it finds.
func (r *Registry) Outline(domain string, q Query) (Page[descriptors.OutlinedRule], error) {
	rules := r.options.Rules()
	d := rules.Domain(domain)
	if d == nil {
		return Page[descriptors.OutlinedRule]{}, unknown(NotFound, "domain", domain, rules.DomainNames())
	}
	p := newPager(q)
	found := branches(d.Outline(), func(rule descriptors.OutlinedRule) bool {
		return p.finds(rule.Label) || p.finds(rule.Key) || p.finds(rule.Value) || p.finds(rule.Position) ||
			slices.ContainsFunc(rule.Limits, func(l descriptors.ExplainedLimit) bool { return p.finds(l.Name) })
	})
	from, err := strconv.Atoi(p.After)
	if p.After != "" && err != nil || from < 0 {
		return Page[descriptors.OutlinedRule]{}, refuse(Invalid, "after", "it must be the next of the page before")
	}
	from = min(from, len(found))
	to := min(from+p.Limit, len(found))
	page := Page[descriptors.OutlinedRule]{Items: found[from:to], Total: len(found)}
	if to < len(found) {
		page.Next = strconv.Itoa(to)
	}
	return page, nil
}

// branches returns the wanted rules, each with those above and below it.
func branches(outline []descriptors.OutlinedRule, wanted func(descriptors.OutlinedRule) bool) []descriptors.OutlinedRule {
	kept := []descriptors.OutlinedRule{}
	var unlisted []descriptors.OutlinedRule // the rules above this one that are not in kept yet
	for i := 0; i < len(outline); i++ {
		rule := outline[i]
		unlisted = slices.DeleteFunc(unlisted, func(above descriptors.OutlinedRule) bool { return above.Depth >= rule.Depth })
		if unlisted = append(unlisted, rule); !wanted(rule) {
			continue
		}
		kept, unlisted = append(kept, unlisted...), nil
		for ; i+1 < len(outline) && outline[i+1].Depth > rule.Depth; i++ {
			kept = append(kept, outline[i+1])
		}
	}
	return kept
}
