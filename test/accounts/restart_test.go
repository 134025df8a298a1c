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
	t.Parallel()
	for _, engine := range []string{"sqlite", "postgres"} {
		t.Run(engine, func(t *testing.T) {
			g := rig.NewTollgate(t, rules(t))
			restartStores := func() {}
			if engine == "postgres" {
				redis, postgres := rig.StartRedis(t), rig.StartPostgres(t)
				g.Args = append(g.Args, "--redis-url", redis.URL(), "--database-url", postgres.NewDatabase(t))
				restartStores = func() {
					redis.Kill()
					postgres.Restart()
					redis.Start()
				}
			}
			g.Start()
			g.WaitUntilReady()
			kept, revoked := newKey(t, g, "acme", "pro"), newKey(t, g, "acme", "pro")
			admin(t, g, "DELETE", "/keys/"+revoked.ID, "")
			g.Kill()
			restartStores()
			g.Start()
			g.WaitUntilReady()

			backup := filepath.Join(t.TempDir(), "backup.jsonl")
			run(t, g, "accounts", "export", backup)
			restored := rig.StartTollgate(t, rules(t))
			wantText(t, run(t, restored, "accounts", "restore", backup), "Restored 8 of 8 records")
			for _, replica := range []*rig.Tollgate{g, restored} {
				wantStanding(t, replica, kept, "pro")
				wantStanding(t, replica, revoked, "unknown_key")
				replica.VerifyLedger()
			}
		})
	}
}

func TestInventedKeysNeverReachRedis(t *testing.T) {
	redis := rig.StartRedis(t)
	g := rig.StartTollgate(t, rules(t), "--redis-url", redis.URL(), "--database-url", rig.SQLiteURL(t))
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
	g.WaitForLog("is gone, but has account acme")
	wantStanding(t, g, k, "pro")

	g.Kill()
	g.Start()
	g.WaitForLog("these rules strand stored data")
	wantStanding(t, g, k, "pro")
}
