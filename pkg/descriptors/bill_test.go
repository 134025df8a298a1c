package descriptors_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatARequestIsBilled(t *testing.T) {
	rules := load(t, `
domain: d
tiers:
  pro: [{requests_per_unit: 9, unit: day}, {scope: tokens, requests_per_unit: 9, unit: day}]
api_keys: [{key: a, account: ann, tier: pro}, {key: b, account: bob, tier: pro}]
descriptors:
  - {key: key, tier_from: api_keys, descriptors: [{key: path, rate_limit: {requests_per_unit: 9, unit: day}}]}
  - {key: again, tier_from: api_keys}
  - {key: trial, tier_from: api_keys, shadow_mode: true}
  - {key: tokens, tier_from: api_keys, scope: tokens}
  - {key: user, rate_limit: {requests_per_unit: 9, unit: day}}
`)
	// A bill is its account and scope, and the descriptors that count in it.
	for descriptors, want := range map[string]string{
		"user=1":                "",
		"user=1 key=a":          "ann default [1]",
		"key=a again=a":         "ann default [0 1]",
		"key=a tokens=a":        "ann default [0]; ann tokens [1]",
		"key=a again=b":         "ann default [0]; bob default [1]",
		"trial=a key=a":         "ann default [1]",
		"trial=a trial=a":       "ann default [0]",
		"key=a,path=x":          "ann default [0]",
		"key=a,path=x tokens=a": "ann tokens [1]",
	} {
		var bills []string
		for _, bill := range rules.Plan(request(strings.Fields(descriptors)...), nil, nil).Bills {
			var counted []int
			for _, m := range bill.Matches {
				counted = append(counted, m.Descriptor)
			}
			bills = append(bills, fmt.Sprint(bill.Account, " ", bill.Scope, " ", counted))
		}
		if got := strings.Join(bills, "; "); got != want {
			t.Errorf("%s: got %q, want %q", descriptors, got, want)
		}
	}
}
