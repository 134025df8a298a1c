package explain_test

import (
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/rules/explain"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
)

const ruleText = `
domain: d
tiers:
  free: [{capacity: 20, refill_rate: 1}, {scope: export, requests_per_unit: 2, unit: day}]
api_keys: [{key: f1, tier: free}]
descriptors:
  - {key: api_key, tier_from: api_keys}
  - {key: trial_key, tier_from: api_keys, default_tier: free}
  - {key: route, value: export, descriptors: [{key: api_key, tier_from: api_keys, scope: export}]}
  - {key: remote_address, rate_limit: {requests_per_unit: 9, unit: day}}
`

// request makes a request of one descriptor, such as "a=x,b=y", in the domain d.
func request(descriptor string) *descriptors.Request {
	var entries []descriptors.Entry
	for entry := range strings.SplitSeq(descriptor, ",") {
		key, value, _ := strings.Cut(entry, "=")
		entries = append(entries, descriptors.Entry{Key: key, Value: value})
	}
	return &descriptors.Request{Domain: "d", Descriptors: []descriptors.Descriptor{{Entries: entries}}}
}

func TestExplainSaysWhereMatchingStops(t *testing.T) {
	rules, err := ruleyaml.Load(ruleyaml.Source{Name: "rules.yaml", Text: []byte(ruleText)})
	if err != nil {
		t.Fatal(err)
	}
	for descriptor, want := range map[string]string{
		"apikey=secret":             `No rule has the key of entry 1 ("apikey"); did you mean "api_key"?`,
		"route=secret":              `Entry 1 ("route") has a value that no rule matches, and there is no rule for the key alone.`,
		"route=export":              "The descriptor ends before it reaches a limit: it needs another entry; choose from api_key.",
		"remote_address=1.1.1.1,a=": `The rules end before entry 2 ("a"), and a longer descriptor does not get a shorter one's limit.`,
		"api_key=secret":            "Refused: the API key is not known, and there is no default_tier.",
		"trial_key=secret":          "The client is not known, so it gets the limits of the default tier.",
	} {
		if got := explain.Request(rules, request(descriptor), nil)[0].Why; got != want {
			t.Errorf("%s: %s", descriptor, got)
		}
	}
	r := request("api_key=f1")
	r.Domain = "D"
	if got := explain.Request(rules, r, nil)[0].Why; !strings.HasSuffix(got, `did you mean "d"?`) {
		t.Errorf("an unknown domain: %s", got)
	}
}

func TestExplainTellsOfReservesRefundsAndReports(t *testing.T) {
	const scopes = "scopes: {export: {cost: reported, reserve: 2, refund_on: [429, 5xx]}}"
	rules, err := ruleyaml.Load(ruleyaml.Source{Name: "rules.yaml", Text: []byte(ruleText + scopes)})
	if err != nil {
		t.Fatal(err)
	}
	for descriptor, want := range map[string]string{
		"route=export,api_key=f1":       "it holds a reserve of 2, for up to 15m. Its quotas are given back on the status 5xx, 429.",
		"api_key=f1":                    "These limits apply.",
		"tollgate_receipt=x,status=200": "It needs no rule, and is never refused.",
	} {
		if got := explain.Request(rules, request(descriptor), nil)[0].Why; !strings.HasSuffix(got, want) {
			t.Errorf("%s: %s", descriptor, got)
		}
	}
}
