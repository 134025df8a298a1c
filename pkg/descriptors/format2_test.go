package descriptors_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Each line of the file has a tier's override and own limits as format 2 stored them, the tier
// in the rules, and the limits that the code of format 2 gave for them. With no base, it is format 1's.
func TestOverridesAndOwnLimitsOfOlderFormatsGiveTheLimitsThatTheyGave(t *testing.T) {
	recorded, err := os.ReadFile("testdata/format2-overrides.jsonl")
	if err != nil || len(recorded) == 0 {
		t.Fatalf("nothing is recorded: %v", err)
	}
	stored := func(text json.RawMessage) []*descriptors.Limit {
		if text == nil {
			return nil
		}
		return parsedJSON(t, string(text))
	}
	for line := range bytes.Lines(recorded) {
		var c struct {
			Scopes, Gives            []string
			Base, Edited, Rules, Own json.RawMessage
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		domain, inRules := &descriptors.Domain{Scopes: c.Scopes}, descriptors.NewTier("t", stored(c.Rules))
		converted := domain.OverrideInFormat2(stored(c.Base), descriptors.NewTier("t", stored(c.Edited)), inRules)
		edited := descriptors.NewTier("t", parsedJSON(t, specsText(t, converted)))
		tier := descriptors.TierPatches(inRules.Limits, edited).Over(inRules)
		if c.Own != nil {
			tier = descriptors.OwnPatches(stored(c.Own)).Over(tier)
		}
		var got []string
		for _, scope := range c.Scopes {
			for _, l := range tier.In(scope) {
				got = append(got, fmt.Sprintf("%s/%s: %s %v %d", scope, l.Name, l, l.Replaces, l.Overdraft))
			}
		}
		if !slices.Equal(got, c.Gives) {
			t.Errorf("%s got %q", line, got)
		}
	}
}
