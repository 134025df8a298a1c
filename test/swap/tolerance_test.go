package swap

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

const poolRules = `
domain: d
descriptors:
  - {key: api_key, value: sk_hunter2, detailed_metric: true, rate_limit: {unit: year, requests_per_unit: 1}}
  - {key: spare, rate_limit: {unit: year, requests_per_unit: 2}}
`

// envoyproxy/ratelimit starts and limits with each of these variables and arguments, and with rules at that path.
func TestWhatTheOtherServiceStartsWith(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", rig.FreeAddr(t))
	rig.Must(t, err)
	defer func() { _ = taken.Close() }()
	root := t.TempDir()
	rig.MountVolume(t, root+"/ratelimit", map[string]string{"config.yaml": poolRules})
	g := newRatelimit(t, "RUNTIME_ROOT="+root+" RUNTIME_SUBDIRECTORY=ratelimit RUNTIME_IGNOREDOTFILES=true"+
		" REDIS_SOCKET_TYPE=tcp REDIS_URL=redis://:hunter2@"+rig.StartRedis(t, "--requirepass", "hunter2").Addr+"/1?timeout=5s"+
		" LOG_FORMAT=console LIMIT_RESPONSE_HEADERS_ENABLED=true LIMIT_LIMIT_HEADER= CACHE_KEY_PREFIX={edge} QUOTA_MODE=true"+
		" USE_PROMETHEUS=true PROMETHEUS_ADDR="+taken.Addr().String()+patient)
	g.Args = []string{"/bin/ratelimit", "--verbose"}
	g.Start()
	caller := rig.Dial(t, g.GRPCAddr)

	t.Run("it limits, with every rule a quota pool", func(t *testing.T) {
		for i, want := range []bool{true, true, false} {
			response := caller.Ask("d", "api_key=sk_hunter2", "spare=1")
			if rig.Admitted(response) != want || rig.Degraded(response) || response.ResponseHeadersToAdd[0].Key != "RateLimit-Remaining" {
				t.Errorf("call %d gets %v", i+1, response)
			}
		}
	})
	t.Run("it says what it changed", func(*testing.T) {
		g.WaitForLog("its keys start with (edge)")
		g.WaitForLog("arguments are ignored")
		g.WaitForLog("PROMETHEUS_ADDR: listen tcp")
	})
	t.Run("the debug port answers, with no secret and no profiler", func(t *testing.T) {
		for path, want := range map[string]string{
			"/":            "/rlconfig",
			"/healthcheck": "/rlconfig",
			"/stats":       `memstats: {"Alloc":`,
			"/rlconfig":    "d.spare: unit=YEAR requests_per_unit=2, shadow_mode: false, quota_mode: true\n",
		} {
			if got := debugGet(t, g, path); got.Status != 200 || !strings.Contains(got.Body, want) || strings.Contains(got.Body, "hunter2") {
				t.Errorf("%s gets %+v", path, got)
			}
		}
		for _, path := range []string{"/debug/pprof/", "/debug/pprof/heap", "/debug/pprof/cmdline"} {
			if got := debugGet(t, g, path).Status; got != 404 {
				t.Errorf("%s gets %d", path, got)
			}
		}
	})
	t.Run("a new file beside the folder is loaded", func(t *testing.T) {
		rig.Must(t, os.WriteFile(root+"/ratelimit/config.more", []byte(oneCallRules), 0o600))
		rig.Eventually(t, "its limit holds", func() bool { return !rig.Admitted(caller.Ask("api", "user=ann")) })
	})
}

func TestABrokenFileBesideTheFolderIsNamed(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	rig.MountVolume(t, root+"/ratelimit", map[string]string{"config.yaml": "domain: d\ndescriptor: []"})
	expectNoStart(t, "RUNTIME_ROOT="+root+" RUNTIME_SUBDIRECTORY=ratelimit", "config.yaml:2:1: unknown key")
}
