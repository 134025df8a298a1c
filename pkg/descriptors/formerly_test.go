package descriptors_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// scoped makes a file whose one tier has some limits, which a key rule uses in a scope.
func scoped(scopes, limits, scope string) string {
	return fmt.Sprintf("domain: d\nscopes: {%s}\ntiers: {t: [%s]}\napi_keys: [{key: k, account: a, tier: t}]\n"+
		"descriptors: [{key: key, tier_from: api_keys, scope: %q}]", scopes, limits, scope)
}

// expectProblem checks that the errors or warnings of a rule file have a text, or that there are none for "".
func expectProblem(t *testing.T, file, want string) {
	t.Helper()
	rules, err := tryLoad(file)
	got := fmt.Sprint(err)
	if err == nil {
		got = rules.Warnings.Error()
	}
	if !strings.Contains(got, want) || want == "" && got != "" {
		t.Errorf("%s\n got: %s\nwant: %s", file, got, want)
	}
}

func TestWhatIsWrongWithFormerly(t *testing.T) {
	inB := monthly("m", 1, "scope: b")
	named := func(keys string) string { return "key: " + keys[6:7] + ", rate_limit: {unlimited: true, " + keys + "}" }
	for file, want := range map[string]string{
		scoped("", monthly("m", 1, "formerly: [k, l]"), ""):                              "",
		scoped("", monthly("m", 1, "formerly: [m, l]"), ""):                              "",
		scoped("", monthly("m", 1, "formerly: m"), ""):                                   "a.yaml:3:24: formerly has its present name",
		scoped("", monthly("m", 1, "formerly: [l, l]"), ""):                              `formerly has "l" twice`,
		scoped("", monthly("m", 1, "formerly: []"), ""):                                  "formerly takes the name that it had before",
		scoped("", monthly("m", 1, `formerly: ""`), ""):                                  "formerly needs the name that it had before",
		scoped("", monthly("", 1, "formerly: l"), ""):                                    "a limit with formerly needs a name",
		scoped("", monthly("m", 1, "formerly: l")+monthly("l", 2), ""):                   `another limit in this list is or was named "l"`,
		scoped("", monthly("m", 1, "formerly: l")+monthly("n", 2, "formerly: l"), ""):    `another limit in this list is or was named "l"`,
		domain(named("name: b, formerly: a"), named("name: a")):                          "rename all the limits of a name together",
		domain(named("name: b, formerly: a"), named("name: c, formerly: a")):             "rename all the limits of a name together",
		domain(named("name: b, formerly: a"), named("name: c, replaces: a")):             "",
		domain("key: k, formerly: a"):                                                    `under "rate_limit"`,
		scoped("B: {formerly: A}", inB, "b"):                                             "",
		scoped(`b: {formerly: "a, c"}`, inB, "b"):                                        "warning: formerly is read as one name with a comma in it; for several, write [a, c]",
		scoped("b: {formerly: B}", inB, "b"):                                             "formerly has its present name",
		scoped("b: {formerly: a}", monthly("m", 1, "scope: a"), "b"):                     `a.yaml:3:21: scope "a" is now named "b"`,
		scoped("b: {formerly: a}", inB, "a"):                                             `scope "a" is now named "b"`,
		scoped("b: {formerly: a}, a: {refund_on: 5xx}", inB, "b"):                        `scope "a" is now named "b"`,
		scoped("b: {formerly: a}, c: {formerly: a}", inB, "b"):                           `scope "b" is or was named "a" too`,
		scoped("b: {formerly: a}, a: {formerly: b}", inB, "b"):                           "a name can stand for only one",
		scoped("b: {formerly: default}", inB+monthly("n", 1), "b"):                       `scope "default" is now named "b"`,
		scoped("b: {formerly: a}", monthly("m", 1), "b"):                                 `has no limit with scope "b"`,
		scoped("b: {formerly: default}", "{unlimited: true}", "b"):                       "",
		scoped("default: {formerly: a}", "{unlimited: true}", ""):                        "",
		scoped("b: {formerly: a, cost: reported, reserve: 5, refund_on: 5xx}", inB, "b"): "",
	} {
		expectProblem(t, file, want)
	}
}

func TestTheKeysOfAQuotaNeedARuleThatFindsAccounts(t *testing.T) {
	file := func(key, rules string) string {
		return "domain: d\ntiers: {t: [" + monthly("m", 1, key) + monthly("n", 1, "scope: x") + "]}\ndescriptors: [" + rules + "]"
	}
	const byDescriptor, byKey = "{key: tier, tier_from: descriptor},", "{key: key, tier_from: api_keys},"
	const byKeyInX = "{key: x, tier_from: api_keys, scope: x},"
	for key, value := range map[string]string{"credit": "true", "max_overage": "5", "notify_at": "80"} {
		expectProblem(t, file(key+": "+value, byDescriptor+byKeyInX),
			"a.yaml:2:14: "+key+` needs an account, and only tier_from: descriptor reaches scope "default"`)
		expectProblem(t, file(key+": "+value, byDescriptor+byKey+byKeyInX), "")

		d := load(t, file("credit: false", byDescriptor+byKeyInX)).Domain("d")
		patched := tierOf(t, monthly("m", 1, key+": "+value)+monthly("n", 1, "scope: x"))
		for _, err := range []error{d.CheckScopes(patched), d.CheckOwnLimits(patched.Limits, d.Tier("t"))} {
			if err == nil || !strings.Contains(err.Error(), key+" needs an account") {
				t.Errorf("a patch with %s gets %v", key, err)
			}
		}
	}
}

func TestARenamedScopeKeepsItsIDAndItsCharging(t *testing.T) {
	for _, c := range []struct{ first, formerly, now string }{
		{"a", "a", "b"}, {"a", "[a, b]", "c"}, {"a", "[a, b]", "a"}, {"", "default", "b"}, {"a", "a", ""},
	} {
		file := func(formerly, scope string) string {
			scopes := descriptors.ScopeID(scope) + ": {refund_on: 5xx" + formerly + "}"
			return scoped(scopes, monthly("m", 1, fmt.Sprintf("scope: %q", scope)), scope)
		}
		before := load(t, file("", c.first)).Plan(request("key=k"), nil, nil)
		after := load(t, file(", formerly: "+c.formerly, c.now)).Plan(request("key=k"), nil, nil)
		if before.Charges[0].Key != after.Charges[0].Key || after.Checks[0].Limit.Scope != c.first || !after.NeedsReceipt {
			t.Errorf("%+v: the charge went from %+v to %+v", c, before.Charges[0], after.Charges[0])
		}
		d, first, now := after.Domain, descriptors.ScopeID(c.first), descriptors.ScopeID(c.now)
		if d.ScopeName(first) != now || d.ScopeNamed(now) != first || d.Shown(after.Matches[0].Limits)[0].Scope != c.now {
			t.Errorf("%+v: it is called %q, and stored as %q", c, d.ScopeName(first), d.ScopeNamed(now))
		}
	}
}

func TestAScopeMayBeRenamedInAnotherFileThanItsLimits(t *testing.T) {
	rules := load(t, scoped("", monthly("m", 1, "scope: b"), "b"), "domain: d\nscopes: {b: {formerly: a}}")
	if got := rules.Plan(request("key=k"), nil, nil).Checks[0].Limit.Scope; got != "a" {
		t.Errorf("its id is %q", got)
	}
}

func TestWhichChangesOfScopesStartQuotasAfresh(t *testing.T) {
	in := func(scope, formerly string) string {
		if formerly != "" {
			formerly = scope + ": {formerly: " + formerly + "}"
		}
		return scoped(formerly, monthly("m", 1, "scope: "+scope), scope)
	}
	bucketIn := func(scope string) string { return scoped("", "{capacity: 1, refill_rate: 1, scope: "+scope+"}", scope) }
	for name, c := range map[string]struct{ before, after, want string }{
		"a rename":                      {in("a", ""), in("b", ""), `a.yaml:5:15: scope "b" is new and "a" is gone`},
		"a rename with formerly":        {in("a", ""), in("b", "a"), ""},
		"a mistyped formerly":           {in("a", ""), in("b", "aa"), `give "b" formerly: "a"`},
		"a second rename":               {in("b", "a"), in("c", "[a, b]"), ""},
		"one that lacks the first name": {in("b", "a"), in("c", "b"), `begin its formerly with "a"`},
		"formerly is removed":           {in("b", "a"), in("b", ""), `begin its formerly with "a"`},
		"formerly comes late":           {in("b", ""), in("b", "a"), ""},
		"back to the first name":        {in("b", "a"), in("a", ""), ""},
		"a rename where no quota is":    {bucketIn("a"), bucketIn("b"), ""},
		"a quota gives way to a bucket": {in("a", ""), bucketIn("b"), ""},
	} {
		got := load(t, c.after).Domain("d").CheckScopesContinue(load(t, c.before).Domain("d")).Error()
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhichEditsOfATierStrandItsOverride(t *testing.T) {
	bucket := func(name string, size int, more ...string) string {
		return fmt.Sprintf("{%s},", strings.Join(append(more, fmt.Sprintf("name: %q, capacity: %d, refill_rate: 1", name, size)), ", "))
	}
	rate, quota, plain, plainQuota := bucket("rate", 5), monthly("quota", 9), bucket("", 5), monthly("", 9)
	for name, c := range map[string]struct{ base, edited, file, want string }{
		"a changed limit is renamed":    {rate + quota, bucket("rate", 6) + quota, bucket("burst", 5) + quota, "rate"},
		"it is renamed with formerly":   {rate + quota, bucket("rate", 6) + quota, bucket("burst", 5, "formerly: rate") + quota, ""},
		"it is removed":                 {rate + quota, bucket("rate", 6) + quota, quota, "rate"},
		"another limit is renamed":      {rate + quota, bucket("rate", 6) + quota, rate + monthly("calls", 9), ""},
		"a limit left out is renamed":   {rate + quota, rate, rate + monthly("calls", 9), "quota"},
		"a limit left out is removed":   {rate + quota, rate, rate, ""},
		"the override added a limit":    {rate, rate + quota, bucket("rate", 7), ""},
		"an unnamed limit is named":     {plain, bucket("", 6), rate, "unnamed-1"},
		"it is named with formerly":     {plain, bucket("", 6), bucket("rate", 5, "formerly: unnamed-1"), ""},
		"it is resized":                 {plain + plainQuota, bucket("", 6) + plainQuota, bucket("", 7) + plainQuota, ""},
		"the only one changes its kind": {plain, bucket("", 6), plainQuota, ""},
		"another is put before it":      {plain, bucket("", 6), plainQuota + plain, "unnamed-1"},
		"another is put after it":       {plain, bucket("", 6), plain + plainQuota, ""},
		"two of one kind swap places":   {plain + bucket("", 8), bucket("", 6) + bucket("", 8), bucket("", 8) + plain, "unnamed-1"},
		"the first of two alike goes":   {plain + bucket("", 8), bucket("", 6) + bucket("", 8), bucket("", 8), "unnamed-1"},
	} {
		base := tierOf(t, c.base)
		got := descriptors.TierPatches(base.Limits, tierOf(t, c.edited)).Stranded(base, tierOf(t, c.file))
		if !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAPatchStillReplacesALimitThatWasRenamed(t *testing.T) {
	rules := load(t, strings.NewReplacer("name: address", "name: per_address, formerly: address", ", replaces: [address]", "").Replace(liveRules))
	own := descriptors.OwnPatches(parsed(t, "{name: daily, requests_per_unit: 5, unit: day, replaces: [address]}"))
	live := &liveTable{contracts: map[string]*descriptors.Contract{"a": {Tier: "small", Own: own}}}
	if got := summary(rules.Plan(request("key=a", "remote_address=192.0.2.9"), live, nil)); got != "5+2 replaced" {
		t.Errorf("got %s", got)
	}
}

func TestRenamedBucketsKeepTheirOwnUsage(t *testing.T) {
	store := ratelimit.NewMemory(ratelimit.MemoryOptions{Clock: clock.NewManual(time.Unix(1e9, 0)).Now})
	remaining := func(limits string, cost uint64) []uint64 {
		plan := load(t, scoped("", limits, "")).Plan(request("key=k"), nil, nil)
		plan.Charges[0].Cost, plan.Charges[1].Cost = cost, 0
		results, err := store.Spend(t.Context(), plan.Charges)
		if err != nil {
			t.Fatal(err)
		}
		return []uint64{results[0].Remaining, results[1].Remaining}
	}
	const figures = "capacity: 10, refill_rate: 1},"
	remaining("{name: a, "+figures+"{name: b, "+figures, 7)
	got := remaining("{name: y, formerly: b, "+figures+"{name: x, formerly: a, "+figures, 0)
	if !slices.Equal(got, []uint64{10, 3}) {
		t.Errorf("%v remain, want 10 and 3", got)
	}
}
