package redisstore

import (
	"context"
	"errors"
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

// send runs the batches. Redis forgets scripts on a restart, a failover or
// SCRIPT FLUSH; a batch that met that has not run, and goes again with the text.
func (s *Store) send(ctx context.Context, batches []*batch) {
	ctx, cancel := context.WithTimeout(ctx, RoundTripTimeout(s.options.Timeout))
	defer cancel()
	s.exec(ctx, batches, false)
	var unrun []*batch
	for _, b := range batches {
		if err := b.cmd.Err(); err != nil && (errors.Is(err, redis.ErrNoScript) || redis.HasErrorPrefix(err, "NOSCRIPT")) {
			unrun = append(unrun, b)
		}
	}
	if len(unrun) > 0 {
		s.exec(ctx, unrun, true)
	}
}

// exec leaves each batch's reply or error in its command.
func (s *Store) exec(ctx context.Context, batches []*batch, withText bool) {
	if len(batches) == 1 {
		_ = s.client.Process(ctx, batches[0].command(ctx, s, withText))
		return
	}
	pipe := s.client.Pipeline()
	for _, b := range batches {
		_ = pipe.Process(ctx, b.command(ctx, s, withText))
	}
	_, _ = pipe.Exec(ctx)
}

// runDirectly sends each request as a script of its own, past the queues and on
// Redis's clock. It returns their results, and the first error.
func (s *Store) runDirectly(ctx context.Context, requests ...[]ratelimit.Charge) ([]ratelimit.Result, error) {
	p := newPacker()
	batches := make([]*batch, len(requests))
	for i, charges := range requests {
		batches[i] = p.pack([]*call{{charges: charges}}, 0)
	}
	s.send(ctx, batches)
	var results []ratelimit.Result
	for _, b := range batches {
		if err := b.replay(); err != nil {
			return nil, err
		}
		results = slices.Concat(results, b.calls[0].results)
	}
	return results, nil
}
