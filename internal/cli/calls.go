package cli

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/admin"
)

// ask makes a call to the admin API, and decodes its answer.
func ask[T any](r *remote, call admin.Call) (T, error) {
	answer, err := admin.Ask[T](r.cmd.Context(), r.client, call)
	return answer, withTokenAdvice(err)
}

// withTokenAdvice replaces the error of a refused token with one that says what to do.
func withTokenAdvice(err error) error {
	if problem, ok := errors.AsType[*admin.Problem](err); ok && problem.Status == http.StatusUnauthorized {
		return errors.New("the admin token was refused; set TOLLGATE_ADMIN_TOKEN to the one that this Tollgate has")
	}
	return err
}

// askDomain makes a call whose path is below the domain's. Without --domain it
// first asks the replica for its only domain.
func askDomain[T any](r *remote, call admin.Call) (none T, err error) {
	if r.domain == "" {
		domains, err := ask[accounts.Page[accounts.Domain]](r, admin.Call{Method: http.MethodGet, Path: "/domains"})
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
	call.Path = pathOf("domains", r.domain) + call.Path
	return ask[T](r, call)
}

// onlyDomain is the domain of a command that names none.
func onlyDomain(names []string) (string, error) {
	if len(names) != 1 {
		return "", errors.New("name a --domain: one of " + strings.Join(names, ", "))
	}
	return names[0], nil
}

// pathOf joins names into a URL path, with each escaped.
func pathOf(segments ...string) (path string) {
	for _, segment := range segments {
		// Dots are escaped so that no name can step up the path, and a space stands for no name.
		path += "/" + strings.ReplaceAll(url.PathEscape(cmp.Or(segment, " ")), ".", "%2E")
	}
	return path
}

// askAll follows a list's pages up to most items, or to its end if most is 0.
func askAll[T any](most int, query url.Values, askPage func(url.Values) (accounts.Page[T], error)) (accounts.Page[T], error) {
	all := accounts.Page[T]{Items: []T{}} // an empty list prints as [] and not null
	for {
		size := accounts.MaxPageSize
		if most > 0 {
			size = min(size, most-len(all.Items))
		}
		query.Set("limit", strconv.Itoa(size))
		page, err := askPage(query)
		if err != nil {
			return all, err
		}
		all.Items = append(all.Items, page.Items...)
		all.Total, all.Next = page.Total, page.Next
		if page.Next == "" || len(all.Items) == most {
			return all, nil
		}
		query.Set("after", page.Next)
	}
}
