package plans

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/engine"
	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// rules returns the plan as rules. Its leases are a rule's and the rest a tier's, so a request spans Cluster slots.
func (p receiptPlan) rules(t *testing.T) *descriptors.Rules {
	scope := ""
	if p.reported {
		scope = fmt.Sprintf("cost: reported, reserve: %d,", p.reserve)
	}
	if p.refunds {
		scope += "refund_on: [5xx]"
	}
	text := fmt.Sprintf(`
domain: d
scopes: {default: {%s}}
tiers: {team: [{capacity: %d, refill_rate: 1}, {requests_per_unit: %d, unit: day}]}
descriptors:
  - {key: streams, rate_limit: {concurrent: %d, lease: %v}}
  - {key: client, descriptors: [{key: tier, tier_from: descriptor}]}
`, scope, p.capacity, p.daily, p.concurrent, receiptLease)
	rules, err := ruleyaml.Load(ruleyaml.Source{Name: "rules.yaml", Text: []byte(text)})
	rig.Must(t, err)
	return rules
}

func descriptorOf(pairs ...string) (d descriptors.Descriptor) {
	for pair := range slices.Chunk(pairs, 2) {
		d.Entries = append(d.Entries, descriptors.Entry{Key: pair[0], Value: pair[1]})
	}
	return d
}

// unreachableStore is a shared store that is known to get no call.
type unreachableStore struct{ downStore }

func (unreachableStore) Spend(_ context.Context, charges []ratelimit.Charge) ([]ratelimit.Result, error) {
	return nil, ratelimit.NotSent(errors.New("the store is down"), charges)
}

func TestReceiptsAgreeWithTheModel(t *testing.T) {
	t.Parallel()
	const seeds = 12
	reached := tally{}
	for seed := range seeds {
		playReceipts(&client{t: t, clock: storetest.NewClock()}, seed, reached)
	}
	reached.require(t, noFreeLease, reserveAboveRemaining, secondReport, reportAfterLease, refund, refundToEarlierDay)

	// A report whose answer is lost is never sent again, so here the fallback's store must say that it got none.
	withOutage := maps.Clone(stores)
	withOutage["fallback"] = func(*testing.T) storetest.NewStore {
		return func(_ *testing.T, now clock.Clock) ratelimit.Store {
			return ratelimit.NewFallback(unreachableStore{}, ratelimit.FallbackOptions{Clock: now})
		}
	}
	onStores(t, withOutage, seeds, func(c *client, seed int) { playReceipts(c, seed, tally{}) })
}

// playReceipts admits and reports requests at random, through two replicas. A client with no store plays the model alone.
func playReceipts(c *client, seed int, reached tally) {
	dice := rand.New(rand.NewPCG(uint64(seed), 1))
	m := &receiptModel{byDay: map[time.Time]int64{}, now: storetest.Start.Add(day - time.Minute), reached: reached}
	m.receiptPlan = receiptPlan{
		concurrent: 1 + dice.Int64N(4), capacity: 20 + dice.Int64N(200), daily: 20 + dice.Int64N(200),
		reserve: dice.Int64N(4) * 15, reported: seed%4 != 0, refunds: seed%2 == 0,
	}
	rules := m.rules(c.t)
	replicas := make([]engine.Engine, 2)
	for i := range replicas {
		replicas[i] = engine.Engine{Rules: func() *descriptors.Rules { return rules }, Store: c.store, Clock: c.clock.Now, Log: slog.New(slog.DiscardHandler)}
	}
	send := func(list ...descriptors.Descriptor) (d engine.Decision) {
		replica := &replicas[dice.IntN(len(replicas))]
		if c.store != nil {
			c.clock.Set(m.now)
			rig.Must(c.t, replica.Decide(c.t.Context(), &descriptors.Request{Domain: "d", Descriptors: list}, &d))
		}
		return d
	}

	for step := range 80 {
		pauses := []time.Duration{0, 0, 0, time.Second, 7 * time.Second, 40 * time.Second}
		m.advance(pauses[dice.IntN(len(pauses))])
		if step%20 == 19 {
			untilMidnight := m.now.Truncate(day).Add(day).Sub(m.now)
			m.advance(max(0, untilMidnight-30*time.Second))
		}
		if len(m.requests) > 0 && dice.IntN(5) < 2 {
			r := m.requests[max(0, len(m.requests)-1-dice.IntN(4))]
			status, cost := []int{0, 200, 200, 404, 502}[dice.IntN(5)], dice.Int64N(80)-20
			if r.isReported {
				cost = -1 // a cost after a report that had none would count
				status = 200
			}
			m.report(r, status, cost)
			ended := descriptorOf(descriptors.ReceiptKey, r.receipt, "status", fmt.Sprint(status))
			withCost := descriptorOf(descriptors.ReceiptKey, r.receipt, "scope", "default")
			withCost.Cost, withCost.HasCost = uint64(max(0, cost)), cost >= 0
			send(ended, withCost)
			continue
		}

		admitted := m.admit()
		d := send(descriptorOf("streams", c.name), descriptorOf("client", c.name, "tier", "team"))
		if admitted != nil {
			admitted.receipt = d.Receipt
		}
		var remaining []int64
		for _, check := range d.Checks {
			remaining = append(remaining, int64(check.Result.Remaining))
		}
		agrees := (admitted != nil) == (d.Receipt != "") && slices.Equal(remaining, m.remaining())
		if c.store != nil && !agrees {
			c.t.Fatalf("step %d of %+v: got %q with %v remaining; the model has %+v with %v",
				step, m.receiptPlan, d.Reason, remaining, admitted, m.remaining())
		}
	}
}
