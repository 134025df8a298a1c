package rig

import (
	"encoding/json"
	"net/http"
)

// Used returns how much an account of the domain "api" has used of the limit with that name.
func (g *Tollgate) Used(account, limit string) uint64 {
	g.t.Helper()
	return Used(g.t, g.AdminAddr, g.AdminToken, account, limit)
}

// Used is [Tollgate.Used] for the admin API at addr.
func Used(t T, addr, token, account, limit string) uint64 {
	t.Helper()
	var usage struct {
		Limits []struct {
			Name string
			Used uint64
		}
	}
	url := "http://" + addr + "/api/v1/domains/api/accounts/" + account + "/usage"
	response := Fetch(t, "GET", url, "", "Authorization", "Bearer "+token)
	Must(t, json.Unmarshal([]byte(response.Body), &usage))
	for _, level := range usage.Limits {
		if level.Name == limit {
			return level.Used
		}
	}
	t.Fatalf("%s has no limit %q: %+v", account, limit, response)
	return 0
}

// FirstUnwanted returns the number of the first of the [NumberedAccounts] in a range whose usage
// of a limit is not as wanted, or else the end of the range. An account that cannot be read is not.
func (g *Tollgate) FirstUnwanted(limit string, from, to int, isWanted func(number int, used uint64) bool) int {
	g.t.Helper()
	const perCall = 100
	for ; from < to; from += perCall {
		var names []string
		for n := from; n < min(from+perCall, to); n++ {
			names = append(names, NumberedAccount(n))
		}
		used := g.usedByAccount(limit, names)
		for i, name := range names {
			if amount, isRead := used[name]; !isRead || !isWanted(from+i, amount) {
				return from + i
			}
		}
	}
	return to
}

// usedByAccount returns nil if the replica cannot reach its store.
func (g *Tollgate) usedByAccount(limit string, accounts []string) map[string]uint64 {
	g.t.Helper()
	body, err := json.Marshal(map[string][]string{"accounts": accounts})
	Must(g.t, err)
	response := g.Admin("POST", "/domains/api/usage/accounts", string(body))
	if response.Status == http.StatusServiceUnavailable {
		return nil
	}
	var page struct {
		Items []struct {
			Account string
			Limits  []struct {
				Name string
				Used uint64
			}
		}
	}
	if json.Unmarshal([]byte(response.Body), &page) != nil || len(page.Items) != len(accounts) {
		g.t.Fatalf("cannot read the usage of %d accounts: %+v", len(accounts), response)
	}
	used := map[string]uint64{}
	for _, item := range page.Items {
		for _, level := range item.Limits {
			if level.Name == limit {
				used[item.Account] = level.Used
			}
		}
	}
	return used
}
