package accounts

import (
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// IfMatch is the value of an If-Match header: entity tags with commas between, or
// "*" for any. A change is refused unless one of them is current. "" asks nothing.
type IfMatch string

// entityTag returns a tag, in quotes, that changes with the record's stamp and with what is shown of it.
func entityTag(stamp Stamp, shown []byte) string {
	return fmt.Sprintf(`"%016x"`, xxhash.Sum64(fmt.Appendf(shown, "%d", stamp)))
}

// check compares the header with the current tag, which is "" for a thing that does not exist.
func (m IfMatch) check(current string) error {
	if m == "" {
		return nil
	}
	if current == "" {
		return refuse(Stale, "If-Match", "it has been deleted since it was read")
	}
	for tag := range strings.SplitSeq(string(m), ",") {
		// A proxy that compresses marks a tag as weak, and a shell drops its quotes.
		tag = strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`)
		if tag == "*" || tag == strings.Trim(current, `"`) {
			return nil
		}
	}
	return refuse(Stale, "If-Match", "it has changed since it was read; read it again, and then decide")
}
