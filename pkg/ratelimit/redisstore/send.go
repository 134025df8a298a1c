package redisstore

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// batchesOf packs calls into one batch or, where a script may not span hash
// tags, into one for each tag. It fails the calls that must be split first.
func (s *Store) batchesOf(calls []*call, p *packer) []*batch {
	if connection, mayMix := s.endpoint.mayMixTags(); mayMix {
		b := p.pack(calls, s.testTime())
		b.spansTags, b.connection = true, connection
		return []*batch{b}
	}
	var groups [][]*call
	for _, c := range calls {
		if !oneTag(c.charges) {
			c.err = errMustSplit
			continue
		}
		tag := tagOf(c.charges[0].Key)
		at, found := p.tags[tag]
		if !found {
			at, p.tags[tag], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], c)
	}
	clear(p.tags)
	batches := make([]*batch, len(groups))
	for i, group := range groups {
		batches[i] = p.pack(group, s.testTime())
	}
	return batches
}

// send runs the batches. If their shard's master is known they go straight there,
// which spares go-redis the routing of each. Those that it turns away, because a
// slot has moved or the master is one no more, are routed after all.
//
// Redis forgets scripts on a restart, a failover or SCRIPT FLUSH. A batch that
// met that has not run, and goes again with the text.
func (s *Store) send(ctx context.Context, batches []*batch, master *redis.Client) {
	ctx, cancel := context.WithTimeout(ctx, RoundTripTimeout(s.options.Timeout))
	defer cancel()
	if master != nil {
		s.exec(ctx, master, batches, false)
		s.exec(ctx, s.client, failedWith(batches, misdirected), false)
	} else {
		s.exec(ctx, s.client, batches, false)
	}
	s.exec(ctx, s.client, failedWith(batches, unknownScript), true)
}

func failedWith(batches []*batch, is func(error) bool) (failed []*batch) {
	for _, b := range batches {
		if err := b.cmd.Err(); err != nil && is(err) {
			failed = append(failed, b)
		}
	}
	return failed
}

// exec leaves each batch's reply or error in its command.
func (s *Store) exec(ctx context.Context, client redis.UniversalClient, batches []*batch, withText bool) {
	switch len(batches) {
	case 0:
		return
	case 1:
		_ = client.Process(ctx, batches[0].command(ctx, s, withText))
		return
	}
	pipe := client.Pipeline()
	for _, b := range batches {
		_ = pipe.Process(ctx, b.command(ctx, s, withText))
	}
	_, _ = pipe.Exec(ctx)
}

// runDirectly sends each request as a script of its own, past the queues and on
// Redis's clock. The master may be nil. It returns their results, and the first error.
func (s *Store) runDirectly(ctx context.Context, master *redis.Client, requests ...[]ratelimit.Charge) ([]ratelimit.Result, error) {
	p := newPacker()
	batches := make([]*batch, len(requests))
	for i, charges := range requests {
		batches[i] = p.pack([]*call{{charges: charges}}, 0)
	}
	s.send(ctx, batches, master)
	var results []ratelimit.Result
	for _, b := range batches {
		if err := new(replayer).replay(b); err != nil {
			return nil, err
		}
		results = slices.Concat(results, b.calls[0].results)
	}
	return results, nil
}
