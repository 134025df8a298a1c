package main

import (
	"context"

	"github.com/tollgate-rls/tollgate/internal/redisconn"
)

// watchEvictions warns of a Redis that may evict keys, and counts those that it
// does. split reports whether the address may hide several servers.
func (u *usageStore) watchEvictions(ctx context.Context, r *replica, split func() bool) {
	evictions := redisconn.NewEvictions(u.client, u.prefix, split, r.log)
	r.metrics.WatchEvictions(evictions.Total)
	r.background.Go(func() { evictions.Run(ctx) })
}
