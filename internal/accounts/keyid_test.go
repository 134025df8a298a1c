package accounts_test

import (
	"testing"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

func TestAMatchHasTheIDOfAKnownKey(t *testing.T) {
	r := start(t, engine(sqlite).newDatabase(t))
	r.put("ann", `{"tier": "free"}`)
	r.put("bob", `{"tier": "free", "suspended": true}`)
	r.addKey("ann", "working")
	r.addKey("ann", "revoked")
	r.addKey("bob", "suspended")
	r.revoke("revoked")

	var plan descriptors.Plan
	for key, want := range map[string]string{
		"working": idOf("working"), "revoked": idOf("revoked"), "suspended": idOf("suspended"),
		"listed-key": idOf("listed-key"), "invented": "",
	} {
		r.rules.Plan(requestOf("api_key", key), r.Live, &plan)
		if got := plan.Matches[0].KeyID; got != want {
			t.Errorf("%s has the id %q, want %q", key, got, want)
		}
	}

	live, _ := r.Live.In("api")
	digest := descriptors.DigestOf("working")
	if allocations := testing.AllocsPerRun(100, func() { plan.Matches[0].KeyID = live.Key(digest).ID }); allocations != 0 {
		t.Errorf("looking a key up takes %v allocations", allocations)
	}
}
