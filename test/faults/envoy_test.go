package faults

import (
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestEnvoyFailsNoRequestWhileReplicasRestart(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t)
	replicas := []*rig.Tollgate{startReplica(t, redis.URL(), "--drain-time=3s"), startReplica(t, redis.URL(), "--drain-time=3s")}
	envoy := rig.StartGateway(t, rig.Bootstrap(t), rig.StartBackend(t, nil).Addr, replicas...)
	keepDoing(t, func(int) {
		if response, err := rig.Try("GET", "http://"+envoy.Addr, "", "x-api-key", "k"); response.Status != 200 {
			t.Errorf("a request got %+v, %v", response, err)
		}
	})
	for _, replica := range replicas {
		inUse := func() bool { return replica.Metric("tollgate_requests_total") > 20 }
		rig.Eventually(t, "the replica gets calls", inUse)
		if code := replica.Stop(); code != 0 {
			t.Errorf("the replica ended with %d", code)
		}
		replica.Start()
		rig.Eventually(t, "the replica gets calls again", inUse)
	}
}

func TestShutdownDropsReadinessAndFinishesHeldCalls(t *testing.T) {
	t.Parallel()
	paced := rig.Write(t, "rules.yaml", `{domain: d, descriptors: [{key: a, rate_limit: {capacity: 9, leak_rate: 0.5, max_delay: 3s}}]}`)
	replica := rig.StartTollgate(t, "--rules", paced, "--drain-time=1h")
	caller := rig.Dial(t, replica.GRPCAddr)
	replica.Signal(syscall.SIGTERM)
	rig.Eventually(t, "the replica is not ready", func() bool { return replica.Get("/readyz").Status == 503 })
	if replica.Get("/healthcheck").Status != 200 || !rig.Admitted(caller.Ask("d", "a=1")) {
		t.Error("a draining replica should be alive and answer")
	}

	held := make(chan error)
	go func() {
		_, err := caller.ShouldRateLimit(t.Context(), rig.Request("d", "a=1"))
		held <- err
	}()
	rig.Eventually(t, "a call is being held", func() bool { return replica.Metric("tollgate_requests_total") == 2 })
	if code, err := replica.Stop(), <-held; code != 0 || err != nil {
		t.Errorf("the replica ended with %d, and the held call with %v", code, err)
	}
}

func TestEnvoyCutsOffAFailingBackendAndLetsItBackIn(t *testing.T) {
	t.Parallel()
	var healthy atomic.Bool
	backend := rig.StartBackend(t, func(w http.ResponseWriter, _ *http.Request) {
		if !healthy.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	envoy := rig.StartGateway(t, rig.Bootstrap(t), backend.Addr, startReplica(t, rig.StartRedis(t).URL()))
	rig.Eventually(t, "the backend is ejected", func() bool {
		response := envoy.Get("/", "x-api-key", "k")
		return response.Status == 503 && strings.Contains(response.Body, "no healthy upstream")
	})
	if got := len(backend.Arrivals()); got < 20 {
		t.Errorf("the backend was ejected after only %d failures", got)
	}
	healthy.Store(true)
	rig.Eventually(t, "the backend is back", func() bool { return envoy.Get("/", "x-api-key", "k").Status == 200 })
}

func TestEnvoyPingsAreWelcome(t *testing.T) {
	t.Parallel()
	admin := rig.FreeAddr(t)
	replica := rig.StartTollgate(t)
	eager := rig.Edit(t, rig.Bootstrap(t), "{interval: 10s, timeout: 5s}", "{interval: 0.01s, timeout: 30s}")
	envoy := rig.StartEnvoy(t, eager, map[string]string{
		"tollgate-1:8081": replica.GRPCAddr, "tollgate-2:8081": replica.GRPCAddr, "127.0.0.1:9901": admin,
	})
	envoy.Get("/", "x-api-key", "made-up")
	stat := func(name string) int {
		line := rig.Fetch(t, "GET", "http://"+admin+"/stats?filter=cluster.tollgate."+name+"$", "").Body
		count, err := strconv.Atoi(strings.Fields(line)[1])
		rig.Must(t, err)
		return count
	}
	rig.Eventually(t, "seconds of pings have passed", func() bool { return stat("health_check.attempt") > 6 })
	if closed := stat("upstream_cx_destroy"); closed > 0 {
		t.Errorf("pings got %d connections closed", closed)
	}
}
