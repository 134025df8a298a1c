package rig

import (
	"fmt"
	"strings"
)

// NumberedAccounts is a CSV file of accounts on a tier, each with a key named after it.
func NumberedAccounts(tier string, count int) string {
	var text strings.Builder
	text.WriteString("account,tier,key\n")
	for i := range count {
		fmt.Fprintf(&text, "customer-%[1]d,%[2]s,key-%[1]d\n", i, tier)
	}
	return text.String()
}
