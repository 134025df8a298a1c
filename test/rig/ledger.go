package rig

import (
	"encoding/json"
	"net/http"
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

// VerifyLedger fails the test if the ledger does not add up, as tollgate ledger verify would. It waits
// for a database that is still coming back. Usage that the ledger missed is no failure.
func (g *Tollgate) VerifyLedger() {
	g.t.Helper()
	for after := ""; ; {
		var response Response
		EventuallyEvery(g.t, 200*time.Millisecond, "the ledger can be verified", func() bool {
			response = g.Admin("GET", "/ledger/verify?after="+after, "")
			return response.Status != http.StatusServiceUnavailable
		})
		var found struct {
			Off  int
			Next string
		}
		if err := json.Unmarshal([]byte(response.Body), &found); err != nil || response.Status != http.StatusOK || found.Off > 0 {
			g.t.Fatalf("the ledger does not add up: %d %s", response.Status, response.Body)
		}
		if after = found.Next; after == "" {
			return
		}
	}
}
