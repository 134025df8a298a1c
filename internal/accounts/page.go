package accounts

import (
	"cmp"
	"slices"
	"strings"
)

// The sizes of a page.
const (
	DefaultPageSize = 100
	MaxPageSize     = 1000
)

// Query asks for a page of a list.
type Query struct {
	// Search keeps the items that contain it, in any letter case.
	Search string
	// After is the Next of the page before.
	After string
	// Limit is the size of the page; 0 is [DefaultPageSize].
	Limit int
}

// Page is part of a list.
type Page[T any] struct {
	Items []T    `json:"items"`
	Total int    `json:"total" doc:"Matches on all pages."`
	Next  string `json:"next,omitempty" doc:"Set if there is another page. Pass it as after to get that."`
}

// pager picks a page from ids that come in any order, without sorting them all.
type pager struct {
	Query
	ids   []string
	total int
}

// normalized returns the query with its search in lower case and its page size set.
func (q Query) normalized() Query {
	q.Search = strings.ToLower(CleanName(q.Search))
	q.Limit = cmp.Or(q.Limit, DefaultPageSize)
	return q
}

func newPager(q Query) *pager { return &pager{Query: q.normalized()} }

// finds reports whether a text matches the search.
func (p *pager) finds(text string) bool {
	return p.Search == "" || strings.Contains(strings.ToLower(text), p.Search)
}

// offer counts an id, and keeps it if it may be on the page. The pager keeps one
// more than a page, to know whether another follows.
func (p *pager) offer(id string) {
	p.total++
	pastThePage := len(p.ids) > p.Limit && id > p.ids[p.Limit]
	if id <= p.After || pastThePage {
		return
	}
	at, _ := slices.BinarySearch(p.ids, id)
	p.ids = slices.Insert(p.ids, at, id)
	p.ids = p.ids[:min(len(p.ids), p.Limit+1)]
}

// pageOf returns the page of the ids that were offered, with item called for each.
func pageOf[T any](p *pager, item func(id string) T) Page[T] {
	page := Page[T]{Items: []T{}, Total: p.total}
	for _, id := range p.ids[:min(len(p.ids), p.Limit)] {
		page.Items = append(page.Items, item(id))
	}
	if len(p.ids) > p.Limit {
		page.Next = p.ids[p.Limit-1]
	}
	return page
}
