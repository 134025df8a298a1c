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

// manyRules has 260 rules.
func manyRules() string {
	var file strings.Builder
	file.WriteString(`
domain: api
tiers:
  slow:
    - {name: monthly, capacity: 100, refill_rate: 100/month}
    - {name: yearly, capacity: 1, refill_rate: 1/year}
descriptors:
  - {key: api_key, tier_from: api_keys}
  - {key: remote_address, rate_limit: {name: per_address, capacity: 2, refill_rate: 1/day}}
  - {key: remote_address, cidr: 203.0.113.0/24, action: deny}
  - {key: queue, rate_limit: {name: queue, capacity: 100, leak_rate: 10, max_delay: 1s}}
`)
	for i := range 256 {
		fmt.Fprintf(&file, "  - {key: route, value: r%d, rate_limit: {requests_per_unit: 5, unit: year}}\n", i)
	}
	return file.String()
}

func TestRulesAndTheirExplanations(t *testing.T) {
	t.Parallel()
	redis, file := rig.StartRedis(t), rig.Write(t, "api.yaml", manyRules())
	s := startSession(t, file, "--redis-url", redis.URL(), "--store-timeout", "30s", "--database-url", rig.SQLiteURL(t), "--shadow-mode")
	s.run("a reset names whose usage it is, and warns if that is shared", resetNamesItsOwner)
	s.run("a pasted space is pointed out", pastedSpaceIsPointedOut)
	s.run("shadow mode is pointed out", shadowModeIsPointedOut)
	s.run("an unused leaky bucket has a full gauge", unusedLeakyBucketIsFull)
	s.run("a slow rate keeps its unit", slowRateKeepsItsUnit)
	s.run("an allow inside a deny of the rule file is told that deny wins", ruleFileDenyWins)
	s.run("Explain comes before many rules", explainComesFirst)
	s.run("a refused reload is shown", func(s session) {
		s.open("rules", "Rules")
		rig.Must(s.t, os.WriteFile(file, []byte(strings.Replace(manyRules(), "leak_rate", "leek_rate", 1)), 0o600))
		s.replica.Signal(syscall.SIGHUP)
		s.See(`//*[@role="alert"][contains(., "The latest rules were refused")][contains(., "leek_rate")]`)
	})
	s.run("Redis being down is said in plain words", func(s session) {
		redis.Kill()
		redisIsDownInPlainWords(s)
	})
	s.run("a page says when Tollgate has stopped", func(s session) {
		s.open("tiers", "Tiers")
		s.See(text("monthly"))
		s.replica.Kill()
		s.See(`//*[@role="alert"][contains(., "This is not current")][contains(., "Tollgate does not answer")]`)
		s.photograph("stopped")
	})
}

func (o operator) explain(key, value string) {
	o.t.Helper()
	o.Type(labelled("Key"), key)
	o.Type(labelled("Value"), value+rig.Enter)
}

func (s session) setUsed(key, value string, used int) {
	s.t.Helper()
	s.byAPI("PUT", "api/usage", fmt.Sprintf(`{"entries": [{"key": %q, "value": %q}], "used": %d}`, key, value, used))
}

func resetNamesItsOwner(s session) {
	s.setUsed("remote_address", "192.0.2.1", 1)
	s.setUsed("remote_address", "192.0.2.2", 2)
	s.setUsed("remote_address", "2001:db8::1", 1)
	s.open("rules", "Rules")
	s.explain("remote_address", "192.0.2.1")
	s.See(button("Reset usage"))

	// The answer goes as soon as the form no longer holds its question.
	s.Type(labelled("Value"), "192.0.2.2")
	s.seeNo(button("Reset usage"))
	s.Press(rig.Enter)
	s.See(gauge(0, 2))
	s.Click(button("Reset usage"))
	s.See(`//dialog[not(contains(., "shared"))]//h2[.="Reset the usage of remote_address=192.0.2.2?"]`)
	s.confirm("Reset usage")
	s.See(gauge(2, 2))
	s.explain("remote_address", "192.0.2.1")
	s.See(gauge(1, 2))

	s.explain("remote_address", "2001:db8::2")
	s.Click(button("Reset usage"))
	s.See("//dialog" + text("All the addresses of its IPv6 network share this usage."))
	s.photograph("reset-shared")
}

func pastedSpaceIsPointedOut(s session) {
	const warning = "has a space or an invisible character"
	s.open("rules", "Rules")
	for _, pasted := range []string{"r7 ", "r\u200b7"} {
		s.explain("route", pasted)
		s.See(text(warning))
		s.See(text("Unmatched"))
		s.Click(button("Remove it and explain again"))
		s.See(gauge(5, 5))
		s.seeNo(text(warning))
	}
}

func shadowModeIsPointedOut(s session) {
	s.open("rules", "Rules")
	s.explain("remote_address", "203.0.113.9")
	s.See(text("Denied, but shadow mode lets it through"))
	s.See(text("Shadow mode is on"))
}

func unusedLeakyBucketIsFull(s session) {
	s.open("rules", "Rules")
	s.explain("queue", "a")
	s.See(`//*[@class="gauge good"]` + gauge(11, 11))
	s.See(text("leaky bucket of 100, leaking 10/s, waiting up to 1s, which lets 11 in at once"))
}

func slowRateKeepsItsUnit(s session) {
	s.byAPI("PUT", "api/accounts/ann", `{"tier": "slow"}`)
	s.open("account?id=ann", "ann")
	s.See(text("refilled at 100/month"))
	s.See(text("refilled at 1/year"))
	s.goTo("Tiers")
	s.See(text("refills 100 per month"))
	s.See(text("refills 1 per year"))
	s.Click(button("Edit slow"))
	s.want(`[...new FormData(document.querySelector("dialog form")).values()]`, "100,100,month,1,1,year")
}

func ruleFileDenyWins(s session) {
	s.open("ranges", "Allow & deny")
	s.submitRange("203.0.113.128/25", "allow")
	s.See(text("Deny wins: the rule file denies 203.0.113.128/25"))
}

func explainComesFirst(s session) {
	s.open("rules", "Rules")
	s.See(text("1–100 of 260"))
	for _, width := range []int{360, 1280} {
		s.Emulate(width, 700, "light")
		s.want(element(button("Explain"))+".getBoundingClientRect().bottom < innerHeight", "true")
	}
}

func redisIsDownInPlainWords(s session) {
	const showsRawError = `/dial tcp|EOF|127\.0\.0\.1:\d/.test(document.querySelector("main").innerText)`
	s.open("rules", "Rules")
	s.explain("remote_address", "192.0.2.1")
	s.See(text("What it has left is not known"))
	s.See(text("Redis does not answer. Meanwhile each replica limits from its own memory"))
	s.want(showsRawError, "false")
	s.photograph("explain-trouble")

	s.open("account?id=ann", "ann")
	s.See(`//*[@role="alert"][contains(., "Usage cannot be read.")]//summary[.="Technical detail"]`)
	s.want(showsRawError, "false")
}
