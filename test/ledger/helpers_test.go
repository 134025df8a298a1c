// Package ledger_test tests the ledger in the built program, on several replicas and real servers.
package ledger_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"

	"github.com/tollgate-rls/tollgate/test/rig"
)

const rulesText = `
domain: api
tiers:
  roomy: {name: monthly, requests_per_unit: 1000000000, unit: month}
  small: {name: monthly, requests_per_unit: 20, unit: month}
  open: {unlimited: true}
  team: {name: monthly, requests_per_unit: 600, unit: month, credit: true, max_overage: 400}
  prepaid: {name: monthly, requests_per_unit: 0, unit: month, credit: true}
  watched: {name: monthly, requests_per_unit: 100, unit: month, notify_at: [80]}
descriptors:
  - {key: api_key, tier_from: api_keys}
`

// fleet is the replicas of one test. Its own methods as a replica are those of the first.
type fleet struct {
	*rig.Tollgate
	t        *testing.T
	args     []string
	replicas []*rig.Tollgate
	callers  []*rig.Caller
	// verified has the ledger checked once, as the test ends.
	verified sync.Once
}

// startFleet starts the first replica. A test makes its accounts before it adds others, which so know them from their start.
func startFleet(t *testing.T, rules string, args ...string) *fleet {
	avoidEndOfMonth()
	// On a busy machine, the usual timeout would take a slow Redis for one that is down.
	f := &fleet{t: t, args: append(args, "--rules", rig.Write(t, "api.yaml", rules), "--store-timeout", "20s")}
	f.addReplicas(1)
	f.Tollgate = f.replicas[0]
	return f
}

// startOnRedis is startFleet on a Redis and a PostgreSQL database of the test's own.
func startOnRedis(t *testing.T, rules string, args ...string) (*fleet, *rig.Redis) {
	redis := rig.StartRedis(t)
	return startFleet(t, rules, append(args, "--redis-url", redis.URL(), "--database-url", rig.SharedPostgres(t).NewDatabase(t))...), redis
}

func (f *fleet) addReplicas(count int) {
	for _, g := range rig.StartTogether(f.t, count, f.args...) {
		f.replicas, f.callers = append(f.replicas, g), append(f.callers, rig.Dial(f.t, g.GRPCAddr))
	}
	// Cleanups run in reverse, so that of the latest call comes while all replicas and servers are still there.
	f.t.Cleanup(func() { f.verified.Do(f.VerifyLedger) })
}

// avoidEndOfMonth keeps a monthly quota from starting again in the middle of a test.
func avoidEndOfMonth() {
	now := time.Now().UTC()
	if left := time.Until(time.Date(now.Year(), now.Month()+1, 1, 0, 0, 0, 0, time.UTC)); left < 3*time.Minute {
		time.Sleep(left)
	}
}

// addAccounts makes [rig.NumberedAccounts] on a tier.
func (f *fleet) addAccounts(tier string, count int) {
	f.MustAdmin("POST", "/domains/api/import", rig.NumberedAccounts(tier, count))
}

// change makes a PUT at a path of the account with a number.
func (f *fleet) change(account int, path, body string) {
	f.MustAdmin("PUT", "/domains/api/accounts/"+rig.NumberedAccount(account)+path, body)
}

func (f *fleet) setTier(account int, tier string) {
	f.change(account, "", fmt.Sprintf(`{"tier": %q}`, tier))
}

// ask makes an account's call with a cost, on one of the replicas. It may be used in any goroutine.
func (f *fleet) ask(replica, account int, cost uint32) *rlsv3.RateLimitResponse {
	return f.call(replica, cost, keyDescriptor(account))
}

func keyDescriptor(account int) string { return "api_key=" + rig.NumberedKey(account) }

// call is ask for any descriptors.
func (f *fleet) call(replica int, cost uint32, descriptors ...string) *rlsv3.RateLimitResponse {
	request := rig.Request("api", descriptors...)
	request.HitsAddend = cost
	response, err := f.callers[replica%len(f.callers)].ShouldRateLimit(context.Background(), request, grpc.WaitForReady(true))
	if err != nil {
		f.t.Errorf("a call failed: %v", err)
	}
	return response
}

// spend is ask for a cost that must be admitted.
func (f *fleet) spend(replica, account int, cost uint32) {
	if response := f.ask(replica, account, cost); !rig.Admitted(response) {
		f.t.Errorf("account %d was refused: %v", account, response)
	}
}

// rows returns the current period's row of each account.
func (f *fleet) rows() map[string]rig.LedgerRow {
	_, rows := f.Ledger("period=current")
	byAccount := map[string]rig.LedgerRow{}
	for _, row := range rows {
		byAccount[row.Account] = row
	}
	return byAccount
}

// inParallel makes some calls, numbered from 0, many at a time.
func inParallel(calls int, call func(n int)) {
	const workers = 48
	var running sync.WaitGroup
	for first := range workers {
		running.Go(func() {
			for n := first; n < calls; n += workers {
				call(n)
			}
		})
	}
	running.Wait()
}

// load makes calls until it is stopped, slowly enough to leave the machine to the servers.
type load struct {
	t       *testing.T
	calls   atomic.Int64
	stopped atomic.Bool
	running sync.WaitGroup
}

// startLoad makes calls, numbered from 1.
func startLoad(t *testing.T, call func(n int)) *load {
	const workers, pause = 6, 20 * time.Millisecond
	l := &load{t: t}
	for range workers {
		l.running.Go(func() {
			for ; !l.stopped.Load(); time.Sleep(pause) {
				call(int(l.calls.Add(1)))
			}
		})
	}
	t.Cleanup(l.stop)
	return l
}

// goOn waits until the load has made another hundred calls.
func (l *load) goOn() {
	l.t.Helper()
	target := l.calls.Load() + 100
	rig.Eventually(l.t, "the load has gone on", func() bool { return l.calls.Load() >= target })
}

// stop returns when every call has been answered.
func (l *load) stop() {
	l.stopped.Store(true)
	l.running.Wait()
}
