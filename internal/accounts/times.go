package accounts

import (
	"strings"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/dates"
)

// endOfTime is the last second that JSON can spell.
var endOfTime = SecondsOf(time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC))

// parseTime reads a date or a time. With no zone it is UTC, and "" is no time.
func parseTime(field, text string) (Seconds, error) {
	return ParseTimeAs(dates.Format{}, field, text)
}

// ParseTimeAs reads a date or a time, where "" is no time. The error names the field.
func ParseTimeAs(format dates.Format, field, text string) (Seconds, error) {
	if strings.TrimSpace(text) == "" {
		return 0, nil
	}
	t, err := format.Parse(text)
	if err != nil {
		return 0, refuse(Invalid, field, err.Error())
	}
	return min(max(1, SecondsOf(t)), endOfTime), nil
}
