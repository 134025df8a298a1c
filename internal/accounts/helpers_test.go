package accounts

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/journal"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/test/rig"
)

const testRules = `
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

// replica is a registry that looks at its journal only when a test says so.
type replica struct {
	*Registry
	t     testing.TB
	rules *descriptors.Rules
	log   bytes.Buffer
}

func loadRules(t testing.TB, text string) *descriptors.Rules {
	t.Helper()
	rules, err := ruleyaml.Load(ruleyaml.Source{Name: "rules.yaml", Text: []byte(text)})
	rig.Must(t, err)
	return rules
}

func newReplica(t testing.TB, j journal.Journal) *replica {
	r := &replica{t: t, rules: loadRules(t, testRules)}
	r.Registry = New(Options{
		Journal: j, Rules: func() *descriptors.Rules { return r.rules },
		Usage: ratelimit.NewMemory(ratelimit.MemoryOptions{}), Log: slog.New(slog.NewTextHandler(&r.log, nil)),
	})
	return r
}

func start(t testing.TB, j journal.Journal) *replica {
	t.Helper()
	return newReplica(t, j).sync()
}

func newFile(t testing.TB) journal.File {
	return journal.File{Path: filepath.Join(t.TempDir(), "state", "accounts.db")}
}

// onEachStore runs a test on a data file and on Redis.
func onEachStore(t *testing.T, test func(*testing.T, journal.Journal)) {
	t.Run("file", func(t *testing.T) { test(t, newFile(t)) })
	t.Run("redis", func(t *testing.T) { test(t, journal.NewRedis(rig.StartRedis(t).Client, "")) })
}

func (r *replica) sync() *replica {
	r.t.Helper()
	rig.Must(r.t, r.Sync(r.t.Context()))
	return r
}

func (r *replica) tryPut(id, change string) (Account, error) {
	var edit AccountChange
	if err := json.Unmarshal([]byte(change), &edit); err != nil {
		return Account{}, err
	}
	return r.PutAccount(r.t.Context(), "api", id, edit)
}

func (r *replica) put(id, change string) Account {
	r.t.Helper()
	account, err := r.tryPut(id, change)
	rig.Must(r.t, err)
	return account
}

// addKey gives the key as its hash, so that it may be a short word.
func (r *replica) addKey(account, key string) {
	r.t.Helper()
	_, err := r.AddKey(r.t.Context(), "api", account, NewKey{SHA256: new(fmt.Sprintf("%x", descriptors.DigestOf(key)))})
	rig.Must(r.t, err)
}

func idOf(key string) string { return descriptors.DigestOf(key).ID() }

func (r *replica) revoke(key string) {
	r.t.Helper()
	_, err := r.RevokeKey(r.t.Context(), "api", idOf(key))
	rig.Must(r.t, err)
}

func (r *replica) putRange(cidr, action string) {
	r.t.Helper()
	_, err := r.PutRange(r.t.Context(), "api", cidr, RangeChange{Action: action})
	rig.Must(r.t, err)
}

func (r *replica) importCSV(text string) ImportResult {
	r.t.Helper()
	result, err := r.Import(r.t.Context(), "api", strings.NewReader(text), ImportOptions{})
	rig.Must(r.t, err)
	return result
}

func requestOf(key, value string) *descriptors.Request {
	return &descriptors.Request{Domain: "api", Descriptors: []descriptors.Descriptor{{Entries: []descriptors.Entry{{Key: key, Value: value}}}}}
}

// expect checks what keys and addresses get: "account/size" of their limit, or their outcome.
func (r *replica) expect(want map[string]string) {
	r.t.Helper()
	for value, want := range want {
		request := requestOf("api_key", value)
		if _, ok := descriptors.ParseRange(value); ok {
			request = requestOf(descriptors.AddressKey, value)
		}
		plan := r.rules.Plan(request, r.Registry, nil)
		got := string(plan.Matches[0].Outcome)
		if len(plan.Charges) > 0 {
			got = fmt.Sprintf("%s/%d", plan.Matches[0].Account, plan.Charges[0].Limit.Size)
		}
		if got != want {
			r.t.Errorf("%s gets %s, want %s", value, got, want)
		}
	}
}

func (r *replica) export() string {
	r.t.Helper()
	var backup strings.Builder
	rig.Must(r.t, r.Export(&backup))
	return backup.String()
}

// contents spells out every record, in one order.
func contents(s *state) []string {
	var all []string
	for b := range s.snapshot() {
		all = slices.Concat(all, spell(b.Domain, b.Tiers), spell(b.Domain, b.Accounts), spell(b.Domain, b.Keys), spell(b.Domain, b.Ranges), spell("", b.Events))
	}
	slices.Sort(all)
	return all
}

func spell[R any](domain string, records []R) (lines []string) {
	for _, record := range records {
		lines = append(lines, domain+string(asJSON(record)))
	}
	return lines
}

// wantRefusal returns the bad rows that the refusal names, if any.
func wantRefusal(t *testing.T, err error, kind Kind, start string) []BadRow {
	t.Helper()
	refusal, ok := errors.AsType[*Error](err)
	if !ok || refusal.Kind != kind || !strings.HasPrefix(refusal.Error(), start) {
		t.Fatalf("got %#v, want kind %d and %q", err, kind, start)
	}
	return refusal.Rows
}
