package rig

import (
	"fmt"
	"strings"
)

// NumberedAccount is the id of one of the [NumberedAccounts].
func NumberedAccount(number int) string { return fmt.Sprint("customer-", number) }

// NumberedKey is the key of one of the [NumberedAccounts].
func NumberedKey(number int) string { return fmt.Sprintf("key-%012d", number) }

// NumberedAccounts is a CSV file of accounts on a tier, each with a key named after it.
func NumberedAccounts(tier string, count int) string {
	var text strings.Builder
	text.WriteString("account,tier,key\n")
	for i := range count {
		fmt.Fprintf(&text, "%s,%s,%s\n", NumberedAccount(i), tier, NumberedKey(i))
	}
	return text.String()
}
