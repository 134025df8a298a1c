package cli

import (
	"errors"
	"net/http"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/admin"
)

// ask calls an operation of the admin API. If the token is refused, the error says what to do.
func ask[Params, Body, Reply any](r *remote, operation admin.Operation[Params, Body, Reply], params Params, body Body) (Reply, error) {
	reply, err := operation.Call(r.cmd.Context(), r.client, params, body)
	if problem, ok := errors.AsType[*admin.Problem](err); ok && problem.Status == http.StatusUnauthorized {
		return reply, r.tokenRefused()
	}
	return reply, err
}

// inDomain is a pointer to parameters that embed [admin.DomainPath].
type inDomain[Params any] interface {
	*Params
	SetDomain(name string)
}

// askDomain is ask for an operation within a domain, which it fills in. Without
// --domain it first asks the replica for its only domain.
func askDomain[Params, Body, Reply any, P inDomain[Params]](
	r *remote, operation admin.Operation[Params, Body, Reply], params Params, body Body,
) (none Reply, err error) {
	if r.domain == "" {
		domains, err := ask(r, admin.ListDomains, admin.None{}, admin.None{})
		if err != nil {
			return none, err
		}
		var names []string
		for _, domain := range domains.Items {
			names = append(names, domain.Name)
		}
		r.domain, err = onlyDomain(names)
		if err != nil {
			return none, err
		}
	}
	P(&params).SetDomain(r.domain)
	return ask(r, operation, params, body)
}

// onlyDomain returns the domain for a command that names none. There must be exactly one.
func onlyDomain(names []string) (string, error) {
	if len(names) != 1 {
		return "", errors.New("name a --domain: one of " + strings.Join(names, ", "))
	}
	return names[0], nil
}

// askAll follows a list's pages up to most items, or to its end if most is 0.
func askAll[T any](most int, askPage func(admin.PageQuery) (accounts.Page[T], error)) (accounts.Page[T], error) {
	all := accounts.Page[T]{Items: []T{}} // an empty list prints as [] and not null
	for {
		size := accounts.MaxPageSize
		if most > 0 {
			size = min(size, most-len(all.Items))
		}
		page, err := askPage(admin.PageQuery{After: all.Next, Limit: size})
		if err != nil {
			return all, err
		}
		all.Items = append(all.Items, page.Items...)
		all.Total, all.Next = page.Total, page.Next
		if page.Next == "" || len(all.Items) == most {
			return all, nil
		}
	}
}
