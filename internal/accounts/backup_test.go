package accounts

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/journal"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// The files in testdata/format1 hold the same records, as a Redis list with an
// item a line in base64, and as a backup. They must never be written again.
func fixture(t *testing.T, name string) string { return rig.Read(t, "testdata/format1/"+name) }

var inFixture = map[string]string{
	"acme-key": "acme/70", "acme-revoked": "unknown_key", "acme-expired": "unknown_key", "trial-key": "trial/9",
	"idle-key": "suspended", "gone-key": "unknown_key", "listed-key": "listed/40",
	"10.0.0.1": "denied", "2001:db8::1": "exempt", "192.0.2.1": "/100",
}

func TestFormat1IsStillRead(t *testing.T) {
	server := rig.StartRedis(t)
	for line := range strings.FieldsSeq(fixture(t, "journal.txt")) {
		item, err := base64.StdEncoding.DecodeString(line)
		rig.Must(t, err)
		server.Do("RPUSH", journalKey, string(item))
	}
	fromRedis := start(t, journal.NewRedis(server.Client, ""))
	fromRedis.expect(inFixture)
	if strings.Contains(fromRedis.log.String(), "WRITTEN BACK") {
		t.Error("the checksum has changed")
	}
	if account, _ := fromRedis.Account("api", "trial"); account.BillingDay != 31 || account.NextTier != "free" {
		t.Errorf("got %+v", account)
	}

	fromFile := start(t, journal.File{Path: rig.Write(t, "accounts.db", fixture(t, "accounts.db"))})
	fromBackup := start(t, newFile(t))
	_, err := fromBackup.Restore(t.Context(), strings.NewReader(fixture(t, "backup.jsonl")), false)
	rig.Must(t, err)
	for _, r := range []*replica{fromFile, fromBackup} {
		got := slices.DeleteFunc(contents(r.state), func(line string) bool { return strings.Contains(line, `"action":"restore"`) })
		if want := contents(fromRedis.state); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestARestoreUndoesLaterChangesOnlyIfAskedAndNeverARevocation(t *testing.T) {
	r := start(t, newFile(t))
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
		if result, err := r.Restore(t.Context(), strings.NewReader(backup), step.overwrite); err != nil || result.Restored != step.restored {
			t.Errorf("%+v: got %+v, %v", step, result, err)
		}
		start(t, r.options.Journal).expect(map[string]string{"kept": step.want, "leaked": "unknown_key"})
	}
}

func TestADamagedBackupRestoresNothing(t *testing.T) {
	r, backup := start(t, newFile(t)), fixture(t, "backup.jsonl")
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
		_, err := r.Restore(t.Context(), strings.NewReader(damaged), false)
		wantRefusal(t, err, Invalid, "body: "+want)
	}
	if r.state.tally.records != 0 {
		t.Errorf("%d records were restored", r.state.tally.records)
	}
}
