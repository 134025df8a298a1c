package redisstore

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// batchesOf packs calls into one batch or, where a script may not span hash tags,
// into one for each tag. There, a call with several tags gets errMustSplit.
func (s *Store) batchesOf(calls []*call, p *packer, given givenTimes) []*batch {
	if connection, may := s.endpoint.maySpanTags(); may {
		b := p.pack(calls, given)
		b.spansTags, b.connection = true, connection
		return []*batch{b}
	}
	var callsByTag [][]*call
	for _, c := range calls {
		if !haveOneTag(c.charges) {
			c.err = errMustSplit
			continue
		}
		tag := tagOf(c.charges[0].Key)
		index, found := p.tagIndexes[tag]
		if !found {
			index = len(callsByTag)
			p.tagIndexes[tag] = index
			callsByTag = append(callsByTag, nil)
		}
		callsByTag[index] = append(callsByTag[index], c)
	}
	clear(p.tagIndexes)
	batches := make([]*batch, len(callsByTag))
	for i := range callsByTag {
		batches[i] = p.pack(callsByTag[i], given)
	}
	return batches
}

// send runs the batches, and leaves the reply or the error in each one's command.
//
// If their shard's master is known they go straight there, which spares go-redis
// the routing of each. If it turns one away, because a slot has moved or it is no
// longer a master, go-redis routes that one.
//
// Redis forgets scripts on a restart, a failover or SCRIPT FLUSH. A batch that
// meets that has not run, and goes again with the script's text.
func (s *Store) send(ctx context.Context, batches []*batch, master *redis.Client) {
	const byHash, withText = false, true
	ctx, cancel := context.WithTimeout(ctx, RoundTripTimeout(s.options.Timeout))
	defer cancel()
	if master != nil {
		s.exec(ctx, master, batches, byHash)
		s.exec(ctx, s.client, failedWith(batches, isWrongNode), byHash)
	} else {
		s.exec(ctx, s.client, batches, byHash)
	}
	s.exec(ctx, s.client, failedWith(batches, isUnknownScript), withText)
}

// failedWith returns the batches whose error matches.
func failedWith(batches []*batch, matches func(error) bool) (failed []*batch) {
	for _, b := range batches {
		if err := b.cmd.Err(); err != nil && matches(err) {
			failed = append(failed, b)
		}
	}
	return failed
}

// exec sends the batches through one client. It ignores the errors that go-redis
// returns, since each is also in its batch's command.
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

// runDirectly sends each request as a batch of its own, with no queue and on Redis's
// clock. The master may be nil. It returns the results of all requests, or the first error.
func (s *Store) runDirectly(ctx context.Context, master *redis.Client, requests ...[]ratelimit.Charge) ([]ratelimit.Result, error) {
	p := newPacker()
	batches := make([]*batch, len(requests))
	for i, charges := range requests {
		batches[i] = p.pack([]*call{{charges: charges}}, givenTimes{expected: s.givenTimes().expected})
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
