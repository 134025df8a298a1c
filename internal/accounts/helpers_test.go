package accounts_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/accounts/audit"
	"github.com/tollgate-rls/tollgate/internal/accounts/usages"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/internal/transfer"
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

func loadRules(t testing.TB, text string) *descriptors.Rules {
	t.Helper()
	rules, err := ruleyaml.Load(ruleyaml.Source{Name: "rules.yaml", Text: []byte(text)})
	rig.Must(t, err)
	return rules
}

// replica is a registry that reads its database only when a test says so.
type replica struct {
	*accounts.Registry
	t      *testing.T
	store  store
	usages *usages.Service
	db     *database.DB
	rules  *descriptors.Rules
	log    bytes.Buffer
}

// newReplica returns a replica that has migrated its database and loaded nothing.
func newReplica(t *testing.T, s store) *replica {
	t.Helper()
	db, err := database.Open(database.Options{URL: s.url, Clock: s.databaseClock})
	rig.Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	r := &replica{t: t, store: s, db: db, rules: loadRules(t, testRules)}
	_, err = db.Migrate(t.Context())
	rig.Must(t, err)
	r.Registry = accounts.New(accounts.Options{
		Database: db,
		Rules:    func() *descriptors.Rules { return r.rules },
		Clock:    s.replicaClock,
		Log:      slog.New(slog.NewTextHandler(&r.log, nil)),
	})
	r.usages = &usages.Service{Registry: r.Registry, Store: ratelimit.NewMemory(ratelimit.MemoryOptions{Clock: s.replicaClock})}
	return r
}

func (r *replica) asStored() transfer.Stored {
	return transfer.Stored{Registry: r.Registry, Usages: r.usages}
}

func start(t *testing.T, s store) *replica {
	t.Helper()
	r := newReplica(t, s).sync()
	r.Live.Serve()
	return r
}

// another starts a new replica on the same database.
func (r *replica) another() *replica {
	r.t.Helper()
	return start(r.t, r.store)
}

func (r *replica) sync() *replica {
	r.t.Helper()
	rig.Must(r.t, r.Live.Sync(r.t.Context()))
	return r
}

func (r *replica) tryPut(id, change string) (accounts.Account, error) {
	var edit accounts.AccountChange
	if err := json.Unmarshal([]byte(change), &edit); err != nil {
		return accounts.Account{}, err
	}
	return r.Accounts.Put(r.t.Context(), "api", id, edit, accounts.Conditions{})
}

func (r *replica) put(id, change string) accounts.Account {
	r.t.Helper()
	account, err := r.tryPut(id, change)
	rig.Must(r.t, err)
	return account
}

// addKey gives the key as its hash, so that it may be a short word.
func (r *replica) addKey(account, key string) {
	r.t.Helper()
	_, err := r.Keys.Add(r.t.Context(), "api", account, accounts.NewKey{SHA256: new(fmt.Sprintf("%x", descriptors.DigestOf(key)))})
	rig.Must(r.t, err)
}

func idOf(key string) string { return descriptors.DigestOf(key).ID() }

func (r *replica) revoke(key string) {
	r.t.Helper()
	_, err := r.Keys.Revoke(r.t.Context(), "api", idOf(key))
	rig.Must(r.t, err)
}

func (r *replica) putRange(cidr, action string) {
	r.t.Helper()
	_, err := r.Ranges.Put(r.t.Context(), "api", cidr, accounts.RangeChange{Action: action})
	rig.Must(r.t, err)
}

func (r *replica) importCSV(text string) accounts.ImportResult {
	r.t.Helper()
	result, err := transfer.Import(r.t.Context(), r.asStored(), "api", strings.NewReader(text), transfer.ImportOptions{})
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
		plan := r.rules.Plan(request, r.Live, nil)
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
	rig.Must(r.t, transfer.Export(r.t.Context(), r.asStored(), false, &backup))
	return backup.String()
}

func (r *replica) tryRestore(backup string, overwrite bool) (accounts.RestoreResult, error) {
	return transfer.Restore(r.t.Context(), r.asStored(), strings.NewReader(backup), transfer.RestoreOptions{Overwrite: overwrite})
}

func asJSON[T any](value T) []byte {
	text, _ := json.Marshal(value) // the tests pass only what marshals
	return text
}

// wantRefusal returns the bad rows that the refusal names, if any.
func wantRefusal(t *testing.T, err error, kind apierror.Kind, start string) []apierror.BadRow {
	t.Helper()
	refusal, ok := errors.AsType[*apierror.Error](err)
	if !ok || refusal.Kind != kind || !strings.HasPrefix(refusal.Error(), start) {
		t.Fatalf("got %#v, want kind %d and %q", err, kind, start)
	}
	return refusal.Rows
}

// inBackground starts a call, and returns a channel that gets its error.
func inBackground(call func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return done
}

// startImport imports a file in the background. Its rows may change what exists.
func (r *replica) startImport(text string) <-chan error {
	return inBackground(func() error {
		_, err := transfer.Import(r.t.Context(), r.asStored(), "api", strings.NewReader(text), transfer.ImportOptions{Update: true})
		return err
	})
}

// startPut changes an account in the background.
func (r *replica) startPut(id, change string) <-chan error {
	return inBackground(func() error {
		_, err := r.tryPut(id, change)
		return err
	})
}

// trail returns the newest audit entries of a subject, or of all for "".
func (r *replica) trail(subject string) accounts.Page[audit.Event] {
	r.t.Helper()
	page, err := r.Audit.List(r.t.Context(), audit.Filter{Subject: subject}, accounts.Query{})
	rig.Must(r.t, err)
	return page
}
