package rls

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/test/rig"
)

const variedRules = `
domain: d
tiers: {pro: [{name: rate, capacity: 30, refill_rate: 1}, {requests_per_unit: 50, unit: day}]}
api_keys: [{key: k, account: acme, tier: pro}]
descriptors:
  - {key: api_key, tier_from: api_keys}
  - {key: remote_address, cidr: [10.0.0.0/8], action: deny}
  - {key: a, rate_limit: {capacity: 20, refill_rate: 1}, descriptors: [{key: b, rate_limit: {unlimited: true}}]}
`

func TestNothingOfACallShowsInTheNext(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	kinds := []string{"api_key=k", "api_key=unknown", "remote_address=10.0.0.1", "a=1", "a=2", "a=1,b=2", "unmatched=1"}
	recycling, afresh := newFixture(t, variedRules), newFixture(t, variedRules)
	var recycled exchange
	for range 2000 {
		r := request()
		r.HitsAddend = random.Uint32N(3)
		for range random.IntN(4) {
			descriptor := request(kinds[random.IntN(len(kinds))]).Descriptors[0]
			if random.IntN(3) == 0 {
				descriptor.HitsAddend, descriptor.IsNegativeHits = wrapperspb.UInt64(random.Uint64N(5)), random.IntN(2) == 0
			}
			r.Descriptors = append(r.Descriptors, descriptor)
		}
		message, err := proto.Marshal(r)
		rig.Must(t, err)
		reply := func(f *fixture, x *exchange) []byte {
			rig.Must(t, decodeRequest(message, &x.request))
			rig.Must(t, f.answer(t.Context(), x))
			return x.reply
		}
		if got, want := reply(recycling, &recycled), reply(afresh, new(exchange)); !slices.Equal(got, want) {
			t.Fatalf("%v:\n got %q\nwant %q", r, got, want)
		}
	}
}

// lateStore fails each call, and holds on to its charges as a hung Redis's queue does.
type lateStore struct{ held, asGiven [][]ratelimit.Charge }

func (s *lateStore) Spend(_ context.Context, charges []ratelimit.Charge) ([]ratelimit.Result, error) {
	s.held, s.asGiven = append(s.held, charges), append(s.asGiven, slices.Clone(charges))
	return nil, errors.New("no answer yet")
}

func TestChargesThatAStoreStillHoldsAreNotOverwritten(t *testing.T) {
	f, store := newFixture(t, variedRules), new(lateStore)
	f.Store = store
	for i := range 20 {
		f.ask(request(fmt.Sprint("a=", i)))
	}
	if len(store.held) != 20 || !slices.EqualFunc(store.held, store.asGiven, slices.Equal) {
		t.Errorf("the store was given %v\nand now holds %v", store.asGiven, store.held)
	}
}
