package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/test/rig"
)

const billingRules = `
domain: api
tiers:
  team: {name: monthly, requests_per_unit: 2, unit: month, max_overage: 10}
api_keys:
  - {key: acme-key, account: acme, tier: team}
  - {key: bolt-key, account: bolt, tier: team}
descriptors:
  - {key: api_key, tier_from: api_keys}
`

// billingSystem stands in for a usage API. It takes one record for each idempotency key.
type billingSystem struct {
	mu    sync.Mutex
	calls int
	keys  []string
	// records are spelt as "customer start quantity".
	records []string
	// losesReplyTo is the number of the call that is recorded, but answered with a 502.
	losesReplyTo int
	// unknown is a customer whose records get a 404.
	unknown string
}

func (b *billingSystem) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls++
	var record struct {
		Customer string
		Start    string `json:"period_start"`
		Quantity int64
	}
	err := json.NewDecoder(r.Body).Decode(&record)
	if err != nil || r.Header.Get("Authorization") != "Bearer billing-token" {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if record.Customer == b.unknown {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	if key := r.Header.Get("Idempotency-Key"); !slices.Contains(b.keys, key) {
		b.keys = append(b.keys, key)
		b.records = append(b.records, fmt.Sprintf("%s %.10s %d", record.Customer, record.Start, record.Quantity))
	}
	if b.calls == b.losesReplyTo {
		w.WriteHeader(http.StatusBadGateway)
	}
}

func (b *billingSystem) expect(t *testing.T, calls int, records ...string) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.calls != calls || !slices.Equal(b.records, records) {
		t.Fatalf("the billing system has %q from %d calls, want %q from %d", b.records, b.calls, records, calls)
	}
}

func TestTheExampleScriptBillsAClosedPeriodOnce(t *testing.T) {
	python := rig.Tool(t, "python3", "PYTHON")
	manual := clock.NewManual(time.Date(2031, time.January, 31, 23, 0, 0, 0, time.UTC))
	given := runReplica(t, manual.Now, billingRules)
	token, err := given.StateDir.TokenFile().Read()
	rig.Must(t, err)
	billing := &billingSystem{losesReplyTo: 1}
	standIn := httptest.NewServer(billing)
	defer standIn.Close()

	envoy := rig.Dial(t, given.Listeners.GRPCAddr)
	use := func(key string, requests int) {
		for range requests {
			envoy.Ask("api", "api_key="+key)
		}
	}
	awaitLedger := func(query, want string, times int) {
		rig.Eventually(t, "the ledger has "+want, func() bool {
			url := "http://" + given.Admin.Addr + "/api/v1/domains/api/ledger?" + query
			return strings.Count(rig.Fetch(t, "GET", url, "", "Authorization", "Bearer "+token).Body, want) == times
		})
	}
	runScript := func(succeeds bool, want string, args ...string) {
		t.Helper()
		script := exec.Command(python, append([]string{rig.Root("examples", "send_usage.py"), "api"}, args...)...)
		script.Env = append(os.Environ(), "no_proxy=*", "TOLLGATE_URL=http://"+given.Admin.Addr, "TOLLGATE_TOKEN="+token,
			"BILLING_URL="+standIn.URL, "BILLING_TOKEN=billing-token")
		output, err := script.CombinedOutput()
		if (err == nil) != succeeds || !strings.Contains(string(output), want) {
			t.Fatalf("got %v and %q, want %q", err, output, want)
		}
	}

	use("acme-key", 5)
	use("bolt-key", 1)
	awaitLedger("period=current", `"closed":false`, 2)
	runScript(false, "is still open", "--day", "2031-01-31")
	billing.expect(t, 0)

	manual.Advance(2 * time.Hour)
	use("acme-key", 9)
	awaitLedger("period=previous", `"closed":true`, 2)
	runScript(false, "answered 502")
	runScript(true, "Records sent: 2")
	runScript(true, "Records sent: 2")
	january := []string{"acme 2031-01-01 3", "bolt 2031-01-01 0"}
	billing.expect(t, 5, january...)

	manual.Advance(28 * 24 * time.Hour)
	awaitLedger("period=previous", `"overage":7,"closed":true`, 1)
	runScript(true, "Records sent: 1")
	runScript(true, "Records sent: 2", "--day", "2031-01-15")
	billing.expect(t, 8, append(january, "acme 2031-02-01 7")...)

	billing.mu.Lock()
	billing.unknown = "acme"
	billing.mu.Unlock()
	runScript(false, "Not sent for acme", "--day", "2031-01-15")
	billing.expect(t, 10, append(january, "acme 2031-02-01 7")...)
}
