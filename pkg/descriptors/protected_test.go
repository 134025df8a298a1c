package descriptors_test

import (
	"testing"
)

func TestOnlyUsagesThatClientsCannotInventAreProtected(t *testing.T) {
	rules := load(t, domain(
		keyRule,
		`key: api_key, value: "sk_g*", <4>`,
		"key: plain_key, tier_from: api_keys, descriptors: [{key: path, <2>}, {key: path, value: /search, <3>}]",
		"key: lenient, tier_from: api_keys, default_tier: free, descriptors: [{key: path, value: /search, <3>}]",
		"key: tier, tier_from: descriptor, default_tier: free",
		"key: remote_address, <5>", "key: route, value: login, <6>",
		`key: file, value: "a*", share_threshold: true, <7>`, `key: file, value: "b*", <8>`,
	)+freeTier)
	for descriptor, want := range map[string]bool{
		"plain_key=sk_good":                true,
		"plain_key=sk_good,path=/search":   true,
		"plain_key=sk_good,path=/invented": false,
		"api_key=sk_good":                  true,
		"lenient=sk_good":                  true,
		"lenient=sk_invented":              false,
		"lenient=sk_invented,path=/search": false,
		"tier=free":                        true,
		"tier=invented":                    false,
		"remote_address=192.0.2.1":         false,
		"route=login":                      true,
		"file=a1":                          true,
		"file=b1":                          false,
	} {
		charges := rules.Plan(request(descriptor), customers(), nil).Charges
		if len(charges) != 1 || charges[0].Protected != want {
			t.Errorf("%s: want one charge with Protected %v, got %+v", descriptor, want, charges)
		}
	}
}
