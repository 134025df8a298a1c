package rig

import (
	"encoding/json"
	"time"
)

// LedgerRow is a row of the ledger, as the admin API gives it.
type LedgerRow struct {
	Account, Scope          string
	Requests, Refused, Cost int64
	Included, Overage       int64
	FromCredit              int64 `json:"from_credit"`
	Closed                  bool
}

// Ledger reads the ledger of the domain "api", with a query such as "period=previous".
func (g *Tollgate) Ledger(query string) (through time.Time, rows []LedgerRow) {
	g.t.Helper()
	var report struct {
		Through time.Time
		Rows    []LedgerRow
	}
	Must(g.t, json.Unmarshal([]byte(g.MustAdmin("GET", "/domains/api/ledger?"+query, "")), &report))
	return report.Through, report.Rows
}

// WaitUntilBooked waits until the ledger has all that the live replicas have decided so far.
func (g *Tollgate) WaitUntilBooked() {
	g.t.Helper()
	now := time.Now()
	EventuallyEvery(g.t, 200*time.Millisecond, "the ledger has caught up", func() bool {
		response := g.Admin("GET", "/domains/api/ledger?account=nobody", "")
		var report struct{ Through time.Time }
		return json.Unmarshal([]byte(response.Body), &report) == nil && report.Through.After(now)
	})
}

// MustAdmin is [Tollgate.Admin] for a call that must succeed. It returns the body.
func (g *Tollgate) MustAdmin(method, path, body string) string {
	g.t.Helper()
	response := g.Admin(method, path, body)
	if response.Status/100 != 2 {
		g.t.Fatalf("%s %s: %d %s", method, path, response.Status, response.Body)
	}
	return response.Body
}
