package accounts_test

import (
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestARestoreUndoesLaterChangesOnlyIfAskedAndNeverARevocation(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		r.put("acme", `{"tier": "free"}`)
		r.addKey("acme", "kept")
		r.addKey("acme", "leaked")
		backup := r.export()
		r.put("acme", `{"tier": "pro"}`)
		r.revoke("leaked")
		for _, step := range []struct {
			overwrite bool
			restored  int
			want      string
		}{{false, 0, "acme/7"}, {true, 1, "acme/4"}, {true, 0, "acme/4"}} {
			if result, err := r.tryRestore(backup, step.overwrite); err != nil || result.Restored != step.restored {
				t.Errorf("%+v: got %+v, %v", step, result, err)
			}
			r.another().expect(map[string]string{"kept": step.want, "leaked": "unknown_key"})
		}
	})
}

func TestADamagedBackupRestoresNothing(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r, backup := start(t, e.newDatabase(t)), fixture(t, "backup.jsonl")
		lines := strings.SplitAfter(backup, "\n")
		for damaged, want := range map[string]string{
			"":                   "it is not a backup",
			cleanCSV:             "it is not a backup",
			backup[:500]:         "the backup is cut short",
			lines[0] + lines[1]:  "the backup is cut short",
			backup + backup:      "the backup has lost or gained lines",
			lines[0] + "{oops\n": "line 2 of the backup is damaged",

			rig.Edit(t, backup, lines[1], ""):                                      "the backup has lost or gained lines",
			rig.Edit(t, backup, `backup":1`, `backup":3`):                          "the backup has format 3",
			rig.Edit(t, backup, `"id":"trial","stamp":`, `"id":"trial","stamp":9`): "account 2 of the backup is invalid",
			rig.Edit(t, backup, `"id":"trial","stamp":`, `"id":"acme","stamp":`):   "account 2 of the backup is invalid",
			rig.Edit(t, backup, `"id":"trial","stamp":`, `"id":"a\nb","stamp":`):   "account 2 of the backup is invalid",
		} {
			_, err := r.tryRestore(damaged, false)
			wantRefusal(t, err, accounts.Invalid, "body: "+want)
		}
		if len(r.contents()) != 0 {
			t.Errorf("%d records were restored", len(r.contents()))
		}
	})
}
