package descriptors_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// specsText spells limits so that two lists are equal just if their texts are.
func specsText(t *testing.T, limits []*descriptors.Limit) string {
	t.Helper()
	text, err := json.Marshal(descriptors.Specs(limits))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAnOverrideHoldsOnlyWhatDiffered(t *testing.T) {
	bucket := func(name string, capacity int, more ...string) string {
		return fmt.Sprintf("{%s},", strings.Join(append(more, fmt.Sprintf("name: %q, capacity: %d, refill_rate: 1", name, capacity)), ", "))
	}
	window := func(name string, size int, unit string, more ...string) string {
		return fmt.Sprintf("{%s},", strings.Join(append(more, fmt.Sprintf("name: %q, requests_per_unit: %d, unit: %s", name, size, unit)), ", "))
	}
	const unlimited, tokens = "{unlimited: true},", "scope: tokens"
	rate5, rate6, rate9 := bucket("rate", 5), bucket("rate", 6), bucket("rate", 9)
	quota100, quota200 := window("quota", 100, "day"), window("quota", 200, "day")
	tpm := bucket("tpm", 50, tokens)

	for name, c := range map[string]struct{ base, edited, file, want string }{
		"another limit follows": {rate5 + quota100, rate9 + quota100, rate6 + quota200, rate9 + quota200},
		"another field follows": {
			rate5, rate9,
			"{name: rate, capacity: 6, refill_rate: 2, max_delay: 1s, overdraft: true, replaces: [a]}",
			"{name: rate, capacity: 9, refill_rate: 2, max_delay: 1s, overdraft: true, replaces: [a]}",
		},
		"what was left out of a limit stays out": {
			bucket("rate", 5, "replaces: [a], max_delay: 1s, overdraft: true"), rate5,
			bucket("rate", 6, "replaces: [b], max_delay: 2s, overdraft: true"), rate6,
		},
		"the order of replaces is no difference": {
			bucket("rate", 5, "replaces: [a, b]"), bucket("rate", 9, "replaces: [b, a]"),
			bucket("rate", 5, "replaces: [c]"), bucket("rate", 9, "replaces: [c]"),
		},
		"an added limit stays":               {rate5, rate5 + quota100, rate6, rate6 + quota100},
		"a limit that is left out stays out": {rate5 + quota100, rate5, rate6 + quota200, rate6},
		"it stays out under another name":    {rate5 + quota100, rate5, rate5 + window("daily", 200, "day", "formerly: quota"), rate5},
		"the file adds a limit":              {rate5, rate9, quota100 + rate5, quota100 + rate9},
		"both add a limit":                   {rate5, rate5 + quota100, rate5 + quota200, rate5 + quota100},
		"the file removes another limit":     {rate5 + quota100, rate9 + quota100, rate5, rate9},
		"the file removes the edited limit":  {rate5 + quota100, rate9 + quota100, quota200, rate9 + quota200},
		"the file renames it":                {rate5, rate9, bucket("burst", 6, "formerly: rate"), bucket("burst", 9, "formerly: rate")},
		"the file reorders":                  {rate5 + quota100, rate9 + quota100, quota200 + rate5, quota200 + rate9},
		"the override reorders":              {rate5 + quota100, quota100 + rate9, rate5 + quota200, quota200 + rate9},
		"the file names one of two limits that had no names": {
			bucket("", 1) + bucket("", 2), bucket("", 8) + bucket("", 9),
			bucket("", 2) + bucket("a", 1, "formerly: unnamed-1"), bucket("", 9) + bucket("a", 8, "formerly: unnamed-1"),
		},
		"the file goes back to the former name": {bucket("burst", 5, "formerly: rate"), bucket("burst", 9, "formerly: rate"), rate6, rate9},
		"the file makes the bucket leaky": {
			rate5, "{name: rate, capacity: 5, refill_rate: 3}", "{name: rate, capacity: 6, leak_rate: 1}", "{name: rate, capacity: 6, leak_rate: 3}",
		},
		"the file makes the window slide": {
			quota100, quota200, window("quota", 100, "day", "algorithm: sliding_window"), window("quota", 200, "day", "algorithm: sliding_window"),
		},
		"the file makes the bucket a window":      {rate5, rate9, window("rate", 7, "second", "replaces: [a]"), bucket("rate", 9, "replaces: [a]")},
		"the file makes another a bucket":         {rate5 + quota100, rate9 + quota100, rate5 + bucket("quota", 7), rate9 + bucket("quota", 7)},
		"a count keeps its period":                {quota100, quota200, window("quota", 3000, "month"), quota200},
		"the file adds a scope":                   {rate5, rate9, rate5 + tpm, rate9 + tpm},
		"the rules start to use a scope":          {rate5 + tpm, rate9, rate5 + tpm, rate9 + tpm},
		"the file moves a limit to another scope": {rate5 + bucket("tpm", 50, "scope: old"), rate5 + bucket("tpm", 70, "scope: old"), rate6 + tpm, rate6 + bucket("tpm", 70, tokens)},
		"each removes what the other kept":        {rate5 + quota100, rate5, quota200, quota200},
		"one name in two scopes":                  {rate5, rate5 + window("tpm", 1, "day"), rate5 + tpm, rate5 + window("tpm", 1, "day") + bucket("", 50, tokens)},
		"a limit would replace itself":            {rate5, bucket("rate", 5, "replaces: [a, b]"), bucket("a", 5, "formerly: rate"), bucket("a", 5, "formerly: rate, replaces: [b]")},
		"the override lifts all limits":           {rate5, unlimited, rate6 + tpm, unlimited},
		"the file limits an unlimited tier":       {unlimited, unlimited, rate5 + tpm, rate5 + tpm},
		"a scope is not lifted by accident": {
			unlimited + tpm + window("q", 1, "day", tokens), unlimited + tpm,
			unlimited + window("q", 2, "day", tokens), unlimited + window("q", 2, "day", tokens),
		},
	} {
		t.Run(name, func(t *testing.T) {
			list := func(items string) []*descriptors.Limit { return parsed(t, "["+items+"]") }
			merged := descriptors.TierPatches(list(c.base), tierOf(t, c.edited)).Over(tierOf(t, c.file))
			if got, want := specsText(t, merged.Limits), specsText(t, list(c.want)); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func TestAnOverrideHoldsWholeIfTheMergeHasTooManyLimits(t *testing.T) {
	const daily = "{requests_per_unit: 1, unit: day},"
	edited := descriptors.NewTier("small", parsed(t, "["+strings.Repeat(daily, descriptors.MaxLimits)+"]"))
	live := &liveTable{overrides: map[string]*descriptors.Patches{"small": descriptors.TierPatches(parsed(t, "["+daily+"]"), edited)}}
	want := strings.Repeat("1+", descriptors.MaxLimits-1) + "1 3"
	if got := summary(load(t, liveRules).Plan(request("key=listed", "export=listed"), live, nil)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// randomTier has a limit in each of the scopes. It draws from few names and
// sizes, so that the limits of two tiers often collide.
func randomTier(t *testing.T, random *rand.Rand, scopes []string) *descriptors.Tier {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	if random.IntN(15) == 0 {
		return descriptors.NewTier("t", parsed(t, "{unlimited: true}"))
	}
	scopes = slices.Clone(scopes)
	for range random.IntN(3) {
		scopes = append(scopes, pick(scopes...))
	}
	random.Shuffle(len(scopes), func(i, j int) { scopes[i], scopes[j] = scopes[j], scopes[i] })
	var items []string
	hasPaidQuota := map[string]bool{}
	for i, letter := range random.Perm(6)[:len(scopes)] {
		name := pick("", string(rune('a'+letter)), string(rune('a'+letter)))
		bucket := "capacity: " + pick("1", "2") + pick(", refill_rate: 1", ", refill_rate: 2", ", leak_rate: 1") + pick("", ", max_delay: 1s")
		window := "requests_per_unit: " + pick("1", "2") + pick(", unit: day", ", unit: month") + pick("", ", algorithm: sliding_window")
		if name != "" && !strings.Contains(window, "sliding") && !hasPaidQuota[scopes[i]] {
			paid := pick("", ", credit: true", ", max_overage: 3")
			hasPaidQuota[scopes[i]] = paid != ""
			window += paid + pick("", ", notify_at: 80")
		}
		replaces := pick("", "", fmt.Sprintf(", replaces: [%c]", 'a'+(letter+1)%6))
		items = append(items, fmt.Sprintf("{name: %q, scope: %q, %s%s%s}",
			name, scopes[i], pick(bucket, bucket, window, window, "unlimited: true"), replaces, pick("", ", overdraft: true")))
	}
	return descriptors.NewTier("t", parsed(t, "["+strings.Join(items, ", ")+"]"))
}

func TestRandomOverridesMergeToValidTiers(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 8))
	scopeSets := [][]string{{""}, {"", "x"}, {"x", "y"}}
	for range 800 {
		oldScopes, newScopes := scopeSets[random.IntN(3)], scopeSets[random.IntN(3)]
		base, edited, file := randomTier(t, random, oldScopes), randomTier(t, random, oldScopes), randomTier(t, random, newScopes)
		fail := func(fault string, got *descriptors.Tier) {
			t.Helper()
			t.Fatalf("%s\nbase   %s\nedited %s\nfile   %s\ngot    %s",
				fault, specsText(t, base.Limits), specsText(t, edited.Limits), specsText(t, file.Limits), specsText(t, got.Limits))
		}
		override := descriptors.TierPatches(base.Limits, edited)

		atOnce := override.Over(base)
		if specsText(t, atOnce.Limits) != specsText(t, edited.Limits) {
			fail("under an unchanged file it is not what was put", atOnce)
		}
		unedited := descriptors.TierPatches(base.Limits, base).Over(file)
		if specsText(t, unedited.Limits) != specsText(t, file.Limits) {
			fail("an override that changed nothing does not give the file", unedited)
		}

		merged := override.Over(file)
		if _, err := descriptors.BuildLimits(descriptors.Specs(merged.Limits)); err != nil {
			fail("the merged limits are invalid", merged)
		}
		for _, scope := range newScopes {
			limits := merged.In(scope)
			if len(limits) == 0 {
				fail("scope "+scope+" has no limit", merged)
			}
			if paid := slices.DeleteFunc(slices.Clone(limits), func(l *descriptors.Limit) bool { return !l.IsPaid() }); len(paid) > 1 {
				fail("scope "+scope+" has several paid quotas", merged)
			}
			for _, l := range limits {
				isUnlimited := func(other *descriptors.Limit) bool { return other.Unlimited }
				if l.Unlimited && !slices.ContainsFunc(slices.Concat(edited.Limits, file.Limits), isUnlimited) {
					fail("scope "+scope+" is unlimited, which nobody asked for", merged)
				}
			}
		}
		if merged.Unlimited() && !edited.Unlimited() && !file.Unlimited() && !slices.Equal(newScopes, []string{""}) {
			fail("all scopes are unlimited, which nobody asked for", merged)
		}
	}
}

// The model here is that each figure of a named limit is the override's if it
// differed from the base, and otherwise the file's.
func TestRandomEditsOfNamedLimitsMergeFieldByField(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 9))
	type figures [5]int
	limitsOf := func(f figures) []*descriptors.Limit {
		items := []string{
			fmt.Sprintf("{name: a, capacity: %d, refill_rate: %d}", f[0], f[1]),
			fmt.Sprintf("{name: b, requests_per_unit: %d, unit: day, replaces: [r%d]}", f[2], f[3]),
			fmt.Sprintf("{name: c, requests_per_unit: %d, unit: day}", f[4]),
		}
		random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
		return parsed(t, "["+strings.Join(items, ", ")+"]")
	}
	byName := func(limits []*descriptors.Limit) string {
		return specsText(t, slices.SortedFunc(slices.Values(limits), func(a, b *descriptors.Limit) int { return strings.Compare(a.Name, b.Name) }))
	}
	for range 300 {
		var base, edited, file, want figures
		for i := range base {
			base[i], edited[i], file[i] = 1+random.IntN(3), 1+random.IntN(3), 1+random.IntN(3)
			want[i] = file[i]
			if edited[i] != base[i] {
				want[i] = edited[i]
			}
		}
		merged := descriptors.TierPatches(limitsOf(base), descriptors.NewTier("t", limitsOf(edited))).Over(descriptors.NewTier("t", limitsOf(file)))
		if got := byName(merged.Limits); got != byName(limitsOf(want)) {
			t.Fatalf("base %v, edited %v, file %v: got %s, want %v", base, edited, file, got, want)
		}
	}
}
