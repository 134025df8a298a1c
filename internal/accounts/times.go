package accounts

import (
	"strings"

	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/internal/platform/dates"
)

// parseTime reads a date or a time. With no zone it is UTC, and "" is no time.
func parseTime(field, text string) (live.Seconds, error) {
	return ParseTimeAs(dates.Format{}, field, text)
}

// ParseTimeAs reads a date or a time, where "" is no time. The error names the field.
func ParseTimeAs(format dates.Format, field, text string) (live.Seconds, error) {
	if strings.TrimSpace(text) == "" {
		return 0, nil
	}
	t, err := format.Parse(text)
	if err != nil {
		return 0, apierror.New(apierror.Invalid, field, err.Error())
	}
	return min(max(1, live.SecondsOf(t)), live.EndOfTime), nil
}
