package transfer

import (
	"regexp"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/pkg/plaintext"
)

// rowStatus says whether the key or account of a row works.
type rowStatus struct {
	// active is set if the row says that it works.
	active bool
	// disabled and revoked are about the row's key. Without a key, disabled is about its account.
	disabled, revoked bool
	// ended is about a subscription, of which the account may have another.
	ended     bool
	suspended bool
}

// inactive reports whether the row says that its key or account does not work.
func (s rowStatus) inactive() bool { return s.disabled || s.revoked || s.ended || s.suspended }

// statusWords has the values of a status column, as [foldName] spells them.
var statusWords = func() map[string]rowStatus {
	words := map[string]rowStatus{}
	for status, list := range map[rowStatus]string{
		{active: true}:    "active enabled live valid ok approved paid trial trialing nonrenewing",
		{disabled: true}:  "disabled inactive deactivated expired deleted removed archived invalid",
		{revoked: true}:   "revoked compromised",
		{ended: true}:     "canceled cancelled ended closed terminated churned unpaid paused incomplete incompleteexpired",
		{suspended: true}: "suspended blocked banned locked frozen",
	} {
		for word := range strings.FieldsSeq(list) {
			words[word] = status
		}
	}
	return words
}()

// parseFlag reads true or false. A spreadsheet or pandas may have made 1.0 of a 1.
func parseFlag(cell string) (value, ok bool) {
	return plaintext.ParseBool(strings.TrimSuffix(cell, ".0"))
}

// parseStatus reads a cell of the status column. An empty one says nothing.
func parseStatus(cell string) (rowStatus, error) {
	status, known := statusWords[foldName(cell)]
	switch {
	case known || cell == "":
		return status, nil
	case foldName(cell) == "pastdue":
		return status, invalid("status", "say whether past_due is served: add --value past_due=active or --value past_due=suspended")
	}
	return status, invalid("status",
		"it must be a word such as active, disabled, revoked, canceled or suspended; map others with --value THEIRS=OURS")
}

// unknownColumn is a column that an import does not read. Its cells are still
// looked at, since ignoring one that disables a key would make the key work again.
type unknownColumn struct {
	index int
	// inactiveIfSet is for a header such as Deleted At, and inactiveIfFalse for one such as API Enabled.
	inactiveIfSet, inactiveIfFalse bool
	// isStatus is for a header such as Account Status.
	isStatus bool
	// reported is set once a row has been refused for this column.
	reported bool
}

// These match a header whose words are in lower case, with spaces between.
var (
	inactiveHeader = regexp.MustCompile(`\b(disab|revo[kc]|delet|remov|cancel|suspen|deactiv|inactiv|terminat|archiv|expir|delinq|churn|compromis)` +
		`|\b(blocked|banned|locked|closed|paused|frozen|ended|ends?|exp|until|ttl|valid (to|thru|through)|not after)\b`)
	activeHeader = regexp.MustCompile(`\b(enabled?|active|activated|valid|live|approved|allowed)\b`)
	statusHeader = regexp.MustCompile(`\bstatus\b`)
	// billingHeader is about a card or a billing period, whose end is not the key's.
	billingHeader = regexp.MustCompile(`\bcard\b|^(current period|period|trial) end`)

	camelCase  = regexp.MustCompile(`([a-z])([A-Z])`)
	notLetters = regexp.MustCompile(`[^a-z]+`)
)

// newUnknownColumn guesses from the words of a header what its cells may say.
func newUnknownColumn(index int, name string) unknownColumn {
	words := strings.ToLower(camelCase.ReplaceAllString(name, "$1 $2"))
	words = strings.TrimSpace(notLetters.ReplaceAllString(words, " "))
	if billingHeader.MatchString(words) {
		return unknownColumn{index: index}
	}
	return unknownColumn{
		index:           index,
		inactiveIfSet:   inactiveHeader.MatchString(words),
		inactiveIfFalse: activeHeader.MatchString(words),
		isStatus:        statusHeader.MatchString(words),
	}
}

// maySayInactive reports whether a cell of the column may say that a key or account does not work.
func (c unknownColumn) maySayInactive(cell string) bool {
	if cell == "" || accounts.IsEmptyMarker(cell) || isNever(cell) {
		return false
	}
	status := statusWords[foldName(cell)]
	flag, isFlag := parseFlag(cell)
	isFalse := isFlag && !flag
	switch {
	case status.inactive():
		return true
	case c.inactiveIfSet:
		return !isFalse
	case c.inactiveIfFalse:
		return isFalse
	}
	return c.isStatus && !status.active
}

// isNever reports whether a cell says that there is no such time.
func isNever(cell string) bool {
	return strings.EqualFold(cell, "never") || strings.EqualFold(cell, "infinity")
}
