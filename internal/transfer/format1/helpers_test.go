package format1_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/accounts/audit"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/internal/transfer"
	"github.com/tollgate-rls/tollgate/internal/transfer/format1"
	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
	"github.com/tollgate-rls/tollgate/test/rig"
)

const journalKey = "tg1:{accounts}:journal"

const fixtureRules = `
domain: api
tiers:
  free: {name: daily, requests_per_unit: 4, unit: day}
  pro: {name: daily, requests_per_unit: 7, unit: day}
  gold: {name: monthly, requests_per_unit: 9, unit: month}
api_keys: [{key: listed-key, account: listed, tier: free}]
descriptors:
  - {key: api_key, tier_from: api_keys}
  - {key: remote_address, rate_limit: {requests_per_unit: 100, unit: day}}
`

func loadRules(t *testing.T, text string) *descriptors.Rules {
	t.Helper()
	rules, err := ruleyaml.Load(ruleyaml.Source{Name: "rules.yaml", Text: []byte(text)})
	rig.Must(t, err)
	return rules
}

// fixture reads a file of format 1. The three hold the same records: as a Redis list
// with an item a line in base64, as a data file, and as a backup. They must never be written again.
func fixture(t *testing.T, name string) string { return rig.Read(t, "testdata/"+name) }

// fixtureItems counts their records and audit entries.
const fixtureItems = 18

var inFixture = map[string]string{
	"acme-key": "acme/70", "acme-revoked": "unknown_key", "acme-expired": "unknown_key", "trial-key": "trial/9",
	"idle-key": "suspended", "gone-key": "unknown_key", "listed-key": "listed/40",
	"10.0.0.1": "denied", "2001:db8::1": "exempt", "192.0.2.1": "/100",
}

// fixtureFile returns a copy of the journal in accounts.db.
func fixtureFile(t *testing.T) format1.Journal {
	return format1.FileJournal(rig.Write(t, "accounts.db", fixture(t, "accounts.db")))
}

// fixtureInRedis starts a Redis that holds the journal.
func fixtureInRedis(t *testing.T) (*rig.Redis, format1.Journal) {
	server := rig.StartRedis(t)
	for line := range strings.FieldsSeq(fixture(t, "journal.txt")) {
		item, err := base64.StdEncoding.DecodeString(line)
		rig.Must(t, err)
		server.Do("RPUSH", journalKey, string(item))
	}
	return server, format1.RedisJournal(server.Client, "")
}

// engine makes an empty database, and returns its URL.
type engine func(rig.T) string

// onEachEngine runs a test on SQLite and on PostgreSQL.
func onEachEngine(t *testing.T, test func(*testing.T, engine)) {
	t.Run("sqlite", func(t *testing.T) { test(t, rig.SQLiteURL) })
	t.Run("postgres", func(t *testing.T) { test(t, func(t rig.T) string { return rig.SharedPostgres(t).NewDatabase(t) }) })
}

// onEachJournal runs a test on each engine, with a new copy of the fixture in Redis and in a file.
func onEachJournal(t *testing.T, test func(*testing.T, engine, format1.Journal)) {
	onEachEngine(t, func(t *testing.T, e engine) {
		t.Run("redis", func(t *testing.T) {
			_, journal := fixtureInRedis(t)
			test(t, e, journal)
		})
		t.Run("file", func(t *testing.T) { test(t, e, fixtureFile(t)) })
	})
}

// replica is a registry on the day after the fixtures were made, when their removed range is still kept.
type replica struct {
	t          *testing.T
	url        string
	db         *database.DB
	databaseID string
	rules      *descriptors.Rules
	registry   *accounts.Registry
}

func start(t *testing.T, url string) *replica {
	t.Helper()
	now := clock.NewManual(time.Date(2024, 1, 2, 0, 0, 0, 0, time.UTC)).Now
	db, err := database.Open(database.Options{URL: url, Clock: now})
	rig.Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	r := &replica{t: t, url: url, db: db, rules: loadRules(t, fixtureRules)}
	r.databaseID, err = db.Migrate(t.Context())
	rig.Must(t, err)
	r.registry = accounts.New(accounts.Options{
		Database: db, Rules: func() *descriptors.Rules { return r.rules }, Clock: now, Log: slog.New(slog.DiscardHandler),
	})
	rig.Must(t, r.registry.Live.Sync(t.Context()))
	r.registry.Live.Serve()
	return r
}

// open does what a replica does with a journal as it starts.
func (r *replica) open(journal format1.Journal) error {
	importer := format1.Importer{Journal: journal, Database: r.db, Registry: r.registry, Log: slog.New(slog.DiscardHandler)}
	return importer.Once(r.t.Context())
}

func (r *replica) exec(statement string) {
	r.t.Helper()
	rig.Must(r.t, r.db.Exec(r.t.Context(), statement))
}

func (r *replica) put(account, tier string) {
	r.t.Helper()
	var change accounts.AccountChange
	rig.Must(r.t, json.Unmarshal(fmt.Appendf(nil, `{"tier": %q}`, tier), &change))
	_, err := r.registry.Accounts.Put(r.t.Context(), "api", account, change, accounts.Conditions{})
	rig.Must(r.t, err)
}

// expect checks what keys and addresses get: "account/size" of their limit, or their outcome.
func (r *replica) expect(want map[string]string) {
	r.t.Helper()
	for value, want := range want {
		entry := descriptors.Entry{Key: "api_key", Value: value}
		if _, ok := descriptors.ParseRange(value); ok {
			entry.Key = descriptors.AddressKey
		}
		match := r.rules.Plan(requestOf(entry), r.registry.Live, nil).Matches[0]
		got := string(match.Outcome)
		if match.Outcome == descriptors.Limited {
			got = fmt.Sprintf("%s/%d", match.Account, match.Limits[0].Size)
		}
		if got != want {
			r.t.Errorf("%s gets %s, want %s", value, got, want)
		}
	}
}

func requestOf(entry descriptors.Entry) *descriptors.Request {
	return &descriptors.Request{Domain: "api", Descriptors: []descriptors.Descriptor{{Entries: []descriptors.Entry{entry}}}}
}

// contents spells out each record and audit entry of the database.
func (r *replica) contents() []string {
	r.t.Helper()
	var backup strings.Builder
	rig.Must(r.t, transfer.Export(r.t.Context(), transfer.Stored{Registry: r.registry}, false, &backup))
	return r.spell(backup.String())
}

// spell returns the JSON of each record and audit entry of a backup, sorted. An override
// of format 1 is given the base that it gets as it is opened.
func (r *replica) spell(backup string) (lines []string) {
	r.t.Helper()
	for line := range strings.Lines(backup) {
		var part struct {
			live.Records
			Events []audit.Event `json:"events"`
		}
		rig.Must(r.t, json.Unmarshal([]byte(line), &part))
		for i := range part.Tiers {
			if tier := &part.Tiers[i]; tier.Override && tier.Limits != "" && strings.HasPrefix(backup, `{"tollgate_backup":1`) {
				tier.Base, tier.ByName = asJSON(descriptors.Specs(r.rules.Domain("api").Tier(tier.Name).Limits)), true
			}
		}
		lines = slices.Concat(lines, each(part.Tiers), each(part.Accounts), each(part.Keys), each(part.Ranges), each(part.Events))
	}
	slices.Sort(lines)
	return lines
}

func each[R any](records []R) (lines []string) {
	for _, record := range records {
		lines = append(lines, asJSON(record))
	}
	return lines
}

func asJSON[T any](value T) string {
	text, _ := json.Marshal(value) // the tests pass only what marshals
	return string(text)
}

// expectFixture checks that the database has each record and audit entry of the
// fixtures, field for field, and that requests go by them.
func (r *replica) expectFixture() {
	r.t.Helper()
	got, want := r.contents(), r.spell(fixture(r.t, "backup.jsonl"))
	missing := slices.DeleteFunc(slices.Clone(want), func(line string) bool { return slices.Contains(got, line) })
	if len(want) != fixtureItems || len(missing) > 0 {
		r.t.Errorf("of %d items, these are missing: %v", len(want), missing)
	}
	r.expect(inFixture)
}

// expectOneImport checks that the database has the fixture, and besides only the audit entry of one import.
func (r *replica) expectOneImport() {
	r.t.Helper()
	r.expectFixture()
	if got := r.contents(); len(got) != fixtureItems+1 {
		r.t.Errorf("the database has %d items, want %d: %v", len(got), fixtureItems+1, got)
	}
}

func wantObstacle(t *testing.T, err error, text string) {
	t.Helper()
	if !format1.IsObstacle(err) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an obstacle with %q", err, text)
	}
}
