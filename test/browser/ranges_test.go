//go:build browser

package browser

import (
	"fmt"
	"strings"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// submitRange fills in the dialog that adds a range, and submits it once.
func (o operator) submitRange(cidr, action string) {
	o.t.Helper()
	o.Click(button("Add range"))
	o.Type(labelled("Address or range"), cidr)
	o.choose("Action", action)
	o.Click("//dialog" + button("Add range"))
}

func denyWins(s session) {
	s.byAPI("PUT", "api/ranges/198.51.100.0/24", `{"action": "deny"}`)
	s.open("ranges", "Allow & deny")
	s.submitRange("198.51.100.7", "allow")
	s.See("//dialog" + text("Deny wins: addresses in 198.51.100.0/24 stay refused."))
	s.photograph("range-warning")
	s.confirm("Add range anyway")
	s.See(`//tr[td[1]="198.51.100.7/32"]` + text("no effect: deny wins"))
}

func riskyRangesNeedConfirming(s session) {
	s.byAPI("PUT", "api/ranges/203.0.113.0/24", `{"action": "deny", "note": "For good"}`)
	before := s.byAPI("GET", "api/ranges", "")
	s.open("ranges", "Allow & deny")
	for cidr, warning := range map[string]string{
		"203.0.113.0/24": "203.0.113.0/24 is denied already, with no end",
		"0.0.0.0/0":      "0.0.0.0/0 is every IPv4 address",
		"::/0":           "::/0 is every IPv6 address",
	} {
		s.submitRange(cidr, "deny")
		s.See("//dialog" + text(warning))
		s.Press(rig.Enter) // on Cancel
		s.seeNo("//dialog")
	}
	if after := s.byAPI("GET", "api/ranges", ""); after != before {
		s.t.Errorf("the ranges went from %s to %s", before, after)
	}

	s.submitRange("nonsense", "deny")
	s.See(text("Address or range: it must be an address"))
	s.Type(labelled("Address or range"), "192.0.2.0/28")
	s.confirm("Add range")
	s.See(button("Remove 192.0.2.0/28"))
}

func endedRangeGoes(s session) {
	s.byAPI("PUT", "api/ranges/192.0.2.99", `{"action": "deny"}`)
	s.open("ranges", "Allow & deny")
	s.Click(button("Remove 192.0.2.99/32"))
	s.byAPI("PUT", "api/ranges/192.0.2.99", fmt.Sprintf(`{"action": "deny", "expires_at": %q}`, s.Eval(`new Date(Date.now() + 3000).toISOString()`)))
	s.seeNo(`//td[.="192.0.2.99/32"]`)
	s.confirm("Remove range")
	s.See(text("192.0.2.99/32 had already ended"))
}

func longNoteBreaksNoAddress(s session) {
	const longest = "2001:db80:aaaa:bbbb:cccc:dddd:eeee:ffff/128"
	s.byAPI("PUT", "api/ranges/"+longest, fmt.Sprintf(`{"action": "deny", "note": %q}`, strings.Repeat("A scraper. ", 23)))
	s.open("ranges", "Allow & deny")
	s.See(text(longest))
	for _, width := range []int{360, 900, 1280} {
		s.Emulate(width, 700, "light")
		s.want(`[...document.querySelectorAll("td code")].every((address) => address.getClientRects().length === 1)`, "true")
	}
	s.photograph("ranges-long")
}
