package admin

import "github.com/tollgate-rls/tollgate/internal/accounts"

// DomainPath names a domain. The parameters of every operation within a domain embed it.
type DomainPath struct {
	Domain string `path:"domain"`
}

// SetDomain lets a client fill in the domain of any such operation.
func (p *DomainPath) SetDomain(name string) { p.Domain = name }

// PageQuery asks for a page of a list. It is an [accounts.Query] with tags.
type PageQuery struct {
	Search string `query:"search" doc:"Text to find in any letter case."`
	After  string `query:"after" doc:"The next of the page before."`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

func (q PageQuery) query() accounts.Query { return accounts.Query(q) }

// DomainQuery asks for a page of one of a domain's lists.
type DomainQuery struct {
	DomainPath
	PageQuery
}

// Precondition makes a change depend on what the caller last read.
type Precondition struct {
	IfMatch accounts.IfMatch `header:"If-Match" doc:"The etag that was read, several with commas between, or * for any. If none is current, nothing is changed and the status is 412."`
}
