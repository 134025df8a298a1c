package rig

import (
	"fmt"
	"strings"
)

// NumberedKey is the key of one of the [NumberedAccounts].
func NumberedKey(number int) string { return fmt.Sprintf("key-%012d", number) }

// NumberedAccounts is a CSV file of accounts on a tier, each with a key named after it.
func NumberedAccounts(tier string, count int) string {
	var text strings.Builder
	text.WriteString("account,tier,key\n")
	for i := range count {
		fmt.Fprintf(&text, "customer-%d,%s,%s\n", i, tier, NumberedKey(i))
	}
	return text.String()
}
