package accounts_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestAccountsSurviveKillingEverything(t *testing.T) {
	for _, store := range []string{"file", "redis"} {
		t.Run(store, func(t *testing.T) {
			g := rig.NewTollgate(t, rules(t))
			everything := []*rig.Process{g.Process}
			if store == "redis" {
				redis := rig.StartRedis(t, "--appendonly", "yes", "--appendfsync", "always")
				g.Args, everything = append(g.Args, "--redis-url", redis.URL()), []*rig.Process{redis.Process, g.Process}
			}
			g.Start()
			g.WaitUntilReady()
			kept, revoked := newKey(t, g, "acme", "pro"), newKey(t, g, "acme", "pro")
			admin(t, g, "DELETE", "/keys/"+revoked.ID, "")
			for _, process := range everything {
				process.Kill()
			}
			for _, process := range everything {
				process.Start()
			}
			g.WaitUntilReady()

			backup := filepath.Join(t.TempDir(), "backup.jsonl")
			run(t, g, "accounts", "export", backup)
			restored := rig.StartTollgate(t, rules(t), "--redis-url", rig.StartRedis(t).URL())
			wantText(t, run(t, restored, "accounts", "restore", backup), "Restored 8 of 8 records")
			for _, replica := range []*rig.Tollgate{g, restored} {
				wantStanding(t, replica, kept, "pro")
				wantStanding(t, replica, revoked, "unknown_key")
			}
		})
	}
}

func TestAnOutageForgetsNobodyAndAnEmptyRedisIsRefilled(t *testing.T) {
	redis := rig.StartRedis(t)
	args := []string{rules(t), "--redis-url", redis.URL()}
	old := rig.StartTollgate(t, args...)
	k := newKey(t, old, "acme", "pro")
	redis.Kill()

	deployed := rig.NewTollgate(t, args...)
	deployed.Start()
	wantStanding(t, old, k, "pro")
	wantStanding(t, deployed, k, "unavailable")
	if was, is := old.Get("/readyz").Status, deployed.Get("/readyz").Status; was != 200 || is != 503 {
		t.Errorf("/readyz is %d with the keys and %d without", was, is)
	}
	for path, body := range map[string]string{"/accounts/acme": `{"tier": "free"}`, "/accounts/acme/usage": `{"used": 0}`} {
		if response := old.Admin("PUT", "/domains/api"+path, body); response.Status != 503 {
			t.Errorf("%s without Redis: %d %s", path, response.Status, response.Body)
		}
	}
	keyless := rig.Write(t, "api.yaml", "domain: api\ndescriptors: [{key: remote_address}]")
	rig.StartTollgate(t, "--rules", keyless, "--redis-url", redis.URL())

	redis.Start()
	old.WaitForLog("ACCOUNTS WERE LOST AND ARE WRITTEN BACK")
	awaitStanding(t, deployed, k, "pro")
	deployed.WaitUntilReady()
}

func TestInventedKeysNeverReachRedis(t *testing.T) {
	redis := rig.StartRedis(t)
	g := rig.StartTollgate(t, rules(t), "--redis-url", redis.URL())
	newKey(t, g, "acme", "pro")
	// Polls use few connections and few bytes; a flood that got through would dwarf them.
	const flood = 1000
	caller, before := rig.Dial(t, g.GRPCAddr), redis.Stat("total_commands_processed")
	for i := range flood {
		if rig.Admitted(caller.Ask("api", fmt.Sprint("api_key=invented-", i))) {
			t.Fatal("an invented key was admitted")
		}
	}
	if commands := redis.Stat("total_commands_processed") - before; commands >= flood {
		t.Errorf("Redis ran %v commands", commands)
	}
}

func TestAReloadThatDropsATierInUseIsRefused(t *testing.T) {
	path := rig.Write(t, "api.yaml", rulesText)
	g := rig.StartTollgate(t, "--rules", path)
	k := newKey(t, g, "acme", "pro")
	rig.Must(t, os.WriteFile(path, []byte(strings.Replace(rulesText, "pro:", "plus:", 1)), 0o600))
	g.Signal(syscall.SIGHUP)
	g.WaitForLog("is gone, but has accounts (1)")
	wantStanding(t, g, k, "pro")

	g.Kill()
	g.Start()
	g.WaitForLog("accounts are on a tier that these rules lack")
	wantStanding(t, g, k, "pro")
}
