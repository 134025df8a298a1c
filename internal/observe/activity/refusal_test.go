package activity_test

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/observe/activity"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestAnAccountsCausesAddUpAndShadowOnesStandApart(t *testing.T) {
	f := newFixture(t)
	f.ask(25, "api_key=dan")
	f.ask(25, "tokens_of=dan")
	f.ask(30, "api_key=ann")
	f.ask(99, "api_key=cat", "trial=1")
	f.wantMinute("{0 80 99} dan:50(calls 25, tokens 25) ann:30(rate 30) [rate over_limit 30] [calls over_limit 25] [tokens over_limit 25]" +
		" shadow: cat:99(trial 99) [trial over_limit 99]")
}

func TestGlobalShadowModeRefusesNobody(t *testing.T) {
	f := newFixture(t)
	f.engine.Shadow = true
	f.ask(2, "api_key=ann")
	f.ask(1, "api_key=invented", "remote_address=192.0.2.1")
	f.wantMinute("{0 0 3} shadow: ann:2(rate 2) 192.0.2.1/32:1(api_key 1) [rate over_limit 2] [api_key unknown_key 1]")
}

func TestACauseSaysWhereItsLimitIsSet(t *testing.T) {
	f := newFixture(t)
	f.ask(1, "api_key=ann")
	f.ask(1, "api_key=cat", "trial=1")
	report := f.Report(time.Minute)
	got := []activity.Source{report.Accounts[0].Source, report.Rules[0].Source, report.Shadow.Accounts[0].Source, report.Shadow.Rules[0].Source}
	if want := []activity.Source{activity.FromTier, activity.FromTier, "", ""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

type deadStore struct{ ratelimit.Store }

func (deadStore) Spend(context.Context, []ratelimit.Charge) ([]ratelimit.Result, error) {
	return nil, errors.New("down")
}

func TestRefusalsForWantOfTheStoreNameTheirRules(t *testing.T) {
	f := newFixture(t)
	f.engine.Store = deadStore{}
	f.ask(1, "api_key=cat", "trial=1")
	f.wantMinute("{0 1 0} cat:1( 1) [api_key unavailable 1]")
}

func TestAnAddressIsOneClientHoweverItIsSpelt(t *testing.T) {
	f := newFixture(t)
	for _, address := range []string{"192.0.2.1", "192.0.2.1:4000", "64:ff9b::c000:201", "2001:db8::1", "[2001:db8::2]:80", "a-key", "0.0.0.0/0"} {
		f.ask(1, "api_key=invented", "remote_address="+address)
	}
	f.ask(2, "api_key=ann", "remote_address=192.0.2.1")
	f.ask(9, "api_key=cat", "remote_address=192.0.2.2")
	f.wantMinute("{9 9 0} ann:2(rate 2) 192.0.2.1/32:5(api_key 3, rate 2) 2001:db8::/64:2(api_key 2) [api_key unknown_key 7] [rate over_limit 2]")
}

func TestAnAddressThatServesAsAKeyIsNotKept(t *testing.T) {
	const byAddress = `
domain: d
tiers: {closed: {name: rate, requests_per_unit: 0, unit: day}}
api_keys: [{key: 192.0.2.1, account: ann, tier: closed}]
descriptors: [{key: remote_address, tier_from: api_keys}]`
	f := newFixture(t)
	rig.Must(t, f.rules.Load(ruleyaml.Parse(ruleyaml.Source{Text: []byte(byAddress)})))
	f.ask(1, descriptors.AddressKey+"=192.0.2.1")
	f.wantMinute("{0 1 0} ann:1(rate 1) [rate over_limit 1]")
}

func TestAFloodOfAddressesIsBoundedAndHidesNoHeavyOne(t *testing.T) {
	f := newFixture(t)
	const flood, heavy = 200_000, 10_000
	scanner := f.decide("api_key=invented", "remote_address=203.0.113.7")
	event := f.decide("api_key=invented", "remote_address=10.0.0.0")
	for i := range flood {
		event.Client = netip.PrefixFrom(event.Client.Addr().Next(), 32)
		f.observe(event)
		if i%(flood/heavy) == 0 {
			f.observe(scanner)
		}
	}
	if kept := len(f.History().Open.Addresses); kept > 128 {
		t.Errorf("%d addresses are kept", kept)
	}
	report := f.Report(time.Minute)
	first := report.Addresses[0]
	if !report.Inexact || first.Address != "203.0.113.7/32" || first.Count > heavy || first.Count < heavy-(flood+heavy)/128 {
		t.Errorf("got %s", summary(report))
	}
}
