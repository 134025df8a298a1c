package plans

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
)

// call is a request, its time, and the rules that it meets.
type call struct {
	at    time.Time
	under *loaded
	request
}

func (c call) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s cost %d", c.at.Format("2006-01-02 15:04:05.000000"), c.cost)
	if c.under.billing != (billing{day: 1}) {
		fmt.Fprintf(&text, ", billing day %d, former end %s", c.under.billing.day, c.under.billing.formerEnd.Format(time.DateOnly))
	}
	for _, to := range c.targets {
		fmt.Fprintf(&text, "\n\t%s: %s", to, listText(c.under.limitsFor(to), ""))
	}
	return text.String()
}

// newScript returns calls between which time passes and the rules change.
func newScript(t *testing.T, g *generator, length int) []call {
	now := storetest.Start.Add(g.upTo(400 * day))
	under := load(t, g.newConfig())
	former := under
	var calls []call
	for range length {
		now = g.nextTime(now, under.config)
		switch {
		case g.chance(0.3):
			former = under
			under = load(t, g.changed(under.config, now))
		case g.chance(0.08) && former.billing == under.billing:
			// The latest change is taken back.
			former, under = under, former
		}
		calls = append(calls, call{now, under, g.newRequest(under.config)})
	}
	return calls
}
