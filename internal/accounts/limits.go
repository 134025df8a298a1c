package accounts

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/spec"
)

const maxLimitsBytes = 16 << 10

// parseLimits reads the limits that a caller gives. It returns nil for null or an empty list.
func parseLimits(raw json.RawMessage) ([]*descriptors.Limit, error) {
	var text bytes.Buffer
	if len(raw) > 0 {
		if err := json.Compact(&text, raw); err != nil {
			return nil, refuse(Invalid, "limits", "it is not JSON")
		}
	}
	if slices.Contains([]string{"", "null", "[]"}, text.String()) {
		return nil, nil
	}
	if text.Len() > maxLimitsBytes {
		return nil, refuse(Invalid, "limits", fmt.Sprintf("it is larger than %d KiB", maxLimitsBytes>>10))
	}
	limits, err := descriptors.ParseLimits(text.Bytes())
	if err != nil {
		return nil, refuse(Invalid, "limits", err.Error())
	}
	return limits, nil
}

// limitsText is the stored form of limits.
func limitsText(limits []*descriptors.Limit) string {
	if len(limits) == 0 {
		return ""
	}
	return string(asJSON(descriptors.Specs(limits)))
}

// readable reports whether this build understands all of some stored limits.
// Those that it does not, it must leave as they are.
func readable(text string) bool {
	if text == "" {
		return true
	}
	_, err := descriptors.ParseLimits([]byte(text))
	return err == nil
}

// keepUnreadable refuses a change to stored limits that this build does not understand.
func keepUnreadable(stored, next string) error {
	if stored == next || readable(stored) {
		return nil
	}
	return refuse(Conflict, "limits", "a newer Tollgate stored them, and this one cannot read them; make the change through an upgraded replica")
}

// storedLimits returns stored limits, or nil for none. Of those that a newer
// Tollgate wrote, it returns as much as this one understands.
func storedLimits(text string) []*descriptors.Limit {
	if text == "" {
		return nil
	}
	limits, err := descriptors.ParseLimits([]byte(text))
	if err == nil {
		return limits
	}
	var specs []spec.Limit
	_ = json.Unmarshal([]byte(text), &specs) // it keeps the fields that it knows
	for i := range specs {
		understood, _ := descriptors.BuildLimits(specs[i : i+1])
		limits = append(limits, understood...)
	}
	return limits
}
