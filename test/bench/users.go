package main

import (
	"fmt"
	"strings"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// usersRules are [planRules] with a limit for each end user too.
var usersRules = strings.Replace(planRules, "  pro:\n",
	"  pro:\n    - {name: user-rpm, per: user, amount: 1000000000, unit: minute}\n", 1)

// startWithBudgets is like [startWithLedger], but has [usersRules], and each account has a monthly budget.
func startWithBudgets(t rig.T, binary string, redis redisServers, accounts int) service {
	file := accountsWithBudgets(accounts, 1, "{name: cap, amount: 1000000000, unit: month}")
	return startImported(t, binary, redis, usersRules, file).service()
}

// startWithSomeLeases is like [startWithLedger], but one account in 50 has a concurrent limit too, which the fast path cannot decide.
func startWithSomeLeases(t rig.T, binary string, redis redisServers, accounts int) service {
	file := accountsWithBudgets(accounts, 50, "{concurrent: 1000000}")
	return startImported(t, binary, redis, planRules, file).service()
}

// accountsWithBudgets returns a CSV file of accounts, in which one in so many has a budget.
func accountsWithBudgets(accounts, oneIn int, budget string) string {
	var file strings.Builder
	file.WriteString("account,tier,key,budgets\n")
	for n := range accounts {
		fmt.Fprintf(&file, "%s,pro,%s,", rig.NumberedAccount(n), rig.NumberedKey(n))
		if n%oneIn == 0 {
			fmt.Fprintf(&file, "%q", budget)
		}
		file.WriteString("\n")
	}
	return file.String()
}
