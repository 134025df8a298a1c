package accounts_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// raceChanges has two replicas change one account and add the same keys, during an import.
func raceChanges(t *testing.T, s store) {
	const rounds = 15
	replicas := []*replica{start(t, s), start(t, s)}
	replicas[0].put("shared", `{"tier": "free"}`)
	var writers sync.WaitGroup
	var duplicates [2]int
	for n, r := range replicas {
		writers.Go(func() {
			for i := range rounds {
				_, fieldErr := r.tryPut("shared", [2]string{fmt.Sprintf(`{"billing_day": %d}`, i+2), `{"suspended": true}`}[n])
				_, ownErr := r.Keys.Add(t.Context(), "api", "shared", accounts.NewKey{})
				if err := errors.Join(fieldErr, ownErr); err != nil {
					t.Error(err)
				}
				if _, err := r.Keys.Add(t.Context(), "api", "shared", accounts.NewKey{Key: new(fmt.Sprint("a-key-that-is-contested-", i))}); err != nil {
					duplicates[n]++
				}
			}
		})
	}
	imported := replicas[0].startImport(rig.NumberedAccounts("pro", 1000))
	writers.Wait()
	rig.Must(t, <-imported)
	for _, r := range append(replicas, start(t, s)) {
		account, _ := r.sync().Accounts.Get("api", "shared")
		keys, _ := r.Keys.List(r.t.Context(), "api", "shared", accounts.Query{})
		if !account.Suspended || account.BillingDay != rounds+1 || keys.Total != 3*rounds || duplicates[0]+duplicates[1] != rounds {
			t.Errorf("got %+v with %d keys; refused %v as duplicates", account, keys.Total, duplicates)
		}
		r.expect(map[string]string{rig.NumberedKey(999): "customer-999/7"})
		r.expectCopyOfTables()
	}
}

func TestConcurrentChangesLoseNothing(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		raceChanges(t, e.newDatabase(t))
	})
}

func TestChangesWorkBehindPgBouncer(t *testing.T) {
	t.Parallel()
	bouncer := rig.StartPgBouncer(t, rig.SharedPostgres(t), "default_pool_size=3")
	raceChanges(t, store{url: bouncer.NewDatabase(t)})
	makeRandomChanges(t, bouncer.NewDatabase, 3)
}

func TestAKeyIsRevokedWhileAScriptWritesThroughANearerReplica(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		near := start(t, e.newDatabase(t))
		near.put("acme", `{"tier": "pro"}`)
		near.addKey("acme", "leaked")
		farStore := near.store
		if near.db.Engine() == "postgres" {
			proxy := rig.StartProxy(t, rig.SharedPostgres(t).Addr)
			proxy.SetRoundTrip(5 * time.Millisecond)
			farStore = farStore.via(t, proxy.Addr)
		}
		far := start(t, farStore)

		// The script stops only once the revocation is through, so that never gets a quiet moment.
		var written atomic.Int64
		revoking, stopScript := context.WithCancel(t.Context())
		defer stopScript()
		script := inBackground(func() (err error) {
			for err == nil && revoking.Err() == nil {
				_, err = near.tryPut(fmt.Sprint("customer-", written.Add(1)), `{"tier": "free"}`)
			}
			return err
		})
		rig.Eventually(t, "the script writes", func() bool { return written.Load() > 3 })
		far.revoke("leaked")
		far.expect(map[string]string{"leaked": "unknown_key"})
		stopScript()
		rig.Must(t, <-script)
		near.sync().expect(map[string]string{"leaked": "unknown_key"})
		far.sync().expectCopyOfTables()
	})
}

// threeReplicas starts replicas on a PostgreSQL in which acme is on free, with the key "leaked".
func threeReplicas(t *testing.T) (importer, writer, follower *replica) {
	importer = start(t, store{url: postgres(t)})
	importer.put("acme", `{"tier": "free"}`)
	importer.addKey("acme", "leaked")
	return importer, importer.another(), importer.another()
}

func TestAnImportThatCommitsAfterLaterChangesHoldsNoneUpAndIsNotMissed(t *testing.T) {
	t.Parallel()
	importer, writer, follower := threeReplicas(t)
	pause := writer.pauseBefore("tollgate_audit", "NEW.action = 'import'")
	imported := importer.startImport(rig.NumberedAccounts("pro", 600))
	pause.waitUntilReached()

	writer.revoke("leaked")
	importer.putRange("10.0.0.0/8", "deny")
	want := map[string]string{"leaked": "unknown_key", "10.0.0.1": "denied", rig.NumberedKey(599): "unknown_key"}
	follower.sync().expect(want)

	pause.resume()
	rig.Must(t, <-imported)
	want[rig.NumberedKey(599)] = "customer-599/7"
	importer.expect(want)
	for _, r := range []*replica{importer, writer, follower} {
		r.sync().expect(want)
		r.expectCopyOfTables()
	}
}

// expectImportAndSuspension checks that acme is on gold and suspended, and that
// its audit entries lead from one to the next.
func expectImportAndSuspension(t *testing.T, replicas ...*replica) {
	t.Helper()
	for _, r := range replicas {
		if acme := r.sync().mustAccount("acme"); acme.Tier != "gold" || !acme.Suspended {
			t.Errorf("got %s", asJSON(acme))
		}
		r.expectCopyOfTables()
	}
	trail := replicas[0].trail("acme")
	if trail.Total != 4 || !bytes.Equal(trail.Items[0].Before, trail.Items[1].After) {
		t.Errorf("the trail is %s", asJSON(trail))
	}
}

func TestAChangeToARowThatAnOpenImportHasNotReachedIsKept(t *testing.T) {
	t.Parallel()
	importer, writer, follower := threeReplicas(t)
	pause := writer.pauseBefore("tollgate_accounts", "NEW.id = 'aardvark'")
	imported := importer.startImport("account,tier\naardvark,gold\nacme,gold")
	pause.waitUntilReached()
	writer.put("acme", `{"suspended": true}`)
	follower.sync().expect(map[string]string{"leaked": "suspended"})
	pause.resume()
	rig.Must(t, <-imported)
	expectImportAndSuspension(t, importer, writer, follower)
}

func TestAChangeToARowThatAnOpenImportHasWrittenFollowsItAndHoldsNoOtherUp(t *testing.T) {
	t.Parallel()
	importer, writer, follower := threeReplicas(t)
	pause := writer.pauseBefore("tollgate_audit", "NEW.action = 'import'")
	imported := importer.startImport("account,tier\nacme,gold")
	pause.waitUntilReached()
	suspended := writer.startPut("acme", `{"suspended": true}`)
	writer.waitForBlocked("transactionid")
	follower.putRange("10.0.0.0/8", "deny")
	pause.resume()
	rig.Must(t, errors.Join(<-imported, <-suspended))
	expectImportAndSuspension(t, importer, writer, follower)
}

func TestAnOpenImportGivesNoKeyToAnAccountThatIsDeletedMeanwhile(t *testing.T) {
	t.Parallel()
	importer, writer, _ := threeReplicas(t)
	pause := writer.pauseBefore("tollgate_audit", "NEW.action = 'import'")
	imported := importer.startImport("account,key\nacme," + keyA)
	pause.waitUntilReached()
	_, err := writer.Accounts.Delete(t.Context(), "api", "acme", "")
	rig.Must(t, err)
	pause.resume()
	wantRefusal(t, <-imported, apierror.Invalid, "body: nothing was imported")
	writer.put("acme", `{"tier": "free"}`)
	writer.expect(map[string]string{keyA: "unknown_key"})
}

func TestTheServerEndsAWriterThatHangsWithTheLock(t *testing.T) {
	t.Parallel()
	hanging, other, _ := threeReplicas(t)
	err := hanging.db.Write(t.Context(), func(tx *database.Tx) error {
		rig.Must(t, tx.LockWriters(t.Context()))
		rig.Must(t, tx.Exec(t.Context(), "UPDATE tollgate_accounts SET tier = 'gold'"))
		// This transaction says nothing more until the other replica's change is through.
		other.revoke("leaked")
		return nil
	})
	if err == nil || hanging.count("tollgate_accounts WHERE tier = 'gold'") != 0 {
		t.Errorf("the writer that hung could still commit: %v", err)
	}
	hanging.put("acme", `{"tier": "pro"}`)
	hanging.expect(map[string]string{"leaked": "unknown_key"})
}
