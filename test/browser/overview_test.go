//go:build browser

package browser

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

const overviewRules = `
domain: api
tiers:
  open: [{name: rate, capacity: 1000, refill_rate: 1/day}, {name: tokens, scope: tokens, unlimited: true}]
  closed: [{name: calls, requests_per_unit: 0, unit: day}, {name: tokens, scope: tokens, requests_per_unit: 0, unit: day}]
api_keys:
  - {key: key-of-acme, account: acme, tier: closed}
  - {key: key-of-bolt, account: bolt, tier: closed}
  - {key: key-of-cove, account: cove, tier: open}
descriptors:
  - {key: api_key, tier_from: api_keys}
  - {key: tokens_of, tier_from: api_keys, scope: tokens}
  - {key: trial, shadow_mode: true, rate_limit: {name: trial, requests_per_unit: 0, unit: day}}
`

// inCard is the rows of the card with a title.
func inCard(title string) string { return fmt.Sprintf(`//section[header/h2=%q]//tbody/tr`, title) }

// refusedRow is a condition on a row: its subject, its domain and its count.
func refusedRow(subject, domain string, count int) string {
	return fmt.Sprintf(`[td[1]/div/*[1]=%q][td[1]/p="Domain %s"][td[3]="%d"]`, subject, domain, count)
}

func TestTheOverviewsLists(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	rig.Must(t, os.WriteFile(folder+"/api.yaml", []byte(overviewRules), 0o600))
	rig.Must(t, os.WriteFile(folder+"/beta.yaml", []byte(rig.Edit(t, overviewRules, "domain: api", "domain: beta")), 0o600))
	replica := rig.StartTollgate(t, "--rules", folder)
	caller := rig.Dial(t, replica.GRPCAddr)
	ask := func(times int, domain string, descriptors ...string) {
		for range times {
			caller.Ask(domain, descriptors...)
		}
	}
	ask(25, "api", "api_key=key-of-acme")
	ask(25, "api", "tokens_of=key-of-acme")
	ask(30, "api", "api_key=key-of-bolt")
	ask(7, "beta", "api_key=key-of-acme", "remote_address=2001:db8:aaaa:bbbb::1")
	ask(99, "api", "api_key=key-of-cove", "trial=1")
	ask(12, "beta", "api_key=invented", "remote_address=203.0.113.7")
	replica.Admin("PUT", "/domains/api/accounts/cove", `{"tier": "open", "limits": {"name": "rate", "requests_per_unit": 0, "unit": "day"}}`)
	ask(3, "api", "api_key=key-of-cove")

	o := visit(t, "http://"+replica.AdminAddr+"/#/overview?seconds=3600")
	o.signIn(replica.AdminToken)
	o.See(text("Without Redis it knows of no other"))

	// An account's causes add up, shadow refusals stand apart, and each row has its domain.
	accounts := inCard("Most refused accounts")
	o.See(accounts + `[1]` + refusedRow("acme", "api", 50) + `[td[2]="calls25tokens25"]`)
	o.See(accounts + `[2]` + refusedRow("bolt", "api", 30))
	o.See(accounts + `[3]` + refusedRow("acme", "beta", 7))
	o.See(accounts + `[4]` + refusedRow("cove", "api", 3))
	o.See(inCard("Accounts that would be refused") + refusedRow("cove", "api", 99))
	o.See(inCard("Rules that would refuse") + refusedRow("trial", "api", 99))
	o.See(`/html[not(` + inCard("Rules that refuse most") + `[contains(., "trial")])]`)
	o.photograph("overview-lists")
	o.Emulate(360, 700, "light")
	o.want(`[...document.querySelectorAll(".columns tbody tr")].every((row) => row.querySelector(".domain-label").checkVisibility())`, "true")
	o.Emulate(1280, 900, "light")

	// A cause leads to where it is set.
	for cause, page := range map[string]string{
		accounts + `[4][contains(., "own limit")]//a[.="rate"]`:                              "cove",
		inCard("Rules that refuse most") + `[contains(., "own limit of cove")]//a[.="rate"]`: "cove",
		accounts + `[2]//a[.="calls"]`:                                                       "Tiers",
	} {
		o.Click(cause)
		o.See(heading(page))
		o.Eval(`history.back()`)
	}

	// An address is denied in its own domain, and the dialog says if customers use it.
	addresses := inCard("Most refused addresses")
	o.Click(addresses + refusedRow("2001:db8:aaaa:bbbb::/64", "beta", 7) + "//button")
	o.See(`//dialog[contains(., "Domain beta")][contains(., "keys of acme")]`)
	o.photograph("overview-deny")
	o.Press(rig.Escape)
	o.Click(addresses + refusedRow("203.0.113.7", "beta", 12) + `[td[2]="unknown key"]//button`)
	o.confirm("Add range")
	o.See(addresses + `[1][td[4]="denied"]`)
	for domain, want := range map[string]bool{"beta": false, "api": true} {
		if got := rig.Admitted(caller.Ask(domain, "remote_address=203.0.113.7")); got != want {
			t.Errorf("in %s the address is admitted: %t", domain, got)
		}
	}

	o.See(addresses + `[1]` + refusedRow("203.0.113.7", "beta", 13)) // that refusal adds a link to the row

	// Tab passes every control once while the counts change, and the focus moves with its row.
	o.Eval(`document.querySelector(".surface").focus()`)
	o.Eval(`window.controls = [...document.querySelectorAll("main :is(a, button, summary)")].slice(4)`)
	for i := 0; o.Eval(fmt.Sprint(i, " < controls.length")) == "true"; i++ {
		o.Press(rig.Tab)
		if i%8 == 2 {
			ask(1, "api", "api_key=key-of-acme")
			o.See(accounts + `[1]` + refusedRow("acme", "api", 51+i/8))
		}
		o.want(fmt.Sprintf(`document.activeElement === controls[%d]`, i), "true")
	}
	o.Eval(`(window.held = [...document.querySelectorAll("main a")].find((link) => link.textContent === "bolt")).focus()`)
	ask(70, "api", "api_key=key-of-bolt")
	o.See(accounts + `[1]` + refusedRow("bolt", "api", 100))
	o.want(`document.activeElement === held`, "true")

	// The lists are still being redrawn, which can move the chart away from under a tap.
	rig.Eventually(t, "a tap reads out a point", func() bool {
		o.Tap(`//*[@class="surface"]`)
		return o.Eval(`document.querySelector(".cursor:not([hidden])")?.textContent.includes("Refused: ") ?? false`) == "true"
	})
}

func TestTheOverviewOfAFleet(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t)
	args := []string{"--redis-url", redis.URL(), "--store-timeout", "5s", "--rules"}
	replicas := rig.StartTogether(t, 2, append(args, rig.Write(t, "api.yaml", overviewRules))...)
	otherFile := rig.Write(t, "api.yaml", rig.Edit(t, overviewRules, "1000", "2000"))
	answering, killed, other := replicas[0], replicas[1], rig.StartTollgate(t, append(args, otherFile)...)
	for _, replica := range []*rig.Tollgate{answering, killed, other} {
		caller := rig.Dial(t, replica.GRPCAddr)
		caller.Ask("api", "api_key=key-of-cove")
		caller.Ask("api", "api_key=invented", "remote_address=203.0.113.7")
	}
	rowOf := func(replica *rig.Tollgate) string {
		return inCard("Replicas") + fmt.Sprintf(`[contains(td[1], %q)]`, replica.GRPCAddr)
	}
	const totals = `//dd[@class="allowed"][.="3"]/../..//dd[@class="refused"][.="3"]`

	o := visit(t, "http://"+answering.AdminAddr+"/#/overview?seconds=3600")
	o.signIn(answering.AdminToken)
	o.See(text("The whole fleet, with 3 replicas running"))
	o.See(totals)
	o.See(text("Redis is up"))
	o.See(text("The replicas have different rules"))
	o.See(rowOf(other) + `[contains(td[5], "differs")]`)
	o.See(rowOf(killed) + `[not(contains(., "differs"))][contains(., "Redis up")]`)
	o.See(inCard("Most refused addresses") + refusedRow("203.0.113.7", "api", 3) + `[not(.//button)]`)
	o.See(text("To deny an address from here"))

	killed.Kill()
	rig.Must(t, os.WriteFile(otherFile, []byte(strings.Replace(overviewRules, "capacity", "capacty", 1)), 0o600))
	other.Signal(syscall.SIGHUP)
	o.See(text("The latest rules were refused on 1 of"))
	o.See(rowOf(other) + `[contains(., "New rules refused")][contains(., "api.yaml:4")]`)
	o.See(rowOf(killed) + `[contains(., "Silent")][not(contains(., "Redis up"))]`)
	o.See(text("1 replica fell silent"))
	o.photograph("overview-fleet")
	other.Stop()
	o.See(rowOf(other) + `[contains(., "Stopped")]`)
	o.See(totals)

	// A replica that hangs vouches for nothing.
	answering.Signal(syscall.SIGSTOP)
	o.See(text("These figures have stopped"))
	o.See(`/html[not(//main[contains(., "Redis is up") or contains(., "Redis up") or contains(., "running")])]`)
	o.photograph("overview-stopped")
	answering.Signal(syscall.SIGCONT)
	o.See(text("Redis is up"))

	redis.Kill()
	o.See(text("The other replicas cannot be seen"))
	o.See(text("Redis is down"))
	o.See(rowOf(killed) + `[contains(., "Unknown")]`)
	o.See(totals)
	o.photograph("overview-without-redis")

	answering.Kill()
	o.See(text("Tollgate does not answer"))
	o.See(`/html[not(//main[contains(., "Redis is")])]`)
}
