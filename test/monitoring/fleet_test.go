package monitoring

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/observe/fleet"
	"github.com/tollgate-rls/tollgate/internal/observe/metrics"
	"github.com/tollgate-rls/tollgate/test/rig"
)

const fleetRules = `
domain: api
tiers: {free: {name: rate, capacity: 10, refill_rate: 1/day}}
api_keys: [{key: hush-key-of-ann, account: ann, tier: free}]
descriptors: [{key: api_key, tier_from: api_keys}]
`

func viewFrom(t *testing.T, replica *rig.Tollgate) (view fleet.View) {
	t.Helper()
	rig.Must(t, json.Unmarshal([]byte(replica.Admin("GET", "/fleet?seconds=3600", "").Body), &view))
	return view
}

// listed returns how a view lists a replica.
func listed(view fleet.View, replica *rig.Tollgate) fleet.Replica {
	place := slices.IndexFunc(view.Replicas, func(r fleet.Replica) bool { return r.Address == replica.GRPCAddr })
	if place < 0 {
		return fleet.Replica{}
	}
	return view.Replicas[place]
}

func TestTheOverviewOfThreeReplicasWithRedisAlone(t *testing.T) {
	t.Parallel()
	redis, file := rig.StartRedis(t), rig.Write(t, "api.yaml", fleetRules)
	replicas := rig.StartTogether(t, 3, "--rules", file, "--redis-url", redis.URL(), "--store-timeout", "5s")
	stays, stops, killed := replicas[0], replicas[1], replicas[2]
	for i, replica := range replicas {
		caller := rig.Dial(t, replica.GRPCAddr)
		for range 10 * (i + 1) {
			caller.Ask("api", "api_key=hush-key-of-ann", "remote_address=192.0.2.1")
			caller.Ask("api", "api_key=hush-invented", "remote_address=203.0.113.7")
		}
	}

	sent := metrics.Requests{Allowed: 10, Refused: 110}
	for _, replica := range replicas {
		rig.Eventually(t, "the totals are the traffic", func() bool { return viewFrom(t, replica).Requests == sent })
		view := viewFrom(t, replica)
		got := fmt.Sprintln(len(view.Replicas), view.Accounts[0].Account, view.Accounts[0].Count, view.Addresses[0].Address, view.Addresses[0].Count)
		if want := "3 ann 50 203.0.113.7/32 60\n"; got != want || !listed(view, replica).Answering {
			t.Errorf("got %s, want %s from %+v", got, want, view.Replicas)
		}
	}

	// A replica's load error reaches the others.
	rig.Must(t, os.WriteFile(file, []byte(rig.Edit(t, fleetRules, "tier: free}", "tier: fre}")), 0o600))
	stops.Signal(syscall.SIGHUP)
	rig.Eventually(t, "the error is listed", func() bool { return strings.Contains(listed(viewFrom(t, stays), stops).Rules.Error, "api.yaml:4") })

	// A request just before a shutdown counts too.
	killed.Kill()
	rig.Dial(t, stops.GRPCAddr).Ask("api", "api_key=hush-invented")
	stops.Stop()
	sent.Refused++
	if view := viewFrom(t, stays); view.Requests != sent || listed(view, stops).Presence != fleet.Stopped {
		t.Errorf("after a shutdown: got %+v from %+v", view.Requests, view.Replicas)
	}
	rig.Eventually(t, "the killed replica is silent", func() bool { return listed(viewFrom(t, stays), killed).Presence == fleet.Silent })
	if view := viewFrom(t, stays); view.Requests != sent || view.Incomplete || view.Unlisted != 0 {
		t.Errorf("after a kill: got %+v", view)
	}

	states := redis.Client.Keys(t.Context(), "tg1:fleet:*").Val()
	if len(states) < len(replicas) {
		t.Errorf("Redis has only %v", states)
	}
	for _, key := range states {
		if value := redis.Do("GET", key); strings.Contains(value, "hush") {
			t.Errorf("%s has an API key: %s", key, value)
		}
	}

	redis.Kill()
	rig.Eventually(t, "the outage is said", func() bool { return viewFrom(t, stays).Error != "" })
	if view := viewFrom(t, stays); view.Requests != sent || listed(view, killed).Presence != fleet.Unknown {
		t.Errorf("without Redis: got %+v from %+v", view.Requests, view.Replicas)
	}
}
