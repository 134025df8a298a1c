package accounts_test

import (
	"encoding/base64"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/transfer"
	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/test/rig"
)

const journalKey = "tg1:{accounts}:journal"

// fixture reads a file of format 1. The three hold the same records: as a Redis list
// with an item a line in base64, as a data file, and as a backup. They must never be written again.
func fixture(t *testing.T, name string) string { return rig.Read(t, "transfer/testdata/format1/"+name) }

var inFixture = map[string]string{
	"acme-key": "acme/70", "acme-revoked": "unknown_key", "acme-expired": "unknown_key", "trial-key": "trial/9",
	"idle-key": "suspended", "gone-key": "unknown_key", "listed-key": "listed/40",
	"10.0.0.1": "denied", "2001:db8::1": "exempt", "192.0.2.1": "/100",
}

// fixtureFile returns a copy of the journal in accounts.db.
func fixtureFile(t *testing.T) transfer.Journal {
	return transfer.FileJournal(rig.Write(t, "accounts.db", fixture(t, "accounts.db")))
}

// fixtureInRedis starts a Redis that holds the journal.
func fixtureInRedis(t *testing.T) (*rig.Redis, transfer.Journal) {
	server := rig.StartRedis(t)
	for line := range strings.FieldsSeq(fixture(t, "journal.txt")) {
		item, err := base64.StdEncoding.DecodeString(line)
		rig.Must(t, err)
		server.Do("RPUSH", journalKey, string(item))
	}
	return server, transfer.RedisJournal(server.Client, "")
}

func (r *replica) takeover(journal transfer.Journal) *transfer.Takeover {
	return &transfer.Takeover{Journal: journal, Registry: r.Registry, DatabaseID: r.databaseID, Log: slog.New(slog.DiscardHandler)}
}

// expectFixture checks that the database has each record and audit entry of the
// fixtures, field for field, and that requests go by them.
func (r *replica) expectFixture(t *testing.T) {
	t.Helper()
	var want []string
	for line := range strings.Lines(fixture(t, "backup.jsonl")) {
		var part struct {
			accounts.Records
			Total  int              `json:"records"`
			Events []accounts.Event `json:"events"`
		}
		rig.Must(t, json.Unmarshal([]byte(line), &part))
		for i := range part.Tiers {
			if tier := &part.Tiers[i]; tier.Override && tier.Limits != "" { // it is based on the rules as it is opened
				tier.Base, tier.ByName = string(asJSON(descriptors.Specs(r.rules.Domain("api").Tier(tier.Name).Limits))), true
			}
		}
		want = slices.Concat(want, spellRecords(&part.Records), spell("", part.Events))
	}
	slices.Sort(want)
	records, events := r.stored()
	// Ids sort by time, so the fixture's entry comes before those of its import.
	got := slices.Sorted(slices.Values(append(records, events[0])))
	if len(want) != 18 || !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	r.expect(inFixture)
	r.expectCopyOfTables()
}

func TestFormat1OpensWhole(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		_, inRedis := fixtureInRedis(t)
		for _, journal := range []transfer.Journal{inRedis, fixtureFile(t)} {
			r := start(t, e.newDatabase(t).on(atTheFixture()))
			rig.Must(t, r.takeover(journal).Check(t.Context()))
			r.expectFixture(t)
		}
		r := start(t, e.newDatabase(t).on(atTheFixture()))
		_, err := r.tryRestore(fixture(t, "backup.jsonl"), false)
		rig.Must(t, err)
		r.expectFixture(t)
	})
}

// atTheFixture returns a clock on the day after the fixtures were made, when their removed range is still kept.
func atTheFixture() *clock.Manual {
	return clock.NewManual(time.Date(2024, 1, 2, 0, 0, 0, 0, time.UTC))
}
