package descriptors_test

import (
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// The tier free has a daily limit of 1, and of 0 in the scope export.
const freeTier = `
tiers:
  free:
    - {requests_per_unit: 1, unit: day}
    - {scope: export, requests_per_unit: 0, unit: day}
`

const keyRule = "key: api_key, tier_from: api_keys"

// customers has a working key, a revoked one and one of a suspended account.
func customers() *liveTable {
	return &liveTable{contracts: map[string]*descriptors.Contract{
		"sk_good": {Tier: "free"}, "sk_revoked": nil, "sk_suspended": {Tier: "free", Suspended: true},
	}}
}

// wantReached checks the summary of each request, whose descriptors are separated by " & ".
func wantReached(t *testing.T, rules *descriptors.Rules, live descriptors.Live, wants map[string]string) {
	t.Helper()
	for descriptors, want := range wants {
		plan := rules.Plan(request(strings.Split(descriptors, " & ")...), live, nil)
		if got := summary(plan); got != want {
			t.Errorf("%s: got %q, want %q", descriptors, got, want)
		}
	}
}

func TestAWildcardSiblingTakesNoKeyOutOfTheCheck(t *testing.T) {
	for sibling, wantGood := range map[string]string{
		`key: api_key, value: "sk_*", <5>`:                           "5",
		`key: api_key, value: "Bearer sk_*", <5>`:                    "5",
		`key: api_key, value: "*", <5>`:                              "5",
		`key: api_key, value: "sk_*", share_threshold: true, <5>`:    "5",
		`key: api_key, value: "sk_*"`:                                "no_limit",
		`key: api_key, value: "sk_*", action: allow`:                 "exempt",
		`key: api_key, value: "sk_*", rate_limit: {unlimited: true}`: "unlimited",
		`key: api_key, value: "sk_*", shadow_mode: true, <5>`:        "1 5",
		`key: "api_*", <5>`:                                          "5",
	} {
		t.Run(sibling, func(t *testing.T) {
			rules := load(t, domain(keyRule, sibling)+freeTier)
			for _, scheme := range []string{"", "Bearer ", "bEARER   "} {
				wantReached(t, rules, customers(), map[string]string{
					"api_key=" + scheme + "sk_good":      wantGood,
					"api_key=" + scheme + "sk_revoked":   "unknown_key",
					"api_key=" + scheme + "sk_suspended": "suspended",
					"api_key=" + scheme + "sk_invented":  "unknown_key",
				})
			}
		})
	}
}

func TestAnExactSiblingAdmitsOnlyAKeyThatIsNotShutOut(t *testing.T) {
	for _, written := range []string{"", "Bearer ", "bearer  "} {
		siblings := []string{keyRule}
		for _, key := range []string{"sk_good", "sk_revoked", "sk_suspended", "sk_partner"} {
			siblings = append(siblings, `key: api_key, value: "`+written+key+`", <5>`)
		}
		rules := load(t, domain(siblings...)+freeTier)
		usages := map[string]bool{}
		for _, sent := range []string{"", "Bearer ", "bearer ", "BEARER   "} {
			wantReached(t, rules, customers(), map[string]string{
				"api_key=" + sent + "sk_good":      "5",
				"api_key=" + sent + "sk_partner":   "5",
				"api_key=" + sent + "sk_revoked":   "unknown_key",
				"api_key=" + sent + "sk_suspended": "suspended",
			})
			for _, charge := range rules.Plan(request("api_key="+sent+"sk_partner"), nil, nil).Charges {
				usages[charge.Key] = true
			}
		}
		if len(usages) != 1 {
			t.Errorf("the rule for %q has %d usages, want 1", written+"sk_partner", len(usages))
		}
	}
}

func TestASecondSchemeIsPartOfTheKey(t *testing.T) {
	rules := load(t, domain(keyRule, `key: api_key, value: "Bearer sk_revoked", <5>`)+freeTier)
	wantReached(t, rules, customers(), map[string]string{"api_key=Bearer Bearer sk_revoked": "unknown_key"})
}

func TestAWildcardForTheSchemeMatchesOnlyValuesThatHaveIt(t *testing.T) {
	for _, pattern := range []string{"Bearer *", "bearer *", "Bearer*"} {
		t.Run(pattern, func(t *testing.T) {
			rules := load(t, domain(keyRule+`, value: "`+pattern+`"`, `key: api_key, value: "Basic *", <5>`)+freeTier)
			wantReached(t, rules, customers(), map[string]string{
				"api_key=Bearer sk_good":          "1",
				"api_key=BEARER  sk_good":         "1",
				"api_key=Bearer sk_revoked":       "unknown_key",
				"api_key=bearer sk_invented":      "unknown_key",
				"api_key=Bearer          sk_good": "unknown_key",
				"api_key=Basic YW5uOnB3":          "5",
			})
		})
	}
}

func TestASiblingAboveTheKey(t *testing.T) {
	rules := load(t, domain(
		"key: route, descriptors: [{"+keyRule+"}]",
		"key: route, value: public, descriptors: [{key: api_key, <5>}]",
		"key: route, value: trial, descriptors: [{key: api_key, shadow_mode: true, <6>}]",
	)+freeTier)
	wantReached(t, rules, customers(), map[string]string{
		"route=public,api_key=sk_good":      "5",
		"route=public,api_key=sk_invented":  "5",
		"route=public,api_key=sk_revoked":   "unknown_key",
		"route=public,api_key=sk_suspended": "suspended",
		"route=trial,api_key=sk_good":       "1 6",
		"route=trial,api_key=sk_invented":   "unknown_key",
	})
}

func TestAShadowSiblingLiftsNoTier(t *testing.T) {
	rules := load(t, domain(
		keyRule, "key: api_key, value: sk_good, shadow_mode: true, <5>", "key: api_key, value: sk_invented, shadow_mode: true, <5>",
		"key: tier, tier_from: descriptor", "key: tier, value: free, shadow_mode: true, <6>",
	)+freeTier)
	wantReached(t, rules, customers(), map[string]string{
		"api_key=sk_good": "1 5", "api_key=sk_invented": "unknown_key", "tier=free": "1 6",
	})
	charges := rules.Plan(request("api_key=sk_good"), customers(), nil).Charges
	if len(charges) != 2 || charges[0].Shadow || !charges[1].Shadow {
		t.Errorf("want the tier enforced and the sibling in shadow, got %+v", charges)
	}
}

func TestAnAllowedAddressLiftsOnlyLimitsOutsideTiers(t *testing.T) {
	common := []string{
		keyRule, "key: export_key, tier_from: api_keys, scope: export", "key: tier, tier_from: descriptor", "key: path, <5>",
		"key: remote_address, <6>, descriptors: [{" + keyRule + "}]", "key: health, action: allow",
	}
	inFile := load(t, domain(append(common, "key: remote_address, cidr: 10.0.0.0/8, action: allow")...)+freeTier)
	liveRange := customers()
	liveRange.actions = map[string]descriptors.Action{"10.0.0.1": descriptors.Allow}

	wants := map[string]string{
		"remote_address=10.0.0.1 & export_key=sk_good":    "exempt 0",
		"api_key=sk_good & remote_address=10.0.0.1":       "1 exempt",
		"remote_address=10.0.0.1 & tier=free & path=/":    "exempt 1 exempt",
		"remote_address=10.0.0.1,api_key=sk_good & path=": "1 exempt",
		"remote_address=10.0.0.1,api_key=sk_revoked":      "unknown_key",
		"remote_address=10.0.0.1,api_key=sk_invented":     "unknown_key",
		"remote_address=192.0.2.1 & path=/":               "6 5",
		"health=yes & api_key=sk_good":                    "exempt exempt",
	}
	t.Run("in the file", func(t *testing.T) { wantReached(t, inFile, customers(), wants) })
	t.Run("live", func(t *testing.T) { wantReached(t, load(t, domain(common...)+freeTier), liveRange, wants) })
}
