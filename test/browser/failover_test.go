//go:build browser

package browser

import (
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestChangesMadeDuringASentinelFailoverHold(t *testing.T) {
	t.Parallel()
	const key, spare = "hush-failover-0123456789", "hush-spare-0123456789"
	group, file := rig.StartSentinel(t), rig.Write(t, "api.yaml", rules)
	stores := []string{
		"--redis-url", group.Sentinel.URL() + "?master_name=main", "--redis-mode=sentinel", "--store-timeout", "1s",
		"--database-url", rig.SQLiteURL(t),
	}
	s := startSession(t, file, stores...)
	other := rig.StartTollgate(t, append(stores, "--rules", file)...)
	envoy := rig.StartGateway(t, rig.Edit(t, rig.Bootstrap(t), "timeout: 1s\n                      failure", "timeout: 30s\n                      failure"),
		rig.StartBackend(t, nil).Addr, other)
	expect := func(key string, status int) {
		t.Helper()
		if got := envoy.Get("/", "x-api-key", key).Status; got != status {
			t.Fatalf("the other replica gives %d, want %d", got, status)
		}
	}
	s.byAPI("POST", "api/import", "account,tier,key\nann,free,"+spare)
	s.byAPI("PUT", "api/accounts/ann/usage", `{"used": 2}`)
	s.open("account?id=ann", "ann")
	s.See(gauge(1, 3))
	rig.Eventually(t, "the usage is replicated", func() bool { return group.Replica.Do("DBSIZE") == group.Master.Do("DBSIZE") })

	// The one sentinel cannot reach a quorum of two, so the failover is sure to last until the changes are made.
	group.Sentinel.Do("SENTINEL", "SET", "main", "quorum", "2")
	group.Master.Kill()
	s.See(`//section[header/h2="Limits"]` + text("This is not current"))
	s.Click(button("Revoke"))
	s.confirm("Revoke key")
	s.byAPI("POST", "api/accounts/ann/keys", `{"key": "`+key+`"}`)
	s.Click(button("Suspend"))
	s.confirm("Suspend")
	// To wait by sending requests would spend the account's limit.
	rig.Eventually(t, "the other replica follows", func() bool {
		return strings.Contains(other.MustAdmin("GET", "/domains/api/accounts/ann", ""), `"suspended":true`)
	})
	expect(spare, 401)
	expect(key, 403)
	s.Click(button("Reset usage"))
	s.Click("//dialog" + button("Reset usage"))
	s.See("//dialog" + text("was not made"))
	s.photograph("failover")
	group.Sentinel.Do("SENTINEL", "SET", "main", "quorum", "1")

	s.seeNo(text("This is not current"))
	if role := group.Replica.Do("ROLE"); !strings.Contains(role, "master") {
		t.Fatalf("the gauges are back, but the replica is %s", role)
	}
	s.See(gauge(1, 3))
	s.confirm("Reset usage")
	s.See(gauge(3, 3))
	s.See(button("Resume"))
	expect(spare, 401)
	expect(key, 403)
}
