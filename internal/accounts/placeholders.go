package accounts

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// emptyMarkers are what databases, spreadsheets and scripts write for no value.
var emptyMarkers = []string{
	"NULL", "(null)", "<null>", "[NULL]", `\N`, "nil", "<nil>", "None", "(none)", "undefined", "(empty)", "(blank)",
	"N/A", "#N/A", "NA", "<NA>", "NaN", "NaT", "-", "--", "---", "–", "—", `""`, "''",
	"0000-00-00", "0000-00-00 00:00:00", "0001-01-01T00:00:00Z", "0001-01-01T00:00:00", "0001-01-01 00:00:00",
}

// IsEmptyMarker reports whether a text stands for no value, as NULL does.
func IsEmptyMarker(cell string) bool {
	return slices.ContainsFunc(emptyMarkers, func(marker string) bool {
		return len(marker) == len(cell) && strings.EqualFold(marker, cell)
	})
}

// emptyDigests are the hashes that an export makes of a key that is missing.
var emptyDigests = func() map[live.Digest]bool {
	sums := map[live.Digest]bool{live.Digest(descriptors.DigestOf("")): true}
	for _, marker := range emptyMarkers {
		sums[live.Digest(descriptors.DigestOf(marker))] = true
		sums[live.Digest(descriptors.DigestOf(strings.ToLower(marker)))] = true
	}
	return sums
}()

// masks are what hides part of a key, or stands in for one, in lower case. Each
// is long enough that a random key is unlikely to hold it.
var masks = []string{
	"***", "...", "…", "•", "●", "∗", "###", "???", "xxxxxx", "_xxxx_", "-xxxx-", "______", "------",
	"redacted", "masked", "(hidden)", "[hidden]", "[filtered]", "placeholder", "changeme", "your_api_key", "your-api-key",
}

// placeholder matches a whole cell such as <your key>, ${API_KEY}, sk_live_* or a UUID of zeros.
var placeholder = regexp.MustCompile(`^(?:<.*>|\[.*\]|\$\{.*\}|\{\{.*\}\}|[\w-]*\*+[\w-]{0,4}|[0-]+)$`)

// isMasked reports whether a text hides part of a key, or only stands in for one.
func isMasked(key string) bool {
	key = strings.ToLower(key)
	holds := func(mask string) bool { return strings.Contains(key, mask) }
	return slices.ContainsFunc(masks, holds) || placeholder.MatchString(key)
}

// passwordHash matches the start of a hash by bcrypt, Argon2 and their like.
var passwordHash = regexp.MustCompile(`^(\$(2[abxy]|argon2\w+|scrypt|pbkdf2[\w-]*)\$|pbkdf2_\w+\$)`)
