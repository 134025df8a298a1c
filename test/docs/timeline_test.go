package docs_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// burst sends requests until one is refused, and describes that as the page does.
func burst(t *testing.T, store ratelimit.Store, charges []ratelimit.Charge) string {
	var held string
	for admitted := 0; ; admitted++ {
		result := storetest.Spend(t.Context(), t, store, charges...)[0]
		if !result.Fits() {
			return fmt.Sprintf("%d%s, wait %v s", admitted, held, math.Ceil(result.RetryAfter.Seconds()))
		} else if result.Delay > 0 {
			held = fmt.Sprintf(" over %v s", math.Ceil(result.Delay.Seconds()))
		}
	}
}

func TestTheWorkedTimeline(t *testing.T) {
	text := rig.Examples(t, "algorithms.md", "A worked timeline")[0]
	rules, err := ruleyaml.Load(ruleyaml.Source{Name: "timeline", Text: []byte(text)})
	rig.Must(t, err)
	clock := storetest.NewClock()
	store := ratelimit.NewMemory(ratelimit.MemoryOptions{Clock: clock.Now})
	var table strings.Builder
	for _, second := range []int{55, 60, 90, 180} {
		clock.Set(storetest.Start.Add(time.Duration(second) * time.Second))
		fmt.Fprintf(&table, "| %d:%02d |", second/60, second%60)
		for _, rule := range rules.Domain("timeline").Rules {
			request := descriptors.Request{Domain: "timeline", Descriptors: []descriptors.Descriptor{{Entries: []descriptors.Entry{{Key: rule.Key}}}}}
			fmt.Fprintf(&table, " %s |", burst(t, store, rules.Plan(&request, nil, nil).Charges))
		}
		table.WriteString("\n")
	}
	if !strings.Contains(rig.Read(t, rig.Root("docs", "algorithms.md")), table.String()) {
		t.Errorf("the table should be:\n%s", &table)
	}
}
