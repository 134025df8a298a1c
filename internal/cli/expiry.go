package cli

import (
	"strconv"
	"strings"
	"time"
)

// expiryText returns what the admin API takes for the end of a key or a tier.
// A span from now, such as 24h or 30d, becomes a time, and "never" becomes "".
// Anything else is left for the API to read.
func expiryText(given string) string {
	if given == "never" {
		return ""
	}
	if strings.TrimSpace(given) == "" {
		// The API would take it for never, and an unset shell variable must not
		// lift an expiry. This word makes the API refuse it.
		return "empty"
	}
	span, err := parseSpan(given)
	if err != nil {
		return given
	}
	return timeCell(time.Now().Add(span))
}

// parseSpan reads a duration, or a whole number of days such as 30d.
func parseSpan(text string) (time.Duration, error) {
	number, inDays := strings.CutSuffix(text, "d")
	if !inDays {
		return time.ParseDuration(text)
	}
	days, err := strconv.ParseUint(number, 10, 16)
	return time.Duration(days) * 24 * time.Hour, err
}
