package plans

import "testing"

// kind is a kind of case that the seeds must reach.
type kind string

const (
	admission             kind = "an admission"
	hugeAdmission         kind = "an admitted cost above 32 bits"
	refusal               kind = "a refusal"
	partialRefusal        kind = "a refusal although some limits had room"
	look                  kind = "a look"
	renameInUse           kind = "a used bucket renamed"
	reorderInUse          kind = "a used bucket found in another place"
	rateChangeInUse       kind = "a used bucket given another rate"
	leftOverClaimed       kind = "a left-over bucket claimed again"
	shrinkBelowUsage      kind = "a bucket shrunk below its usage"
	shrinkInDebt          kind = "a bucket shrunk while in debt"
	secondShrink          kind = "a bucket shrunk with usage already aside"
	regrowth              kind = "usage that came back on growth"
	sharedCount           kind = "windows that share a count"
	windowTurn            kind = "a window that turned"
	heldAcrossBillingDays kind = "a count held under another billing day"
	tierMove              kind = "a move to another tier"
	ownLimit              kind = "an own limit"
	noFreeLease           kind = "a request with no lease free"
	reserveAboveRemaining kind = "a reserve above what remained"
	secondReport          kind = "a report sent twice"
	reportAfterLease      kind = "a report after its lease had ended"
	refund                kind = "a cost given back"
	refundToEarlierDay    kind = "a cost given back to an earlier day"
)

// tally counts the cases that a test's seeds reached. Without it, a change to
// the generator could leave a test passing with nothing to check.
type tally map[kind]int

func (reached tally) note(k kind, happened bool) {
	if happened {
		reached[k]++
	}
}

func (reached tally) require(t *testing.T, kinds ...kind) {
	t.Helper()
	for _, k := range kinds {
		t.Logf("%6d times %s", reached[k], k)
		if reached[k] == 0 {
			t.Errorf("no seed reached %s", k)
		}
	}
}
