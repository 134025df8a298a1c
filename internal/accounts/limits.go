package accounts

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

const maxLimitsBytes = 16 << 10

// parseLimits reads the limits that a caller gives. It returns nil for null or an empty list.
func parseLimits(raw json.RawMessage) ([]*descriptors.Limit, error) {
	var text bytes.Buffer
	if len(raw) > 0 {
		if err := json.Compact(&text, raw); err != nil {
			return nil, apierror.New(apierror.Invalid, "limits", "it is not JSON")
		}
	}
	if slices.Contains([]string{"", "null", "[]"}, text.String()) {
		return nil, nil
	}
	if text.Len() > maxLimitsBytes {
		return nil, apierror.New(apierror.Invalid, "limits", fmt.Sprintf("it is larger than %d KiB", maxLimitsBytes>>10))
	}
	limits, err := descriptors.ParseLimits(text.Bytes())
	if err != nil {
		return nil, apierror.New(apierror.Invalid, "limits", err.Error())
	}
	return limits, nil
}

// keepUnreadable refuses a change to stored limits that this build does not understand.
func keepUnreadable(stored, next string) error {
	if stored == next || live.Readable(stored) {
		return nil
	}
	return apierror.New(apierror.Conflict, "limits", "a newer Tollgate stored them, and this one cannot read them; make the change through an upgraded replica")
}
