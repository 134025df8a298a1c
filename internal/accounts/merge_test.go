package accounts

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// randomBatch draws from few ids, so that versions collide often.
func randomBatch(random *rand.Rand, at stamp) *batch {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	b := &batch{Domain: pick("a", "b"), Events: []Event{newEvent(at, "test", "", "", nil, nil)}}
	account := pick("x", "y", "z")
	switch random.IntN(4) {
	case 0:
		b.Accounts = []accountRecord{{ID: account, Stamp: at, contract: contract{Tier: pick("", "free", "pro")}}}
	case 1:
		b.Keys = []keyRecord{{Digest: digest{byte(random.IntN(4))}, Stamp: at, Account: account, Revoked: seconds(random.IntN(6) / 5)}}
	case 2:
		b.Tiers = []tierRecord{{Name: pick("free", "pro"), Stamp: at, Override: random.IntN(2) == 0, Limits: pick("", `[{"unlimited":true}]`)}}
	default:
		cidr := netip.MustParsePrefix(pick("10.0.0.0/8", "10.1.0.0/16", "::/0"))
		b.Ranges = []rangeRecord{{CIDR: cidr, Stamp: at, Action: descriptors.Action(pick("", "allow", "deny"))}}
	}
	return b
}

func TestCopiesMergeInAnyOrderToTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 100 {
		var batches []*batch
		inOrder, shuffled, copied := newState(), newState(), newState()
		for at := range stamp(40) {
			b := randomBatch(random, at+1)
			foretold := inOrder.sumWith([]*batch{b})
			if inOrder.merge(b); inOrder.tally.sum != foretold {
				t.Fatalf("round %d: the sum is not what the dry run said, after %+v", round, b)
			}
			batches = append(batches, b, b)
		}
		random.Shuffle(len(batches), func(i, j int) { batches[i], batches[j] = batches[j], batches[i] })
		for _, b := range batches {
			shuffled.merge(b)
		}
		for b := range shuffled.snapshot() {
			copied.merge(b)
		}
		for _, s := range []*state{shuffled, copied} {
			if s.tally != inOrder.tally || !slices.Equal(contents(s), contents(inOrder)) {
				t.Fatalf("round %d:\n%v\n%v", round, contents(s), contents(inOrder))
			}
			for _, d := range *s.domains.Load() {
				listed := 0
				for r := range d.accounts.all() {
					for key := range d.keysOf(r.key) {
						if key.Account == r.key {
							listed++
						}
					}
				}
				if listed != int(d.keys.count) {
					t.Fatalf("round %d: accounts list %d of %d keys", round, listed, d.keys.count)
				}
			}
		}
	}
}

func TestTheAuditTrailKeepsTheLatest(t *testing.T) {
	s := newState()
	for at := range stamp(MaxEvents + 5) {
		s.merge(&batch{Events: []Event{newEvent(at+1, fmt.Sprint(at), "", "", nil, nil)}})
	}
	before := s.tally
	s.merge(&batch{Events: []Event{newEvent(1, "late", "", "", nil, nil)}})
	if len(s.events) != MaxEvents || s.events[0].Action != "5" || s.tally != before {
		t.Errorf("kept %d events from %q on", len(s.events), s.events[0].Action)
	}
}

func TestExpiredRangesAndKeysStopCounting(t *testing.T) {
	r := start(t, newFile(t))
	r.put("acme", `{"tier": "pro"}`)
	now := secondsOf(time.Now())
	ranged := func(cidr string, action descriptors.Action, expires seconds) rangeRecord {
		return rangeRecord{CIDR: netip.MustParsePrefix(cidr), Stamp: 1, Action: action, Expires: expires}
	}
	keyed := func(key string, expires seconds) keyRecord {
		return keyRecord{Digest: digest(descriptors.DigestOf(key)), Stamp: 1, Account: "acme", Expires: expires}
	}
	r.state.merge(&batch{
		Domain: "api", Keys: []keyRecord{keyed("old", now-1), keyed("new", now+day)},
		Ranges: []rangeRecord{
			ranged("10.0.0.0/8", "deny", now+day), ranged("10.1.0.0/16", "deny", now-1), ranged("10.2.0.0/16", "allow", 0),
			ranged("0.0.0.0/0", "deny", now-2*rangeMemory), ranged("2001:db8::/32", "allow", 0),
		},
	})
	r.expect(map[string]string{
		"old": "unknown_key", "new": "acme/7", "10.1.0.1": "denied", "10.2.0.1": "denied", "11.0.0.1": "/100", "2001:db8::1": "exempt",
	})
	r.putRange("192.0.2.1", "deny")
	if held := len(r.state.domain("api").ranges); held != 5 {
		t.Errorf("%d ranges are held, want 5: the one that ended long ago is forgotten", held)
	}
	if fresh := start(t, r.options.Journal); !slices.Equal(contents(fresh.state), contents(r.state)) {
		t.Error("a new replica has other records")
	}
}

func TestTableIsReadWhileItGrows(t *testing.T) {
	const rows = 10 * pageRows
	var numbers table[int, struct{}]
	var added atomic.Int64
	var reader sync.WaitGroup
	reader.Go(func() {
		for count := int64(0); count < rows; count = added.Load() {
			if count == 0 {
				continue
			}
			if _, number := numbers.find(int(count / 2)); int64(number) != count/2+1 {
				t.Errorf("key %d is in row %d", count/2, number)
				return
			}
		}
	})
	for i := range rows {
		numbers.ensure(i)
		added.Store(int64(i))
	}
	added.Store(rows)
	reader.Wait()
}

func TestPagesListEverythingOnceAndInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		var ids, listed []string
		for _, n := range random.Perm(random.IntN(30)) {
			ids = append(ids, fmt.Sprint(n))
		}
		for q := (Query{Limit: 1 + random.IntN(8)}); ; {
			p := newPager(q)
			for _, id := range ids {
				p.offer(id)
			}
			page := pageOf(p, func(id string) string { return id })
			if listed, q.After = append(listed, page.Items...), page.Next; page.Next == "" {
				break
			}
		}
		if slices.Sort(ids); !slices.Equal(listed, ids) {
			t.Fatalf("listed %v, want %v", listed, ids)
		}
	}
}

func TestLiveDataAddsNoAllocationToARequest(t *testing.T) {
	r := start(t, newFile(t))
	r.put("acme", `{"tier": "pro", "tier_until": "2999-01-01", "next_tier": "free", "limits": {"name": "daily", "requests_per_unit": 5, "unit": "day"}}`)
	r.addKey("acme", "secret")
	r.putRange("10.0.0.0/8", "deny")
	request := func(key string) *descriptors.Request {
		request := requestOf("api_key", key)
		request.Descriptors = append(request.Descriptors, requestOf(descriptors.AddressKey, "192.0.2.1").Descriptors...)
		return request
	}
	listed, live := request("listed-key"), request("secret")
	without := testing.AllocsPerRun(100, func() { r.rules.Plan(listed, nil, nil) })
	if with := testing.AllocsPerRun(100, func() { r.rules.Plan(live, r.Registry, nil) }); with > without {
		t.Errorf("%v allocations with live data, %v without", with, without)
	}
}
