package redisstore

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// cluster spreads calls over Redis Cluster. Each shard has its own lane, so
// one that is down holds up no other. go-redis still routes every command and
// follows redirects: a call in the wrong lane is only less well isolated.
type cluster struct {
	store  *Store
	client *redis.ClusterClient
	// mapped is set once go-redis has a slot map. Before that, asking it for a
	// key's shard would make every caller fetch one.
	mapped atomic.Bool
	mu     sync.Mutex
	lanes  map[string]*lane
}

func (c *cluster) reached() {
	if c != nil {
		c.mapped.Store(true)
	}
}

// refresh has go-redis look for a shard's new master, in the background.
func (c *cluster) refresh() {
	if c != nil {
		c.client.ReloadState(c.store.ctx)
	}
}

func (c *cluster) laneFor(ctx context.Context, key string) *lane {
	if !c.mapped.Load() {
		return c.store.lane
	}
	master, err := c.client.MasterForKey(ctx, c.store.prefix+key)
	if err != nil {
		return c.store.lane
	}
	shard := master.Options().Addr
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lanes[shard] == nil {
		c.lanes[shard] = c.store.openLane(shard)
	}
	return c.lanes[shard]
}

// tagOf returns the part of a key that decides its slot.
func tagOf(key string) string {
	_, rest, _ := strings.Cut(key, "{")
	if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
		return tag
	}
	return key
}

// byTag groups calls so that the keys of each group share a slot.
func byTag(calls []*call) [][]*call {
	var groups [][]*call
	index := make(map[string]int, len(calls))
	for _, c := range calls {
		tag := tagOf(c.charges[0].Key)
		i, ok := index[tag]
		if !ok {
			i, index[tag], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], c)
	}
	return groups
}

// part is the charges of a request that one script can decide together.
type part struct {
	lane    *lane
	charges []ratelimit.Charge
	places  []int // each charge's index in the request
	err     error
}

// split divides charges by slot, and by pool: whether one pool must have room
// depends on the others, which its script cannot see.
func (c *cluster) split(ctx context.Context, charges []ratelimit.Charge, wanted func(int) bool) []*part {
	type partID struct {
		tag  string
		pool uint16
	}
	var parts []*part
	byID := map[partID]*part{}
	for i, charge := range charges {
		if !wanted(i) {
			continue
		}
		id := partID{tagOf(charge.Key), charge.Pool}
		p := byID[id]
		if p == nil {
			p = &part{lane: c.laneFor(ctx, charge.Key)}
			byID[id], parts = p, append(parts, p)
		}
		p.charges, p.places = append(p.charges, charge), append(p.places, i)
	}
	return parts
}

// spendParts runs parts in parallel, and puts what it learns in its place in results.
func spendParts(ctx context.Context, parts []*part, results []ratelimit.Result, giveUp time.Time) (err error) {
	var running sync.WaitGroup
	for _, p := range parts {
		running.Go(func() {
			var own []ratelimit.Result
			own, p.err = p.lane.spend(ctx, p.charges, giveUp)
			for i := range own {
				results[p.places[i]] = own[i]
			}
		})
	}
	running.Wait()
	for _, p := range parts {
		err = cmp.Or(err, p.err)
	}
	return err
}

// spend charges each slot on its own, and then takes back what the request as
// a whole turned out not to owe. In between, others may be refused for it.
func (c *cluster) spend(ctx context.Context, charges []ratelimit.Charge, giveUp time.Time) ([]ratelimit.Result, error) {
	tag := tagOf(charges[0].Key)
	if !slices.ContainsFunc(charges, func(other ratelimit.Charge) bool { return tagOf(other.Key) != tag }) {
		return c.laneFor(ctx, charges[0].Key).spend(ctx, charges, giveUp)
	}
	parts := c.split(ctx, charges, func(int) bool { return true })
	if slices.ContainsFunc(parts, func(p *part) bool { return p.lane.breaker.isOpen() }) {
		return nil, ErrUnavailable
	}
	// A client that hangs up must not leave its request half charged.
	steady := uncancelled{ctx}
	results := make([]ratelimit.Result, len(charges))
	err := spendParts(steady, parts, results, giveUp)

	owed := slices.Clone(results)
	ratelimit.Decide(charges, owed)
	c.undo(steady, charges, results, giveUp, func(i int) bool {
		unsettled := err != nil && charges[i].Overdraft == ratelimit.NoOverdraft
		return charges[i].Op == ratelimit.Spend && results[i].Charged && (!owed[i].Charged || unsettled)
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// undo takes back the charges that excess picks, and brings their results up
// to date. If it fails they stay charged, which can only under-admit.
func (c *cluster) undo(
	ctx context.Context, charges []ratelimit.Charge, results []ratelimit.Result, giveUp time.Time, excess func(int) bool,
) {
	// A window that shares a count shows the undo too.
	undoneKeys := map[string]bool{}
	parts := c.split(ctx, charges, func(i int) bool {
		if excess(i) {
			undoneKeys[charges[i].Key] = true
			return true
		}
		return charges[i].AlreadyCounted && undoneKeys[charges[i].Key]
	})
	for _, p := range parts {
		for i, place := range p.places {
			p.charges[i] = p.charges[i].Undo(results[place])
		}
	}
	undone := make([]ratelimit.Result, len(charges))
	_ = spendParts(ctx, parts, undone, giveUp)
	for i, after := range undone {
		if after.Charged {
			after.RetryAfter, after.WasEmpty, after.Charged = results[i].RetryAfter, results[i].WasEmpty, false
			results[i] = after
		}
	}
}

// uncancelled keeps a context's deadline in view, but never ends.
type uncancelled struct{ context.Context }

func (uncancelled) Done() <-chan struct{} { return nil }
func (uncancelled) Err() error            { return nil }
