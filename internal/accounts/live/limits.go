package live

import (
	"encoding/json"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/spec"
)

// LimitsText is the stored form of limits.
func LimitsText(limits []*descriptors.Limit) string {
	if len(limits) == 0 {
		return ""
	}
	text, _ := json.Marshal(descriptors.Specs(limits)) // specs always marshal
	return string(text)
}

// Readable reports whether this build understands all of some stored limits.
// Those that it does not, it must leave as they are.
func Readable(text string) bool {
	if text == "" {
		return true
	}
	_, err := descriptors.ParseLimits([]byte(text))
	return err == nil
}

// StoredLimits returns stored limits, or nil for none. Of those that a newer
// Tollgate wrote, it returns as much as this one understands.
func StoredLimits(text string) []*descriptors.Limit {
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

// reportUnreadable logs stored limits that this build does not fully understand.
func (d *Domain) reportUnreadable(limits, kind, name string) {
	if !Readable(limits) {
		d.log.Error("stored limits have a setting that this build does not know, and apply without it; upgrade this replica", kind, name)
	}
}
