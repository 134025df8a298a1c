package admin

import (
	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/explain"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Descriptor is one descriptor, as in Envoy's request.
type Descriptor struct {
	Entries []Entry `json:"entries"`
}

// Entry is one key and value of a descriptor.
type Entry struct {
	Key   string `json:"key"`
	Value string `json:"value" required:"false"`
}

// checkedEntries returns the entries as the rules take them, and refuses a descriptor that has none.
func (d Descriptor) checkedEntries() ([]descriptors.Entry, error) {
	if len(d.Entries) == 0 {
		return nil, invalid("entries", "a descriptor needs at least one")
	}
	entries := make([]descriptors.Entry, len(d.Entries))
	for i, entry := range d.Entries {
		entries[i] = descriptors.Entry(entry)
	}
	return entries, nil
}

// Question asks what a request's descriptors would reach.
type Question struct {
	Descriptors []Descriptor `json:"descriptors"`
}

// The operations on the rules in force.
var (
	ListRules = declare(Spec{
		ID: "listRules", Route: "GET /domains/{domain}/rules", Role: Reader,
		Summary:     "List the rules in the order written, parents first",
		Description: "The search matches a rule's key, label, position and limit names, and keeps the rules above and below it.",
	}, func(r request, p DomainQuery, _ None) (accounts.Page[explain.Rule], error) {
		return r.registry.Outline(p.Domain, p.query())
	})

	Explain = declare(Spec{
		ID: "explain", Route: "POST /domains/{domain}/explain", Role: Reader,
		Summary: "Show what a request's descriptors reach, live data included",
	}, func(r request, p DomainPath, question Question) (page accounts.Page[explain.Explanation], err error) {
		if len(question.Descriptors) == 0 {
			return page, invalid("descriptors", "give at least one")
		}
		asked := &descriptors.Request{Domain: p.Domain}
		for _, descriptor := range question.Descriptors {
			entries, err := descriptor.checkedEntries()
			if err != nil {
				return page, err
			}
			asked.Descriptors = append(asked.Descriptors, descriptors.Descriptor{Entries: entries})
		}
		page.Items, page.Total = r.registry.Explain(asked), len(asked.Descriptors)
		return page, nil
	})
)
