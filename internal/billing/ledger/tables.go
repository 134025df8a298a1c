package ledger

import (
	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// This file has the tables that usage is booked to. The migrations explain their columns.
// A backup lists a row's values in the order of the fields here, so that order is a stored format.

var (
	hoursTable   = spanTable("tollgate_ledger_hours")
	daysTable    = spanTable("tollgate_ledger_days")
	periodsTable = database.Table[periodRow]{
		Name: "tollgate_ledger_periods", Key: []string{"domain", "account", "start_micros", "scope"},
	}
	quotasTable = database.Table[quotaRow]{
		Name: "tollgate_ledger_quotas", Key: []string{"domain", "account", "scope", "key_id", "kind", "start_micros"},
	}
	creditTable = database.Table[creditRow]{
		Name: "tollgate_ledger_spent", Key: []string{"domain", "account", "scope"},
	}
)

func spanTable(name string) database.Table[spanRow] {
	return database.Table[spanRow]{Name: name, Key: []string{"domain", "account", "start_micros", "scope", "key_id"}, AddUpTo: maxSum}
}

// accountID names an account. Every row begins with one.
type accountID struct {
	Domain string `db:"domain"`
	Name   string `db:"account"`
}

// spanRow is what one key used of one scope in an hour or a day.
type spanRow struct {
	accountID
	Start ratelimit.Time `db:"start_micros"`
	Scope string         `db:"scope"`
	KeyID string         `db:"key_id"`
	Sums
}

// periodRow is a [period] with its usage of one scope.
type periodRow struct {
	accountID
	Start      ratelimit.Time `db:"start_micros"`
	Scope      string         `db:"scope"`
	Until      ratelimit.Time `db:"until_micros"`
	End        ratelimit.Time `db:"end_micros"`
	BillingDay uint8          `db:"billing_day"`
	Closed     bool           `db:"closed"`
	Tier       string         `db:"tier"`
	Sums
	FromCredit int64 `db:"from_credit"`
	Overage    int64 `db:"overage"`
}

// quotaRow is a [count].
type quotaRow struct {
	accountID
	Scope      string          `db:"scope"`
	KeyID      string          `db:"key_id"`
	Kind       uint32          `db:"kind"`
	Start      ratelimit.Time  `db:"start_micros"`
	Until      ratelimit.Time  `db:"until_micros"`
	Expires    ratelimit.Time  `db:"expires_micros"`
	Epoch      int64           `db:"epoch_micros"`
	Included   includedColumns `db:""`
	Credit     creditColumns   `db:""`
	Overage    overageColumns  `db:""`
	MaxOverage int64           `db:"max_overage"`
	Notified   string          `db:"notified"`
	Version    int64           `db:"version"`
}

// creditRow is a [credit].
type creditRow struct {
	accountID
	Scope           string        `db:"scope"`
	Spent           creditColumns `db:""`
	NotifiedGranted int64         `db:"notified_granted"`
	Version         int64         `db:"version"`
}

// The columns of a [ratelimit.Counter], for each step. Each converts to and from one.
type (
	includedColumns struct {
		Added         int64 `db:"included_added"`
		Returned      int64 `db:"included_returned"`
		AddedApart    int64 `db:"included_added_apart"`
		ReturnedApart int64 `db:"included_returned_apart"`
	}
	creditColumns struct {
		Added         int64 `db:"credit_added"`
		Returned      int64 `db:"credit_returned"`
		AddedApart    int64 `db:"credit_added_apart"`
		ReturnedApart int64 `db:"credit_returned_apart"`
	}
	overageColumns struct {
		Added         int64 `db:"overage_added"`
		Returned      int64 `db:"overage_returned"`
		AddedApart    int64 `db:"overage_added_apart"`
		ReturnedApart int64 `db:"overage_returned_apart"`
	}
)
