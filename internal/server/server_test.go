package server_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/tollgate-rls/tollgate/internal/server"
	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// runReplica runs a whole replica in this process until the test ends, and returns its settings.
func runReplica(t *testing.T, now clock.Clock, rules string, edits ...func(*server.Settings)) server.Settings {
	var given server.Settings
	given.AddFlags(pflag.NewFlagSet("", pflag.ContinueOnError))
	given.Rules.Path = rig.Write(t, "rules.yaml", rules)
	given.StateDir = server.StateDir(t.TempDir())
	given.Listeners.GRPCAddr = rig.FreeAddr(t)
	given.Listeners.HTTPAddr = rig.FreeAddr(t)
	given.Admin.Addr = rig.FreeAddr(t)
	for _, edit := range edits {
		edit(&given)
	}

	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		log := slog.New(slog.NewTextHandler(t.Output(), nil))
		err := server.Run(ctx, server.Options{Settings: given, Log: log, Console: server.Console{Writer: io.Discard}, Clock: now})
		if err != nil {
			t.Errorf("the replica failed: %v", err)
		}
	}()
	t.Cleanup(func() {
		stop()
		<-stopped
	})

	rig.Eventually(t, "the replica is ready", func() bool {
		response, err := rig.Try(http.MethodGet, "http://"+given.Listeners.HTTPAddr+"/readyz", "")
		return err == nil && response.Status == http.StatusOK
	})
	return given
}

func TestAWindowEndsByTheReplicasClock(t *testing.T) {
	manual := clock.NewManual(time.Date(2031, time.January, 31, 23, 0, 0, 0, time.UTC))
	given := runReplica(t, manual.Now, "domain: d\ndescriptors: [{key: user, rate_limit: {requests_per_unit: 1, unit: month}}]")
	envoy := rig.Dial(t, given.Listeners.GRPCAddr)

	for i, step := range []struct {
		advance  time.Duration
		admitted bool
		reset    time.Duration
	}{
		{advance: 0, admitted: true, reset: time.Hour},
		{advance: time.Hour - time.Second, admitted: false, reset: time.Second},
		{advance: time.Second, admitted: true, reset: 28 * 24 * time.Hour},
	} {
		manual.Advance(step.advance)
		response := envoy.Ask("d", "user=ann")
		if rig.Admitted(response) != step.admitted || response.Statuses[0].DurationUntilReset.AsDuration() != step.reset {
			t.Errorf("step %d: got %v, want %+v", i+1, response, step)
		}
	}
}

func TestTheDefaultAdminPortGivesWayToAPublicOne(t *testing.T) {
	// No setting has an origin here, so this address stands for the default.
	onAdminPort := func(given *server.Settings) { given.Listeners.GRPCAddr = given.Admin.Addr }
	given := runReplica(t, clock.NewManual(time.Now()).Now, "domain: d\ndescriptors: [{key: user, rate_limit: {requests_per_unit: 0, unit: day}}]", onAdminPort)
	if response := rig.Dial(t, given.Admin.Addr).Ask("d", "user=ann"); rig.Admitted(response) {
		t.Errorf("got %v, want a refusal", response)
	}
}
