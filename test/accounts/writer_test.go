package accounts_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// write is one admin call, and the SQL that finds what it did.
type write struct {
	method, path, body string
	// effect is a table and a condition that one row meets once the call is applied. No later write undoes it.
	effect string
	// audit is the call's entry in the audit trail, as its action and its subject.
	audit string
}

// keysOf returns the two keys of a customer.
func keysOf(customer int) (kept, revoked string) {
	return rig.NumberedKey(2 * customer), rig.NumberedKey(2*customer + 1)
}

func hashOf(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

// writesOf returns the calls that set up one customer, in order.
func writesOf(customer int) []write {
	account := fmt.Sprint("customer-", customer)
	cidr := fmt.Sprintf("10.%d.%d.0/24", customer/256, customer%256)
	kept, revoked := keysOf(customer)
	path := "/accounts/" + account
	accountRow := fmt.Sprintf("tollgate_accounts WHERE id = '%s'", account)
	keyRow := func(secret string) string { return fmt.Sprintf(`tollgate_keys WHERE sha256 = '\x%s'`, hashOf(secret)) }
	return []write{
		{"PUT", path, `{"tier": "free"}`, accountRow, "account.create " + account},
		{"POST", path + "/keys", fmt.Sprintf(`{"key": %q}`, kept), keyRow(kept), "key.create " + account},
		{"POST", path + "/keys", fmt.Sprintf(`{"key": %q}`, revoked), keyRow(revoked), "key.create " + account},
		{"DELETE", "/keys/" + hashOf(revoked)[:16], "", keyRow(revoked) + " AND revoked_at > 0", "key.revoke " + account},
		{"PUT", path, `{"tier": "pro"}`, accountRow + " AND tier = 'pro'", "account.update " + account},
		{"PUT", "/ranges/" + cidr, `{"action": "deny"}`, fmt.Sprintf("tollgate_ranges WHERE cidr = '%s'", cidr), "range.put " + cidr},
	}
}

// writers set up one customer after another, each through a replica of its own.
type writers struct {
	t         *testing.T
	stop      func()
	customers atomic.Int64
	// mayLose is set if the database may lose what a later write needs.
	mayLose atomic.Bool

	mu sync.Mutex
	// confirmed got a 2xx. denied were said not to have been made. Other writes may or may not have been.
	confirmed, denied []write
	// finished counts the customers whose writes were all confirmed, by replica.
	finished map[*rig.Tollgate]int
}

func startWriters(t *testing.T, fleet []*rig.Tollgate) *writers {
	return startWritersAfter(t, fleet, 0)
}

// startWritersAfter is startWriters for a database that has some customers already.
func startWritersAfter(t *testing.T, fleet []*rig.Tollgate, customers int64) *writers {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	w := &writers{t: t, finished: map[*rig.Tollgate]int{}}
	w.customers.Store(customers)
	w.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(w.stop)
	for _, g := range fleet {
		running.Go(func() {
			for ctx.Err() == nil {
				w.setUpCustomer(g)
				time.Sleep(50 * time.Millisecond)
			}
		})
	}
	return w
}

// setUpCustomer gives up on the customer at the first write that is not confirmed.
func (w *writers) setUpCustomer(g *rig.Tollgate) {
	for _, next := range writesOf(int(w.customers.Add(1))) {
		response, err := g.TryAdmin(next.method, "/domains/api"+next.path, next.body)
		if err != nil || !w.record(next, response) {
			return
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.finished[g]++
}

// record notes the answer to a write, and reports whether it is a confirmation.
func (w *writers) record(made write, response rig.Response) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case response.Status/100 == 2:
		w.confirmed = append(w.confirmed, made)
		return true
	case response.Status == 404 && w.mayLose.Load():
	case response.Status != 503:
		w.t.Errorf("%s %s: %d %s", made.method, made.path, response.Status, response.Body)
	case strings.Contains(response.Body, "the change was not made"):
		w.denied = append(w.denied, made)
	}
	return false
}

// awaitProgress waits until two more customers have been set up through each of the replicas.
func (w *writers) awaitProgress(replicas ...*rig.Tollgate) {
	w.t.Helper()
	count := func(g *rig.Tollgate) int {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.finished[g]
	}
	goals := map[*rig.Tollgate]int{}
	for _, g := range replicas {
		goals[g] = count(g) + 2
	}
	for g, goal := range goals {
		rig.Eventually(w.t, "a replica takes changes", func() bool { return count(g) >= goal })
	}
}
