package accounts

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Optional is a field of a change. Left out, it keeps what there is; null clears it.
type Optional[T any] struct {
	Given bool
	Value T
}

// Set returns a field that is given.
func Set[T any](value T) Optional[T] { return Optional[T]{true, value} }

// IsZero leaves a field that is not given out of JSON.
func (o Optional[T]) IsZero() bool { return !o.Given }

// MarshalJSON implements [json.Marshaler].
func (o Optional[T]) MarshalJSON() ([]byte, error) { return json.Marshal(o.Value) }

// UnmarshalJSON implements [json.Unmarshaler].
func (o *Optional[T]) UnmarshalJSON(text []byte) error {
	o.Given = true
	return json.Unmarshal(text, &o.Value)
}

// cleanName spells a name as the rule loader does.
func cleanName(name string) string { return norm.NFC.String(strings.TrimSpace(name)) }

func checkName(field, name string) error {
	switch {
	case name == "" || name == "." || name == ".." || name == "/":
		return refuse(Invalid, field, `it cannot be empty, ".", ".." or "/"`)
	case !utf8.ValidString(name):
		return refuse(Invalid, field, "it is not UTF-8")
	case !descriptors.ValidName(name):
		return refuse(Invalid, field, fmt.Sprintf("it must be one line of at most %d bytes, with no control characters", descriptors.MaxNameBytes))
	}
	return nil
}

const maxLimitsBytes = 16 << 10

// parseLimits returns nil for null or an empty list.
func parseLimits(raw json.RawMessage) ([]*descriptors.Limit, error) {
	var text bytes.Buffer
	if len(raw) > 0 {
		if err := json.Compact(&text, raw); err != nil {
			return nil, refuse(Invalid, "limits", "it is not JSON")
		}
	}
	if slices.Contains([]string{"", "null", "[]"}, text.String()) {
		return nil, nil
	}
	if text.Len() > maxLimitsBytes {
		return nil, refuse(Invalid, "limits", fmt.Sprintf("it is larger than %d KiB", maxLimitsBytes>>10))
	}
	limits, err := descriptors.ParseLimits(text.Bytes())
	if err != nil {
		return nil, refuse(Invalid, "limits", err.Error())
	}
	return limits, nil
}

// limitsText is the stored form of limits.
func limitsText(limits []*descriptors.Limit) string {
	if len(limits) == 0 {
		return ""
	}
	return string(asJSON(descriptors.Specs(limits)))
}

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
	Items []T `json:"items"`
	// Total counts the matches on all pages.
	Total int `json:"total"`
	// Next is set if there is another page.
	Next string `json:"next,omitempty"`
}

// pager picks a page from ids that come in any order, without sorting them all.
type pager struct {
	Query
	ids   []string
	total int
}

func newPager(q Query) *pager {
	if q.Search = strings.ToLower(cleanName(q.Search)); q.Limit == 0 {
		q.Limit = DefaultPageSize
	}
	return &pager{Query: q}
}

func (p *pager) finds(text string) bool {
	return p.Search == "" || strings.Contains(strings.ToLower(text), p.Search)
}

// offer keeps one more than a page, to know whether another follows.
func (p *pager) offer(id string) {
	if p.total++; id <= p.After || len(p.ids) > p.Limit && id > p.ids[p.Limit] {
		return
	}
	at, _ := slices.BinarySearch(p.ids, id)
	p.ids = slices.Insert(p.ids, at, id)
	p.ids = p.ids[:min(len(p.ids), p.Limit+1)]
}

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
