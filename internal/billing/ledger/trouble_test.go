package ledger_test

import (
	"context"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/billing/ledger"
	"github.com/tollgate-rls/tollgate/internal/engine"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestARequestWhoseCallerHasLeftIsNotBilled(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sqlite(t), date("2028-01-10"))
	f.useRules(strings.Replace(rulesText, "  default: {refund_on: [5xx]}\n", "", 1)) // so no request has a receipt
	f.addAccount("acme", "free", 1)
	f.addAccount("vast", "open", 1)
	f.spend("acme", 3)

	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	f.store.onCall = leave
	for _, account := range []string{"acme", "vast"} {
		descriptor := descriptors.Descriptor{Entries: []descriptors.Entry{{Key: "default", Value: keyOf(account)}}, Cost: 5, HasCost: true}
		request := &descriptors.Request{Domain: "api", Descriptors: []descriptors.Descriptor{descriptor}}
		if err := f.next().engine.Decide(ctx, request, new(engine.Decision)); err == nil {
			t.Errorf("%s got an answer", account)
		}
	}
	f.bookAll()
	f.expectRows(current, "acme default 01-01..02-01 1/0 3=3+0+0")
	f.expectRemaining("acme", 47)
}

func TestAResetStaysMadeWhenTheStoreIsRolledBackPastIt(t *testing.T) {
	onEachEngine(t, func(f *fleet) {
		f.addAccount("acme", "free", 1)
		f.spend("acme", 45)
		snapshot := f.store.Memory
		f.emptyStore()
		f.setUsage("acme", 0)
		f.spend("acme", 3)

		f.store.Memory = snapshot
		f.bookAll()
		f.expectRemaining("acme", 47)
	})
}

func TestAPeriodWaitsForAReplicaThatHasJustStarted(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sqlite(t), date("2028-01-31"))
	f.addAccount("acme", "free", 1)
	older, started := f.replicas, f.newReplica(func(*ledger.Options) {})
	started.ledger.Join(t.Context())
	f.replicas = []*replica{started}
	f.spend("acme", 7)

	f.passMidnight("2028-02-01")
	f.replicas = older
	f.bookAll()
	f.replicas = append(f.replicas, started)
	f.bookAll()
	f.expectRows(allPeriods, "acme default 01-01..02-01 1/0 7=7+0+0 closed")
}

func (f *fleet) useRules(text string) {
	rules, err := ruleyaml.Load(ruleyaml.Source{Name: "rules.yaml", Text: []byte(text)})
	rig.Must(f, err)
	f.rules = rules
}
