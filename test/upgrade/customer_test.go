//go:build upgrade

package upgrade

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// planRules have a limit of each kind. No bucket drains during a test, and every window follows the billing day.
const planRules = `
domain: api
scopes:
  default: {refund_on: [5xx]}
  tokens: {cost: reported, reserve: 200}
tiers:
  plan:
    - {name: burst, capacity: 100000, refill_rate: 1/day}
    - {name: steady, capacity: 500000, refill_rate: 2/day}
    - {name: sliding, requests_per_unit: 100000, unit: month, algorithm: sliding_window}
    - {name: streams, concurrent: 100000}
    - {name: monthly, requests_per_unit: 100, unit: month, credit: true, max_overage: 40}
    - {name: quarterly, requests_per_unit: 100000, unit: month, unit_multiplier: 3}
    - {name: token_rate, scope: tokens, capacity: 100000, refill_rate: 1/day}
    - {name: token_quota, scope: tokens, requests_per_unit: 1000, unit: month, credit: true}
  prepaid:
    - {name: monthly, requests_per_unit: 0, unit: month, credit: true}
    - {name: token_quota, scope: tokens, unlimited: true}
api_keys:
  - {key: key-listed, account: listed, tier: plan}
descriptors:
  - {key: api_key, tier_from: api_keys}
  - {key: meter, value: tokens, descriptors: [{key: api_key, tier_from: api_keys, scope: tokens}]}
  - {key: trial, value: "yes", descriptors: [{key: api_key, tier_from: api_keys, shadow_mode: true}]}
`

// farBillingDay is about two weeks off, so that no month turns during a test.
func farBillingDay() int { return time.Now().UTC().AddDate(0, 0, 14).Day() }

// customer is an account on the tier "plan", and its key, which has limits of its own.
type customer struct {
	t       *testing.T
	account string
	issuedKey
}

func newCustomer(t *testing.T, g *rig.Tollgate, account string) customer {
	t.Helper()
	callAdmin(t, g, "PUT", "/accounts/"+account, fmt.Sprintf(`{"tier": "plan", "billing_day": %d}`, farBillingDay()))
	const limits = `{"limits": [
		{"name": "rate", "capacity": 90000, "refill_rate": "1/day"},
		{"name": "budget", "requests_per_unit": 90000, "unit": "month"}]}`
	return customer{t, account, issueKey(t, g, account, limits)}
}

func (c customer) grant(g *rig.Tollgate, scope string, amount int) {
	c.t.Helper()
	path := fmt.Sprintf("/accounts/%s/credits/%s-%d", c.account, scope, amount)
	callAdmin(c.t, g, "PUT", path, fmt.Sprintf(`{"scope": %q, "amount": %d}`, scope, amount))
}

func (c customer) descriptor() string { return "api_key=" + c.Key }

// ask makes a request of a cost. The descriptor's entries come before the key.
func (c customer) ask(g *rig.Tollgate, entries string, cost uint32) *rlsv3.RateLimitResponse {
	c.t.Helper()
	request := rig.Request(domain, entries+c.descriptor())
	request.HitsAddend = cost
	response, err := rig.Dial(c.t, g.GRPCAddr).ShouldRateLimit(c.t.Context(), request)
	rig.Must(c.t, err)
	return response
}

// open makes a request that must be admitted, and returns its receipt.
func (c customer) open(g *rig.Tollgate, entries string, cost uint32) string {
	c.t.Helper()
	response := c.ask(g, entries, cost)
	if !rig.Admitted(response) {
		c.t.Fatalf("%s was refused a cost of %d: %v", c.account, cost, response)
	}
	return receiptOf(response)
}

func receiptOf(response *rlsv3.RateLimitResponse) string {
	return response.GetDynamicMetadata().GetFields()["receipt"].GetStringValue()
}

// spend makes a request that succeeds.
func (c customer) spend(g *rig.Tollgate, cost uint32) {
	c.t.Helper()
	c.end(g, c.open(g, "", cost), 200)
}

// openStream makes a request whose cost in tokens is not known yet.
func (c customer) openStream(g *rig.Tollgate) string {
	c.t.Helper()
	return c.open(g, "meter=tokens,", 0)
}

func (c customer) end(g *rig.Tollgate, receipt string, status int) {
	c.t.Helper()
	rig.Dial(c.t, g.GRPCAddr).Ask(domain, fmt.Sprintf("tollgate_receipt=%s,status=%d", receipt, status))
}

func (c customer) endStream(g *rig.Tollgate, receipt string, tokens uint64) {
	c.t.Helper()
	request := rig.Request(domain, "tollgate_receipt="+receipt+",status=200", "tollgate_receipt="+receipt+",scope=tokens")
	request.Descriptors[1].HitsAddend = wrapperspb.UInt64(tokens)
	_, err := rig.Dial(c.t, g.GRPCAddr).ShouldRateLimit(c.t.Context(), request)
	rig.Must(c.t, err)
}

// expectRoom checks that exactly this cost is left, and spends it.
func (c customer) expectRoom(g *rig.Tollgate, room uint32) {
	c.t.Helper()
	if rig.Admitted(c.ask(g, "", room+1)) {
		c.t.Fatalf("%s has room for more than %d", c.account, room)
	}
	if room > 0 {
		c.spend(g, room)
	}
}

// level is what every release says of one limit's usage.
type level struct {
	Used, Remaining uint64
	ResetAt         time.Time `json:"reset_at"`
	Paid            struct {
		FromCredit      uint64 `json:"from_credit"`
		Credit, Overage int64
	}
}

// levels returns the usage of the account and its key, by the name of each limit.
func (c customer) levels(g *rig.Tollgate) map[string]level {
	c.t.Helper()
	paths := []string{"/accounts/" + c.account + "/usage"}
	if c.ID != "" {
		paths = append(paths, "/keys/"+c.ID+"/usage")
	}
	levels := map[string]level{}
	for _, path := range paths {
		var usage struct {
			Limits []struct {
				Name               string
				Shadow, Concurrent bool
				level
			}
		}
		rig.Must(c.t, json.Unmarshal(callAdmin(c.t, g, "GET", path, ""), &usage))
		for _, l := range usage.Limits {
			if l.Used == 0 || l.Concurrent {
				l.ResetAt = time.Time{} // it moves with the clock
			}
			if l.Shadow {
				l.Name = "shadow " + l.Name
			}
			levels[l.Name] = l.level
		}
	}
	return levels
}

func (c customer) expectLevels(g *rig.Tollgate, want map[string]level) {
	c.t.Helper()
	got := c.levels(g)
	for name := range want {
		if got[name] != want[name] {
			c.t.Errorf("%s of %s is\n%+v, want\n%+v", name, c.account, got[name], want[name])
		}
	}
}

func (c customer) expectUsed(g *rig.Tollgate, want map[string]uint64) {
	c.t.Helper()
	got := c.levels(g)
	for name := range want {
		if got[name].Used != want[name] {
			c.t.Errorf("%s has used %d of %s, want %d", c.account, got[name].Used, name, want[name])
		}
	}
}

// bill is the parts of the running period's cost in one scope.
type bill struct{ included, fromCredit, overage int64 }

// expectBills checks the running period, with a bill for each scope in order.
func (c customer) expectBills(g *rig.Tollgate, want ...bill) {
	c.t.Helper()
	g.WaitUntilBooked()
	_, rows := g.Ledger("account=" + c.account)
	var got []bill
	for _, row := range rows {
		got = append(got, bill{row.Included, row.FromCredit, row.Overage})
	}
	if !reflect.DeepEqual(got, want) {
		c.t.Errorf("the bills of %s are %+v, want %+v", c.account, got, want)
	}
}

func (c customer) expectBalance(g *rig.Tollgate, scope string, want int64) {
	c.t.Helper()
	var credits struct{ Balances map[string]int64 }
	rig.Must(c.t, json.Unmarshal(callAdmin(c.t, g, "GET", "/accounts/"+c.account+"/credits", ""), &credits))
	if got := credits.Balances[scope]; got != want {
		c.t.Errorf("%s has a balance of %d in %s, want %d", c.account, got, scope, want)
	}
}
