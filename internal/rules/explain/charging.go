package explain

import (
	"fmt"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

const whyReport = "It has a receipt, so it reports on an earlier request. It needs no rule, and is never refused."

// howCharged returns the sentences on what "scopes" says of a match, each after a space.
func howCharged(m *descriptors.Match) (sentences string) {
	if m.Outcome != descriptors.Limited {
		return ""
	}
	charging := m.Charging()
	if m.CostIsReported {
		sentences += fmt.Sprintf(" Its cost is reported when it ends; until then it holds a reserve of %d, for up to %s.",
			charging.Reserve, descriptors.ShortDuration(charging.Lease))
	}
	if len(charging.RefundOn) > 0 {
		sentences += fmt.Sprintf(" Its quotas are given back on the status %v.", charging.RefundOn)
	}
	return sentences
}
