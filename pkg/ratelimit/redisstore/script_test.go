package redisstore

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// randomKey is a key, and the limits that share it under today's rules.
type randomKey struct {
	name   string
	limits []ratelimit.Limit
	names  []string
	group  *ratelimit.Group
	// former is a charge of a bucket under earlier rules, if there is one.
	former *ratelimit.Charge
	// hadTwins is set once two buckets had one ID. No former charge is then made, since it could mean either.
	hadTwins bool
	// sharedKey is "" if the usage has its key to itself.
	sharedKey string
	// quota is nil unless the limits are quotas. counts are then the latest that a result has shown.
	quota  *ratelimit.Quota
	counts ratelimit.Counts
	// expiring is the credit that expires, which outlasts a change of the terms.
	expiring ratelimit.ByExpiry
}

// makeQuota turns the key into one of quotas.
func (k *randomKey) makeQuota(dice storetest.Dice) {
	k.limits[0] = dice.QuotaLimit()
	k.quota = dice.Quota(k.limits[0])
}

// change resizes, renames, adds, removes or reorders the key's limits.
func (k *randomKey) change(dice storetest.Dice, now time.Time) {
	if k.group != nil && k.limits[0].IsBucket() {
		k.former = &ratelimit.Charge{Key: k.name, SharedKey: k.sharedKey, Limit: k.limits[0], Group: ratelimit.FormerGroup(k.group.Buckets())}
	}
	i, j := dice.IntN(len(k.limits)), dice.IntN(len(k.limits))
	name := []string{"", "a", "b", "c", "d"}[dice.IntN(5)]
	switch dice.IntN(6) {
	case 0:
		k.names[i] = name
	case 1:
		k.limits, k.names = slices.Insert(k.limits, i, dice.Resize(k.limits[i])), slices.Insert(k.names, i, name)
	case 2:
		if len(k.limits) > 1 {
			k.limits, k.names = slices.Delete(k.limits, i, i+1), slices.Delete(k.names, i, i+1)
		}
	case 3:
		k.limits[i], k.limits[j], k.names[i], k.names[j] = k.limits[j], k.limits[i], k.names[j], k.names[i]
	case 4:
		k.limits[i].Size = k.limits[i].Size/2 + 1
	default:
		k.limits[i] = dice.Resize(k.limits[i])
		if w := &k.limits[i].Window; w.Calendar != nil {
			w.Calendar = w.Calendar.MovedTo(dice.CalendarSetting(), ratelimit.TimeOf(now))
		}
	}
	if k.quota != nil {
		if dice.IntN(3) == 0 {
			k.limits[len(k.limits)-1] = dice.QuotaLimit()
		}
		k.quota = dice.Quota(k.limits[0])
	}
	k.group = &ratelimit.Group{}
	for i := range k.limits {
		k.group.AddBucket(k.names[i], &k.limits[i])
	}
	ids := map[uint32]bool{}
	for _, shape := range k.group.Buckets() {
		k.hadTwins = k.hadTwins || ids[shape.ID]
		ids[shape.ID] = true
	}
}

// fastPathRequest only spends, from a key's first limit, and mostly the same cost.
func fastPathRequest(dice storetest.Dice, keys []*randomKey, mostCharges int) (charges []ratelimit.Charge) {
	for range 1 + dice.IntN(mostCharges) {
		k := keys[dice.IntN(len(keys))]
		c := ratelimit.Charge{Key: k.name, SharedKey: k.sharedKey, Limit: k.limits[0], Cost: 1 + k.limits[0].Size/4, Quota: k.quota}
		if dice.IntN(4) == 0 {
			c.Cost = max(1, dice.Cost(c.Limit))
		}
		if c.Limit.IsBucket() {
			c.Group = k.group
		}
		charges = append(charges, c)
	}
	return charges
}

func (k *randomKey) charge(dice storetest.Dice) ratelimit.Charge {
	place := dice.IntN(len(k.limits))
	c := ratelimit.Charge{Key: k.name, SharedKey: k.sharedKey, Limit: k.limits[place], Cost: dice.Cost(k.limits[place])}
	if k.quota != nil {
		c.Quota, c.Limit.Lease = new(*k.quota), 7*24*time.Hour
		c.Quota.Size, c.Quota.Keeper = int64(c.Limit.Size), dice.Floor(c.Limit, k.counts)
	}
	if c.Limit.IsBucket() {
		c.Group, c.Place = k.group, uint8(place)
	}
	switch dice.IntN(24) {
	case 0:
		if c.Limit.Algorithm != ratelimit.Concurrent {
			c.Op = ratelimit.Refund
		}
	case 1:
		c.Op = ratelimit.Set
	case 2:
		c.Cost = 0
	case 3:
		c.Cost = math.MaxUint64 >> dice.IntN(64)
	case 4, 5:
		c.Cost, c.Overdraft = 3*c.Cost, ratelimit.Overdraft(1+dice.IntN(2))
	case 6:
		c.Shadow = true
	case 7, 8, 9:
		c.Cost, c.Reserve = 2*c.Cost, true
	case 10:
		c.Presumed = dice.Cost(c.Limit)
	}
	return c
}

func randomRequest(dice storetest.Dice, keys []*randomKey, undos []ratelimit.Charge) (charges []ratelimit.Charge) {
	if len(undos) > 0 && dice.IntN(6) == 0 {
		return slices.Clone(undos[max(0, len(undos)-1-dice.IntN(3)):])
	}
	k := keys[dice.IntN(len(keys))]
	if k.former != nil && !k.hadTwins && dice.IntN(3) == 0 {
		late := *k.former
		late.Cost, late.Overdraft = dice.Cost(late.Limit), ratelimit.AlwaysOverdraw
		return []ratelimit.Charge{late}
	}
	pools := dice.IntN(4) == 0
	for n := range 1 + dice.IntN(4)*dice.IntN(2) {
		c := keys[dice.IntN(len(keys))].charge(dice)
		if pools {
			c.Op, c.Shadow, c.Pool = ratelimit.Spend, false, uint16([]int{0, 1, 1, 2}[n])
		}
		charges = append(charges, c)
		if !c.Limit.IsBucket() && c.Op == ratelimit.Spend && dice.IntN(4) == 0 {
			c.Limit.Size, c.AlreadyCounted = c.Limit.Size/2, true
			if c.Quota != nil {
				c.Quota = new(*c.Quota)
				c.Quota.Beside = true
			}
			charges = append(charges, c)
		}
	}
	return charges
}

// randomClient is three keys that calls charge together. Only the first can be a quota's.
type randomClient struct {
	keys  []*randomKey
	undos []ratelimit.Charge
	// variant picks the kinds of its limits, and whether they share a key.
	variant uint64
}

// randomRun sends the same calls to the script and to a store that has none.
type randomRun struct {
	seed        uint64
	dice        storetest.Dice
	clock       *clock.Manual
	server      *rig.Redis
	store       *Store
	inMemory    *ratelimit.Memory
	clientOfKey map[string]*randomClient
	// seen counts the cases of each kind.
	seen map[string]int
}

func newRandomRun(server *rig.Redis, seed uint64, seen map[string]int) *randomRun {
	manual := storetest.NewClock()
	return &randomRun{
		seed: seed, dice: storetest.NewDice(seed), clock: manual, server: server, clientOfKey: map[string]*randomClient{}, seen: seen,
		store:    New(server.Client, Options{Timeout: time.Minute, Clock: manual.Now}),
		inMemory: ratelimit.NewMemory(ratelimit.MemoryOptions{Clock: manual.Now}),
	}
}

func (r *randomRun) newClient(variant uint64) *randomClient {
	c := &randomClient{keys: make([]*randomKey, 3), variant: variant}
	for i := range c.keys {
		c.keys[i] = &randomKey{name: fmt.Sprint(r.seed, variant, i), limits: []ratelimit.Limit{r.dice.Limit()}, names: []string{""}}
		r.clientOfKey[c.keys[i].name] = c
	}
	if variant%4 == 1 {
		c.keys[0].limits[0], c.keys[1].limits[0] = r.dice.LeaseLimit(), r.dice.LeaseLimit()
	}
	if variant%5 >= 2 {
		c.keys[0].makeQuota(r.dice)
	}
	if variant%3 > 0 {
		shareKey(fmt.Sprint("shared", r.seed, variant), c.keys)
	}
	return c
}

// newClientLike returns a client with the limits of one that has made no call, so that their charges have the same params.
func (r *randomRun) newClientLike(other *randomClient, number int) *randomClient {
	c := &randomClient{variant: other.variant}
	for _, like := range other.keys {
		k := &randomKey{name: fmt.Sprint(like.name, " ", number), limits: slices.Clone(like.limits), names: []string{""}}
		if like.sharedKey != "" {
			k.sharedKey = fmt.Sprint(like.sharedKey, " ", number)
		}
		if like.quota != nil {
			k.quota = new(*like.quota)
		}
		c.keys, r.clientOfKey[k.name] = append(c.keys, k), c
	}
	return c
}

// changeQuota gives the client's quota, if it has one, another floor and other credit that expires.
func (r *randomRun) changeQuota(c *randomClient) {
	k, now := c.keys[0], r.clock.Now()
	if k.quota == nil {
		return
	}
	k.quota.Keeper = r.dice.Floor(k.limits[0], k.counts)
	if c.variant%5 >= 3 && k.quota.TakesCredit {
		k.expiring = r.dice.Expiring(k.limits[0], k.expiring, now)
		k.quota.Expiring = k.expiring
		k.quota.AdmittedAt = ratelimit.TimeOf(now.Add(-r.dice.Pause(k.limits[0]))) * ratelimit.Time(r.dice.IntN(2))
	}
}

// newCall may change a limit first. If fast is set, the call is most likely one for the fast path.
func (r *randomRun) newCall(c *randomClient, fast bool, mostCharges int) *call {
	if fast && r.dice.IntN(8) > 0 {
		return &call{charges: fastPathRequest(r.dice, c.keys, mostCharges), maxHold: ratelimit.Never}
	}
	if r.dice.IntN(4) == 0 {
		c.keys[r.dice.IntN(len(c.keys))].change(r.dice, r.clock.Now())
	}
	return &call{charges: randomRequest(r.dice, c.keys, c.undos), maxHold: ratelimit.Never}
}

// check sends calls as one batch. The script returns only the values that it found, and Go works out the rest.
// So what the script wrote must be, byte for byte, what Go takes it to have
// written, and the results must be those of a store that has no script.
func (r *randomRun) check(t *testing.T, calls []*call) {
	t.Helper()
	p := newPacker()
	b := p.pack(calls, r.store.givenTimes())
	r.store.send(t.Context(), []*batch{b}, nil)
	defer b.release()
	rig.Must(t, new(replayer).replay(b))
	const fastPathAt = 23
	r.seen[[]string{"no fast path", "fast path, joint", "fast path, independent"}[b.packed[fastPathAt]]]++
	if b.packed[fastPathAt] > 0 && slices.Contains(p.isSlowSet, true) {
		r.seen["both paths"]++
	}

	latest := map[string]ratelimit.Result{}
	for _, c := range calls {
		for i, want := range storetest.Spend(t.Context(), t, r.inMemory, c.charges...) {
			charge, got := c.charges[i], c.results[i]
			r.seen[kindOf(&charge, &got, len(calls))]++
			if charge.Limit.Window.FirstUse {
				r.seen["first use"]++
			} else if charge.Limit.Window.Calendar != nil {
				r.seen["in a calendar"]++
			}
			got.Changed = got.Changed || latest[charge.Key].Changed
			latest[charge.Key] = got
			// A moved calendar can put off the end of a window. Its key's expiry follows only once the former end has passed.
			if charge.Limit.Window.Calendar != nil {
				got.ResetAfter, want.ResetAfter = got.ResetAfter-want.ResetAfter, 0
				latest[charge.Key] = got
			}
			client := r.clientOfKey[charge.Key]
			if got.Charged && charge.Op == ratelimit.Spend {
				client.undos = append(client.undos, randomUndo(r.dice, charge, got))
			}
			if got.Quota != nil {
				client.keys[0].counts = got.Quota.Counts
				if got.Quota.Counts.Drawn != (model.ByExpiry{}) { // which Redis, on its own clock, keeps after memory has let the usage expire
					got.Quota.Raised = got.Quota.Raised || want.Quota.Raised
				}
				if *got.Quota != *want.Quota {
					t.Fatalf("seed %d, charge %+v:\n redis %+v\nmemory %+v", r.seed, charge, got.Quota, want.Quota)
				}
				got.Quota = want.Quota
			}
			// Redis, on its own clock, keeps a drained usage that memory has let expire.
			got.Changed, got.Usage, got.Expiry = want.Changed, want.Usage, want.Expiry
			if want.Expired == 0 {
				got.Expired = 0
			}
			if got != want {
				t.Fatalf("seed %d, charge %+v:\n redis %+v\nmemory %+v", r.seed, charge, got, want)
			}
		}
	}
	for _, first := range slices.Concat(chargesOf(calls)...) {
		if result, found := latest[first.Key]; found {
			checkStored(t, r.server, &first, &result, r.clock.Now())
		}
	}
}

func TestTheScriptAgreesWithGoOnRandomBatches(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	seen := map[string]int{}
	for seed := range uint64(280) {
		r := newRandomRun(server, seed, seen)
		client := r.newClient(seed)
		for range 40 {
			r.clock.Advance(r.dice.Pause(client.keys[0].limits[0]))
			r.changeQuota(client)
			calls := make([]*call, 1+r.dice.IntN(5)*r.dice.IntN(2))
			fast, mostCharges := seed%2 == 0 && r.dice.IntN(4) > 0, 1+r.dice.IntN(3)
			for i := range calls {
				calls[i] = r.newCall(client, fast, mostCharges)
			}
			r.check(t, calls)
		}
		r.store.Close()
	}
	for _, kind := range []string{"concurrent", "presumed", "former", "reserve", "undo", "hold", "raised", "split", "refunded", "drawn", "returned to an expiry", "first use", "in a calendar", "shared", "rewritten", "refused", "in a batch", "alone", "no fast path", "fast path, joint", "fast path, independent", "both paths"} {
		if seen[kind] < 100 {
			t.Errorf("only %d cases were of the kind %q", seen[kind], kind)
		}
	}
}

// With many clients, a batch has many sets of keys, and long runs of records with slow keys among them.
func TestTheScriptAgreesWithGoOnBatchesOfManyClients(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	seen := map[string]int{}
	for seed := range uint64(32) {
		r := newRandomRun(server, seed, seen)
		clients := make([]*randomClient, []int{4, 12, 40, 12, 4, 12, 40, 400}[seed%8])
		for i := range clients {
			if isOnOneTier := seed%3 == 0; isOnOneTier && i > 0 {
				clients[i] = r.newClientLike(clients[0], i)
			} else {
				clients[i] = r.newClient(seed + uint64(i))
			}
		}
		anyClient := func() *randomClient { return clients[r.dice.IntN(len(clients))] }
		for range 10 {
			r.clock.Advance(r.dice.Pause(anyClient().keys[0].limits[0]) * time.Duration(r.dice.IntN(2)))
			r.changeQuota(anyClient())
			calls, mostCharges := make([]*call, 1+r.dice.IntN(2*len(clients))), 1+2*r.dice.IntN(2)
			for i := range calls {
				if mostCharges == 1 { // The fast path refuses only if no call has several charges.
					calls[i] = &call{charges: fastPathRequest(r.dice, anyClient().keys, 1), maxHold: ratelimit.Never}
					continue
				}
				calls[i] = r.newCall(anyClient(), true, mostCharges)
			}
			if mostCharges > 1 {
				calls = append(calls, &call{charges: fastPathRequest(r.dice, slices.Concat(anyClient().keys, anyClient().keys), 4), maxHold: ratelimit.Never})
			}
			r.check(t, calls)
		}
		r.store.Close()
	}
	for _, kind := range []string{"refused", "fast path, joint", "fast path, independent", "both paths"} {
		if seen[kind] < 40 {
			t.Errorf("only %d cases were of the kind %q", seen[kind], kind)
		}
	}
}

// randomUndo takes back all or part of a cost. A lease may instead be one from an outage, which is added or given back.
func randomUndo(dice storetest.Dice, c ratelimit.Charge, spent ratelimit.Result) ratelimit.Charge {
	undo := c.Undo(spent)
	if c.Reserve {
		undo.Cost /= 2
	}
	if model.IsLease(&c) && dice.IntN(3) == 0 {
		undo.Undoes.Degraded = true
		undo.Op = []ratelimit.Op{ratelimit.Undo, ratelimit.AddLeases}[dice.IntN(2)]
	}
	return undo
}

func kindOf(c *ratelimit.Charge, result *ratelimit.Result, calls int) string {
	switch {
	case c.Presumed > 0:
		return "presumed"
	case c.Quota != nil && c.Reserve:
		return "hold"
	case c.Quota != nil && result.Quota.Drawn.Total().Added > 0:
		return "drawn"
	case c.Quota != nil && result.Quota.Drawn.Total().Returned > 0:
		return "returned to an expiry"
	case c.Quota != nil && result.Quota.Raised:
		return "raised"
	case c.Quota != nil && result.Quota.Added.Total() > result.Quota.Added.Included:
		return "split"
	case c.Quota != nil && result.Quota.Returned.Total() > result.Quota.Returned.Included:
		return "refunded"
	case c.SharedKey != "" && calls == 1:
		return "shared"
	case c.Quota == nil && c.Limit.Lease > 0:
		return c.Limit.Algorithm.String()
	case model.IsFormer(c.Group):
		return "former"
	case c.Reserve:
		return "reserve"
	case c.Op == ratelimit.Undo:
		return "undo"
	case result.Changed && !result.Charged && c.Limit.IsBucket():
		return "rewritten"
	case !result.Fits():
		return "refused"
	case calls > 1:
		return "in a batch"
	}
	return "alone"
}

// checkStored compares a key with the last result of a batch for it.
func checkStored(t *testing.T, server *rig.Redis, c *ratelimit.Charge, result *ratelimit.Result, now time.Time) {
	t.Helper()
	key := keyPrefix + keyOf(c)
	stored := string(usageIn(server.Client.Get(t.Context(), key).Val(), entryNameOf(c)))
	if result.Changed && stored != string(result.Usage) {
		t.Fatalf("%s:\nthe script wrote %x\n     and Go has %x", key, stored, result.Usage)
	}
	// The margin is for the time that passes on Redis's clock meanwhile.
	const margin = time.Minute
	if result.Used > 0 && server.Expiry(key).Add(margin).Before(now.Add(min(result.ResetAfter, 90*365*24*time.Hour))) {
		t.Fatalf("%s expires at %v, but is in use for %v after %v", key, server.Expiry(key), result.ResetAfter, now)
	}
}

func chargesOf(calls []*call) (charges [][]ratelimit.Charge) {
	for _, c := range calls {
		charges = append(charges, c.charges)
	}
	return charges
}

// shareKey gives one shared key to those of the keys that may have it: no leases or marks, and one of each kind.
func shareKey(sharedKey string, keys []*randomKey) {
	taken := map[entryName]bool{}
	for _, k := range keys {
		name := entryNameOf(&ratelimit.Charge{SharedKey: sharedKey, Limit: k.limits[0], Quota: k.quota})
		if k.limits[0].Lease == 0 && !taken[name] {
			k.sharedKey, taken[name] = sharedKey, true
		}
	}
}
