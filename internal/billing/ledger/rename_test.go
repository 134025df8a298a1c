package ledger_test

import (
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestARenameRepeatsNoEventAndNamesLaterOnes(t *testing.T) {
	onEachEngine(t, func(f *fleet) {
		f.addAccount("acme", "team", 1)
		f.grant("acme", "default", 10)
		f.spend("acme", 80)
		f.bookAll()
		f.loadRules(strings.NewReplacer(
			"  default: {", "  api: {formerly: default, ", "name: calls,", "name: requests, formerly: calls, scope: api,",
			"{key: default,", "{key: default, scope: api,").Replace(rulesText))
		f.spend("acme", 30)
		f.bookAll()
		f.expectRows(current, "acme api 01-01..02-01 2/0 110=100+10+0")

		var renamed int
		rig.Must(f, f.next().db.Scan(f.Context(), `SELECT count(*) FROM tollgate_outbox WHERE body LIKE '%"scope":"api"%'`, nil, &renamed))
		if reached, spent := f.events("quota.reached"), f.events("credit.spent"); reached != 2 || spent != 1 || renamed != 2 {
			f.Errorf("there are %d quota.reached and %d credit.spent, of which %d have the new name", reached, spent, renamed)
		}
	})
}

func TestAScopeMayGoOnceItsCreditIsSpent(t *testing.T) {
	onEachEngine(t, func(f *fleet) {
		text := strings.Replace(rulesText, "  - {key: default, tier_from: api_keys}\n", "", 1)
		without, err := ruleyaml.Load(ruleyaml.Source{Name: "rules.yaml", Text: []byte(text)})
		rig.Must(f, err)
		f.addAccount("acme", "prepaid", 1)
		f.grant("acme", "default", 10)
		f.spend("acme", 9)
		f.bookAll()
		if err := f.next().registry.Rules.Vet(without); err == nil || !strings.Contains(err.Error(), "holds credit of account acme") {
			f.Errorf("with a credit of 1 left, got %v", err)
		}
		f.spend("acme", 1)
		f.bookAll()
		rig.Must(f, f.next().registry.Rules.Vet(without))
	})
}
