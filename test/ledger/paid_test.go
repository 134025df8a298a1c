package ledger_test

import (
	"encoding/json"
	"slices"
	"sync/atomic"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestCreditAndOverageAreExactAcrossReplicas(t *testing.T) {
	t.Parallel()
	plans := []struct {
		tier, grant, terms            string
		included, fromCredit, overage int64
		exhausted                     string
		waitingHelps                  bool
	}{
		{tier: "team", grant: `{"amount": 555}`, included: 600, fromCredit: 555, overage: 400, exhausted: "overage_cap", waitingHelps: true},
		{tier: "team", terms: `{"overage_caps": {"monthly": 33}}`, included: 600, overage: 33, exhausted: "overage_cap", waitingHelps: true},
		{tier: "prepaid", grant: `{"amount": 1000}`, fromCredit: 1000, exhausted: "credit"},
		{tier: "small", included: 20, exhausted: "quota", waitingHelps: true},
	}
	f, _ := startOnRedis(t, rulesText)
	f.addAccounts("small", len(plans))
	for account, plan := range plans {
		f.setTier(account, plan.tier)
		if plan.grant != "" {
			f.change(account, "/credits/payment", plan.grant)
		}
		if plan.terms != "" {
			f.change(account, "", plan.terms)
		}
	}
	f.addReplicas(2)

	// Costs of 7 straddle the steps, and costs of 1 then take the rest. The ledger books some in between.
	admitted := make([]atomic.Int64, len(plans))
	for _, cost := range []uint32{7, 7, 1} {
		inParallel(120*len(plans), func(n int) {
			if account := n % len(plans); rig.Admitted(f.ask(n/len(plans), account, cost)) {
				admitted[account].Add(int64(cost))
			}
		})
		f.WaitUntilBooked()
	}

	rows := f.rows()
	for account, plan := range plans {
		row, total := rows[rig.NumberedAccount(account)], plan.included+plan.fromCredit+plan.overage
		isSplitRight := row.Included == plan.included && row.FromCredit == plan.fromCredit && row.Overage == plan.overage
		if got := admitted[account].Load(); got != total || row.Cost != total || !isSplitRight {
			t.Errorf("%+v: %d was admitted, and the ledger has %+v", plan, got, row)
		}
		for replica := range f.replicas {
			refusal := f.ask(replica, account, 1)
			var body struct {
				Exhausted  string
				RetryAfter int `json:"retry_after"`
			}
			rig.Must(t, json.Unmarshal(refusal.GetRawBody(), &body))
			hasHeader := slices.ContainsFunc(refusal.GetResponseHeadersToAdd(), func(h *corev3.HeaderValue) bool { return h.GetKey() == "retry-after" })
			if body.Exhausted != plan.exhausted || hasHeader != plan.waitingHelps || (body.RetryAfter > 0) != plan.waitingHelps {
				t.Errorf("%+v: the refusal is %v", plan, refusal)
			}
		}
	}
}
