package descriptors_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

const plans = `
tiers:
  free:
    - {name: rate, capacity: 20, refill_rate: 1, replaces: [{name: per_address}]}
    - {scope: export, requests_per_unit: 2, unit: day}
  pro:
    - {capacity: 500, refill_rate: 5}
    - {requests_per_unit: 1000, unit: month}
    - {scope: export, unlimited: true}
  staff: {unlimited: true, replaces: [per_address]}
api_keys:
  - {key: f1, account: ann, tier: free}
  - {key: f2, account: ann, tier: free}
  - {sha256: f64551fcd6f07823cb87971cfb91446425da18286b3ab1ef935e0cbd7a69f68a, account: bob, tier: PRO}
  - {key: s1, tier: staff}
`

var tiered = domain(
	"key: api_key, tier_from: api_keys, descriptors: [{key: path, <3>}]",
	"key: authorization, tier_from: api_keys",
	"key: trial_key, tier_from: api_keys, default_tier: free",
	"key: shadow_key, tier_from: api_keys, shadow_mode: true",
	"key: route, value: export, descriptors: [{key: api_key, tier_from: api_keys, scope: export}]",
	"key: tier, descriptors: [{key: user, tier_from: descriptor}, {key: guest, tier_from: descriptor, default_tier: free}]",
	"key: remote_address, rate_limit: {name: per_address, requests_per_unit: 9, unit: day}",
	"key: remote_address, cidr: 10.0.0.0/8, action: allow",
	"key: remote_address, cidr: 203.0.113.0/24, action: deny",
) + plans

func named(size, name, replaces string) string {
	return "key: " + name + ", rate_limit: {name: " + name + ", requests_per_unit: " + size + ", unit: day, replaces: [" + replaces + "]}"
}

// In each case, a request is its descriptors joined by " ".
func TestWhatARequestReaches(t *testing.T) {
	for name, c := range map[string]struct {
		rules string
		want  map[string]string
	}{
		"exact value, then key alone": {domain("key: a, <10>", "key: a, value: x, <20>", "key: a, value: free"), map[string]string{
			"a=x": "20", "a=y": "10", "a=": "10", "a=X": "10", "a=free": "no_limit", "A=x": "unmatched",
		}},
		"depth must be equal": {domain("key: a, <10>, descriptors: [{key: b, <5>}]", "key: c, descriptors: [{key: b, <6>}]"), map[string]string{
			"a=x": "10", "a=x,b=y": "5", "a=x,b=y,c=z": "unmatched", "c=x": "unmatched", "b=y,a=x": "unmatched",
		}},
		"no going back": {domain("key: a, value: x, descriptors: [{key: b, <5>}]", "key: a, descriptors: [{key: c, <7>}]"), map[string]string{
			"a=x,c=z": "unmatched", "a=y,c=z": "7",
		}},
		"the first wildcard wins": {domain("key: a, <1>", "key: a, value: f*, <2>", "key: a, value: foo*, <3>", "key: a, value: fox, <4>"), map[string]string{
			"a=food": "2", "a=f": "2", "a=fox": "4", "a=elf": "1",
		}},
		"stars in a key": {domain("key: route/*, value: route/*, <1>", "key: x-*, <2>"), map[string]string{
			"route/*=route/*": "1", "route/a=route/b": "1", "route/a=other": "unmatched", "x-id=7": "2",
		}},
		"a rule captures no other key": {domain(`key: user, value: "*", <2>`, "key: user_id, <9>", "key: a, value: b, <3>", "key: a_b, value: c, <4>"), map[string]string{
			"user_id=7": "9", "user=": "2", "a_b=anything": "unmatched", "a=b": "3", "a=b_c": "unmatched",
		}},
		"values keep their spelling": {domain("key: a, value: 007, <1>", "key: a, value: 1.10, <2>", "key: a, value: no, <3>", "key: a, value: 2024-01-01, <4>", "key: a, value: True, <5>"), map[string]string{
			"a=007": "1", "a=7": "unmatched", "a=1.10": "2", "a=1.1": "unmatched", "a=no": "3", "a=2024-01-01": "4", "a=True": "5", "a=true": "unmatched",
		}},
		"exact address, longest range, wildcard, key alone": {domain(
			"key: remote_address, <1>", "key: remote_address, value: 1*, <2>", "key: remote_address, cidr: [10.0.0.0/8, '2001:db8::/32'], <3>",
			"key: remote_address, cidr: 10.1.0.0/16, <4>", "key: remote_address, value: 10.1.1.1, <5>", "key: remote_address, value: '2001:DB8:0::1', <6>",
			"key: masked_remote_address, cidr: 10.0.0.0/8, <7>",
		), map[string]string{
			"remote_address=9.9.9.9": "1", "remote_address=11.0.0.1": "2", "remote_address=10.2.0.1": "3", "remote_address=10.1.0.1": "4",
			"remote_address=10.1.1.1": "5", "remote_address=::ffff:10.1.1.1": "5", "remote_address=::ffff:10.1.0.1": "4",
			"remote_address=2001:db8::1": "6", "remote_address=2001:db8::2%3": "3", "remote_address=nonsense": "1",
			"masked_remote_address=10.1.0.0/16": "7", "masked_remote_address=10.0.0.0/7": "unmatched",
		}},
		"tiers": {tiered, map[string]string{
			"api_key=f1": "20", "api_key=p1": "500+1000", "api_key=s1": "unlimited", "api_key=F1": "unknown_key", "api_key=": "unknown_key",
			"authorization=bEaReR\t\tf1": "20", "authorization=Bearer" + strings.Repeat("\t", 9) + "f1": "unknown_key",
			"trial_key=new": "20", "trial_key=p1": "500+1000", "api_key=f1,path=/": "3",
			"route=export,api_key=f1": "2", "route=export,api_key=p1": "unlimited", "route=export,api_key=s1": "unlimited",
			"tier=Pro,user=u": "500+1000", "tier=gold,user=u": "unknown_tier", "tier=gold,guest=u": "20",
		}},
		"who may enter comes first": {tiered, map[string]string{
			"api_key=f1 remote_address=10.0.0.1":                 "20 exempt",
			"api_key=new remote_address=10.0.0.1":                "unknown_key exempt",
			"remote_address=10.0.0.1 remote_address=203.0.113.9": "exempt denied",
			"remote_address=203.0.113.9,path=/":                  "denied",
			"api_key=new,other=1":                                "unknown_key",
			"shadow_key=new":                                     "unknown_key",
		}},
		"an allowed address does not spare the key below it": {domain(
			"key: remote_address, descriptors: [{key: api_key, tier_from: api_keys}]", "key: remote_address, cidr: 10.0.0.0/8, action: allow",
		) + plans, map[string]string{
			"remote_address=10.0.0.1,api_key=f1": "20", "remote_address=10.0.0.1,api_key=new": "unknown_key", "remote_address=10.0.0.1": "exempt",
		}},
		"only a customer lifts the address limit": {tiered, map[string]string{
			"api_key=f1 remote_address=1.1.1.1": "20 replaced", "remote_address=1.1.1.1 api_key=s1": "replaced unlimited",
			"trial_key=invented remote_address=1.1.1.1": "20 9", "shadow_key=f1 remote_address=1.1.1.1": "20 9",
		}},
		"replaces": {domain(named("1", "a", "b"), named("2", "b", "c"), named("3", "c", ""), named("4", "x", "y"), named("5", "y", "x"), named("6", "z", "x")), map[string]string{
			"a= b= c=": "1 replaced replaced", "a= c=": "1 3", "x= y=": "4 5", "x= y= z=": "replaced replaced 6",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			rules := load(t, c.rules)
			for descriptors, want := range c.want {
				var list []string
				for descriptor := range strings.SplitSeq(descriptors, " ") {
					list = append(list, strings.ReplaceAll(descriptor, "\t", " "))
				}
				if got := reached(rules, request(list...)); got != want {
					t.Errorf("%s reaches %s, want %s", descriptors, got, want)
				}
			}
		})
	}
}

func keyOf(rules *descriptors.Rules, descriptor string) string {
	return rules.Plan(request(descriptor), nil, nil).Charges[0].Key
}

func TestWhoSharesUsage(t *testing.T) {
	rules := load(t, tiered, domain(
		"key: user, <1>, descriptors: [{key: path, <1>}]",
		"key: file, value: a/*, share_threshold: true, <1>, descriptors: [{key: user, <1>}]",
		"key: file, value: a/own, <1>", "key: file, value: b/*, <1>",
		"key: net, ipv6_prefix: 48, <1>", "key: office, cidr: 10.0.0.0/8, share_threshold: true, <1>",
		"key: remote_address, cidr: '2001:db8:f::/120', <1>",
	))
	for _, c := range []struct {
		a, b  string
		share bool
	}{
		{"user=ann_path_x", "user=ann,path=x", false},
		{"user=a,path=bc", "user=ab,path=c", false},
		{"file=a/1", "file=a/2", true},
		{"file=a/1,user=x", "file=a/2,user=x", true},
		{"file=a/1,user=x", "file=a/1,user=y", false},
		{"file=a/1", "file=a/own", false},
		{"file=b/1", "file=b/2", false},
		{"api_key=f1", "api_key=f2", true},
		{"api_key=f1", "authorization=Bearer f2", true},
		{"api_key=f1,path=/", "api_key=f2,path=/", true},
		{"api_key=f1", "api_key=p1", false},
		{"api_key=f1", "shadow_key=f1", false},
		{"api_key=f1", "trial_key=ann", false},
		{"trial_key=x", "trial_key=BEARER x", true},
		{"trial_key=x", "trial_key=y", false},
		{"tier=free,user=u", "tier=pro,user=u", true},
		{"remote_address=2001:db8::1", "remote_address=2001:db8::ffff:2", true},
		{"remote_address=2001:db8::1", "remote_address=2001:db8:0:1::1", false},
		{"remote_address=2001:db8:f::1", "remote_address=2001:db8:f::100", false},
		{"remote_address=1.1.1.1", "remote_address=::ffff:1.1.1.1", true},
		{"remote_address=1.1.1.1", "remote_address=1.1.1.2", false},
		{"net=2001:db8::1", "net=2001:db8:0:1::1", true},
		{"office=10.0.0.1", "office=10.9.9.9", true},
	} {
		if got := keyOf(rules, c.a) == keyOf(rules, c.b); got != c.share {
			t.Errorf("%s and %s share usage: %v, want %v", c.a, c.b, got, c.share)
		}
	}
}

func TestATierAloneHasUsageOfItsOwn(t *testing.T) {
	rules := load(t, domain("key: tier, tier_from: descriptor, default_tier: a")+"tiers: {a: &same {capacity: 1, refill_rate: 1}, b: *same}")
	if a := keyOf(rules, "tier=a"); a == keyOf(rules, "tier=b") || a != keyOf(rules, "tier=A") || a != keyOf(rules, "tier=invented") {
		t.Error("want one usage for each tier, however it is reached")
	}
}

// Stored usage is found only if these stay as they are.
func TestStoredKeys(t *testing.T) {
	rules := load(t, tiered, domain(`key: list, rate_limit: [
		{capacity: 1, leak_rate: 1}, {capacity: 2, leak_rate: 1}, {requests_per_unit: 1, unit: minute, unit_multiplier: 5},
		{requests_per_unit: 1, unit: year, algorithm: sliding_window}]`))
	var got []string
	for _, charge := range rules.Plan(request("api_key=p1", "route=export,api_key=f1", "shadow_key=f1", "list={x}"), nil, nil).Charges {
		got = append(got, charge.Key)
	}
	want := []string{
		"{dAuhd6PTH6WEu958Tr9i}u/b", "{dAuhd6PTH6WEu958Tr9i}u/q", "{tPG03pK64aGu0qzC4DD5}u:export/q", "{tPG03pK64aGu0qzC4DD5}~u/b",
		"{pbreFrnDQcTbGjbn4ymE}b", "{pbreFrnDQcTbGjbn4ymE}b", "{pbreFrnDQcTbGjbn4ymE}f300", "{pbreFrnDQcTbGjbn4ymE}s12M",
	}
	if !slices.Equal(got, want) {
		t.Errorf("keys are %#v", got)
	}
}

func TestOverrides(t *testing.T) {
	rules := load(t, tiered)
	with := func(descriptor string, unit ratelimit.Unit, count uint32) *descriptors.Request {
		r := request(descriptor)
		r.Descriptors[0].Override = descriptors.Override{Size: 7, Window: ratelimit.Window{Unit: unit, Count: count}}
		return r
	}
	for want, requests := range map[string][]*descriptors.Request{
		"7":           {with("api_key=f1", ratelimit.Hour, 1), with("no_rule=1", ratelimit.Hour, 1)},
		"20":          {with("api_key=f1", 0, 1), with("api_key=f1", 99, 1), with("api_key=f1", ratelimit.Hour, 0), with("api_key=f1", ratelimit.Year, 1<<31)},
		"unknown_key": {with("api_key=new", ratelimit.Hour, 1)},
		"denied":      {with("remote_address=203.0.113.1", ratelimit.Hour, 1)},
	} {
		for _, r := range requests {
			if got := reached(rules, r); got != want {
				t.Errorf("%+v reaches %s, want %s", r.Descriptors[0], got, want)
			}
		}
	}
	if rules.Plan(with("a=1", ratelimit.Minute, 1), nil, nil).Charges[0].Key == rules.Plan(with("a=1", ratelimit.Hour, 1), nil, nil).Charges[0].Key {
		t.Error("a minute's and an hour's override share usage")
	}
	if got := rules.Plan(with("route=export,api_key=f1", ratelimit.Day, 1), nil, nil).Charges[0].Key; got != keyOf(rules, "route=export,api_key=f1") {
		t.Errorf("an override spends %s, outside its rule's scope", got)
	}
}

func TestWhichCostsOverdraw(t *testing.T) {
	rules := load(t, tiered, domain("key: imported, <1>", "key: bucket, rate_limit: {capacity: 1, refill_rate: 1}",
		"key: asked, rate_limit: {capacity: 1, refill_rate: 1, overdraft: true}",
		"key: declined, rate_limit: {requests_per_unit: 1, unit: day, overdraft: false}"))
	for descriptor, want := range map[string]ratelimit.Overdraft{
		"imported=": ratelimit.OverdrawUnlessBlocked, "asked=": ratelimit.AlwaysOverdraw,
		"bucket=": ratelimit.NoOverdraft, "declined=": ratelimit.NoOverdraft, "route=export,api_key=f1": ratelimit.NoOverdraft,
	} {
		r := request(descriptor, "other=with no cost of its own")
		r.Cost = 5
		if got := rules.Plan(r, nil, nil).Charges[0]; got.Overdraft != ratelimit.NoOverdraft || got.Cost != 5 {
			t.Errorf("%s with the request's cost: %+v", descriptor, got)
		}
		r.Descriptors[0].Cost, r.Descriptors[0].HasCost = 9, true
		if got := rules.Plan(r, nil, nil).Charges[0]; got.Overdraft != want || got.Cost != 9 {
			t.Errorf("%s with its own cost: %+v", descriptor, got)
		}
	}
}

func TestOversizedRequestsAreRefused(t *testing.T) {
	rules := load(t, domain("key: a, <1>", "key: many, rate_limit: ["+strings.Repeat("{capacity: 1, leak_rate: 1},", 64)+"]"))
	deepest := strings.Repeat("a=1,", descriptors.MaxEntries-1)
	mostEntries := slices.Repeat([]string{deepest}, descriptors.MaxRequestEntries/descriptors.MaxEntries)
	for want, requests := range map[descriptors.Outcome][]*descriptors.Request{
		"": {request(slices.Repeat([]string{"a=1"}, descriptors.MaxDescriptors)...), request(deepest), request(mostEntries...)},
		descriptors.TooLarge: {
			request(append(mostEntries, "a=1")...),
			request(slices.Repeat([]string{"a=1"}, descriptors.MaxDescriptors+1)...), request(strings.Repeat("a=1,", descriptors.MaxEntries)),
			request(slices.Repeat([]string{"many=1"}, 65)...),
		},
	} {
		for i, r := range requests {
			if got := rules.Plan(r, nil, nil).Refusal; got != want {
				t.Errorf("request %d: refusal %q, want %q", i, got, want)
			}
		}
	}
}

func TestMetricDetail(t *testing.T) {
	rules := load(t, tiered, domain(
		"key: a, descriptors: [{key: b, detailed_metric: true, <1>}, {key: c, value_to_metric: true, <1>}, {key: api_key, detailed_metric: true, <1>}]",
		"key: shared, value: x*, share_threshold: true, detailed_metric: true, <1>",
		"key: token, tier_from: api_keys, detailed_metric: true",
	))
	for descriptor, want := range map[string]string{
		"a=1,b=2": "a=1,b=2", "a=1,c=\xff": "c=\uFFFD", "shared=xy": "shared=x*", "a=1,api_key=f1": "a=1", "token=f1": "",
		"a=1,c=" + strings.Repeat("x", 999): "c=" + strings.Repeat("x", descriptors.MaxDetailValue),
	} {
		if got := rules.Plan(request(descriptor), nil, nil).Matches[0].Detail; got != want {
			t.Errorf("%.20s has the detail %q, want %q", descriptor, got, want)
		}
	}
}
