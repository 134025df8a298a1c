package fleet_test

import (
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/internal/engine"
	"github.com/tollgate-rls/tollgate/internal/observe/activity"
	"github.com/tollgate-rls/tollgate/internal/observe/fleet"
	"github.com/tollgate-rls/tollgate/internal/observe/metrics"
	"github.com/tollgate-rls/tollgate/internal/rules/active"
	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// replica is a member whose requests, health and clock the test sets.
type replica struct {
	*fleet.Member
	t        *testing.T
	health   fleet.Health
	clock    *clock.Manual
	metrics  *metrics.Metrics
	recorder *activity.Recorder
}

// newReplica returns a replica whose clock starts that far from the machine's, which is also Redis's.
func newReplica(t *testing.T, name string, client redis.UniversalClient, offset time.Duration) *replica {
	log := slog.New(slog.DiscardHandler)
	r := &replica{t: t, clock: clock.NewManual(time.Now().Add(offset)), metrics: metrics.New(active.New(log))}
	r.health = fleet.Health{Replica: name, Version: "v1", StartedAt: r.clock.Now(), Rules: fleet.RulesStatus{Version: "r1"}}
	r.recorder = activity.New(r.metrics, r.clock.Now)
	r.Member = fleet.New(fleet.Options{
		Health: func() fleet.Health { return r.health }, Activity: r.recorder, Redis: client, Clock: r.clock.Now, Log: log,
	})
	return r
}

// refuse counts refusals of an address.
func (r *replica) refuse(times int, address string) {
	event := engine.Event{Domain: "d", Summary: engine.Summary{Reason: "unknown_key", Client: netip.MustParsePrefix(address + "/32")}}
	for range times {
		r.metrics.Observe(r.t.Context(), event)
		r.recorder.Observe(r.t.Context(), event)
	}
}

func (r *replica) pass(seconds int) {
	for range seconds {
		r.clock.Advance(time.Second)
		r.recorder.Tick()
	}
}

func (r *replica) publish() {
	r.t.Helper()
	rig.Must(r.t, r.Publish(r.t.Context()))
}

// want checks the refusals of a span, the most refused address, and each replica's presence.
func (r *replica) want(span time.Duration, want string) fleet.View {
	r.t.Helper()
	view := r.View(r.t.Context(), span)
	parts := []string{fmt.Sprint(view.Requests.Refused)}
	if len(view.Addresses) > 0 {
		parts = append(parts, fmt.Sprintf("%s:%d", view.Addresses[0].Address, view.Addresses[0].Count))
	}
	for _, listed := range view.Replicas {
		parts = append(parts, fmt.Sprintf("%s:%s", listed.Replica, listed.Presence))
	}
	if view.Incomplete {
		parts = append(parts, "incomplete")
	}
	if view.Error != "" {
		parts = append(parts, "error")
	}
	if got := strings.Join(parts, " "); got != want {
		r.t.Errorf("%s, over %v:\ngot  %s\nwant %s", r.health.Replica, span, got, want)
	}
	return view
}
