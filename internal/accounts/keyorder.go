package accounts

import (
	"fmt"
	"math"
)

// listPosition returns a text that sorts a key among its account's: the active ones first, and
// the newest first among equals. Keys that were made in the same second go by their last change.
func (k KeyRecord) listPosition(now Seconds) string {
	group := "ended"
	if k.status(now) == "active" {
		group = "active"
	}
	age, sinceChange := math.MaxInt64-int64(k.Created), math.MaxInt64-int64(k.Stamp)
	return fmt.Sprintf("%s.%016x.%016x.%s", group, age, sinceChange, k.Digest.id())
}
