package accounts_test

import (
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/transfer"
	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestASearchFindsTheRangeThatAClientIsIn(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		r.putRange("203.0.113.0/24", "deny")
		for search, want := range map[string]int{
			"203.0.113.5": 1, "203.0.113.5:4000": 1, "64:ff9b::203.0.113.5": 1, "[::ffff:203.0.113.5]:443": 1, "198.51.100.5:4000": 0,
		} {
			page, err := r.Ranges.List("api", accounts.Query{Search: search})
			rig.Must(t, err)
			if page.Total != want {
				t.Errorf("%s finds %d ranges, want %d", search, page.Total, want)
			}
		}
	})
}

func TestExpiredRangesAndKeysStopCounting(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		now := clock.NewManual(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
		r := start(t, e.newDatabase(t).on(now))
		r.mustImport("account,tier,key,expires_at\nacme,pro,$A,2030-03-01\nacme,pro,$B,2030-03-02", transfer.ImportOptions{})
		for cidr, change := range map[string]accounts.RangeChange{
			"0.0.0.0/0":     {Action: "deny", ExpiresAt: "2030-01-02"},
			"10.0.0.0/8":    {Action: "deny", ExpiresAt: "2030-03-02"},
			"10.1.0.0/16":   {Action: "deny", ExpiresAt: "2030-03-01"},
			"10.2.0.0/16":   {Action: "allow"},
			"2001:db8::/32": {Action: "allow"},
		} {
			_, err := r.Ranges.Put(t.Context(), "api", cidr, change)
			rig.Must(t, err)
		}
		r.expect(map[string]string{keyA: "acme/7", "11.0.0.1": "denied"})

		now.Set(time.Date(2030, 3, 1, 0, 0, 0, 0, time.UTC))
		r.expect(map[string]string{
			keyA: "unknown_key", keyB: "acme/7", "10.1.0.1": "denied", "10.2.0.1": "denied", "11.0.0.1": "/100", "2001:db8::1": "exempt",
		})
		r.putRange("192.0.2.1", "deny")
		if held := r.count("tollgate_ranges"); held != 5 {
			t.Errorf("%d ranges are held, want 5: the one that ended long ago is forgotten", held)
		}
		r.expectCopyOfTables()
	})
}
