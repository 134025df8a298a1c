package rig

import "encoding/json"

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
