package ledger

import (
	"math/rand/v2"
	"testing"

	"github.com/tollgate-rls/tollgate/pkg/hashmap"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

func TestAShardReturnsAnyCountsAsTheyWereSet(t *testing.T) {
	var s floorShard
	key, dice := hashmap.KeyOf("owner"), rand.New(rand.NewPCG(1, 2))
	times := []ratelimit.Time{0, 1_800_000_000 * second, 1_800_000_000*second + 1, 1 << 32 * second, -second}
	packed, large := 0, 0
	for range 10_000 {
		want := ratelimit.Counts{Span: ratelimit.Span{Start: times[dice.IntN(2)], Until: times[dice.IntN(len(times))]}}
		for _, number := range numbersOf(&want) {
			if dice.IntN(4) == 0 {
				*number = dice.Int64N(ratelimit.MaxCount) >> dice.IntN(52)
			}
		}
		s.set(key, &want)
		if got := s.get(key); got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
		packed, large = packed+1-len(s.large), large+len(s.large)
	}
	if packed == 0 || large == 0 {
		t.Errorf("%d counts were packed and %d were not, want some of each", packed, large)
	}
}

func TestTheCountsOfABusyPaidPlanArePacked(t *testing.T) {
	counts := ratelimit.Counts{
		Span:     ratelimit.Span{Start: 1_800_000_000 * second, Until: 1_802_000_000 * second},
		Included: ratelimit.Counter{Added: 200_000_000, Returned: 1_000_000, AddedApart: 10_000},
		Credit:   ratelimit.Counter{Added: 200_000_000},
		Overage:  ratelimit.Counter{Added: 200_000_000},
	}
	if _, fits := pack(&counts); !fits {
		t.Errorf("%+v does not fit", counts)
	}
}
