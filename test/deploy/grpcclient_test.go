package deploy

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// The chart's filters are the files of envoy/istio, so this covers both.
func TestEnvoyWithEachIstioFilterGivesGRPCCodes(t *testing.T) {
	for kind := range contexts {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			g := rig.StartTollgate(t, "--rules", rig.Write(t, "rules.yaml", slowRules))
			proxy := startProxy(t, rendered(t, kind, 1), defaultHost, rig.StartBackend(t, nil), g)
			client := rig.Dial(t, proxy.Addr)
			expect := func(want codes.Code, metadata ...string) {
				t.Helper()
				if got, _ := client.CheckHealth(metadata...); got.Code() != want {
					t.Errorf("%q gets %v, want %v", metadata, got, want)
				}
			}

			expectStatuses(t, proxy, []string{"x-api-key", "good"}, 200, 200, 200)
			expect(codes.ResourceExhausted, "x-api-key", "good")
			expect(codes.Unauthenticated, "x-api-key", "made-up")
			expect(codes.PermissionDenied, "x-forwarded-for", "203.0.113.5")
			g.Kill()
			expect(codes.Unavailable, "x-api-key", "good")
		})
	}
}
