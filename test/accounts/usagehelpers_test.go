package accounts_test

import (
	"encoding/json"
	"maps"
	"testing"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// replica is a running Tollgate and a gRPC client of it.
type replica struct {
	*rig.Tollgate
	t      *testing.T
	caller *rig.Caller
	// redis is nil if usage is kept in memory.
	redis *rig.Redis
}

// startReplica starts Tollgate on the store "memory" or "redis".
func startReplica(t *testing.T, store, ruleText string, args ...string) *replica {
	t.Helper()
	avoidMidnight()
	r := &replica{t: t}
	args = append(args, "--rules", rig.Write(t, "api.yaml", ruleText))
	if store == "redis" {
		r.redis = rig.StartRedis(t)
		args = append(args, "--redis-url", r.redis.URL(), "--database-url", rig.SQLiteURL(t), "--store-timeout", "30s")
	}
	r.Tollgate = rig.StartTollgate(t, args...)
	r.caller = rig.Dial(t, r.GRPCAddr)
	return r
}

// onEachStore runs a test against a replica that keeps usage in memory, and one that keeps it in Redis.
func onEachStore(t *testing.T, ruleText string, test func(*testing.T, *replica)) {
	for _, store := range []string{"memory", "redis"} {
		t.Run(store, func(t *testing.T) { test(t, startReplica(t, store, ruleText)) })
	}
}

// spend makes a call in which each descriptor has a cost of its own.
func (r *replica) spend(cost uint64, descriptors ...string) *rlsv3.RateLimitResponse {
	r.t.Helper()
	request := rig.Request("api", descriptors...)
	for _, descriptor := range request.Descriptors {
		descriptor.HitsAddend = wrapperspb.UInt64(cost)
	}
	response, err := r.caller.ShouldRateLimit(r.t.Context(), request)
	rig.Must(r.t, err)
	return response
}

// remaining looks at a descriptor's tightest limit, and spends nothing.
func (r *replica) remaining(descriptor string) uint32 {
	r.t.Helper()
	return r.spend(0, descriptor).Statuses[0].LimitRemaining
}

// limitUsage is one limit in the admin API's answer about usage.
type limitUsage struct {
	Name                  string
	Size, Used, Remaining uint64
	ResetAt               time.Time `json:"reset_at"`
}

func (r *replica) usage(account string) []limitUsage {
	r.t.Helper()
	var answer struct{ Limits []limitUsage }
	rig.Must(r.t, json.Unmarshal([]byte(admin(r.t, r.Tollgate, "GET", "/accounts/"+account+"/usage", "")), &answer))
	return answer.Limits
}

// wantUsed checks what an account has used of each of its limits, by name.
func (r *replica) wantUsed(account string, want map[string]uint64) {
	r.t.Helper()
	got := map[string]uint64{}
	for _, limit := range r.usage(account) {
		got[limit.Name] = limit.Used
	}
	if !maps.Equal(got, want) {
		r.t.Errorf("%s has used %v, want %v", account, got, want)
	}
}

func (r *replica) putAccount(account, body string) {
	r.t.Helper()
	admin(r.t, r.Tollgate, "PUT", "/accounts/"+account, body)
}
