package spec

import "slices"

// Limit is one limit of a rule, a tier or an account. Its JSON is what the
// admin API shows and what is stored, so the fields must keep their order.
type Limit struct {
	Name string `json:"name,omitempty"`
	// Formerly holds the names that it had before, the oldest first. Only the rules give it.
	Formerly []string `json:"formerly,omitempty"`
	// Scope is for the limits of a tier or an account.
	Scope     string `json:"scope,omitempty"`
	Unlimited bool   `json:"unlimited,omitempty"`

	// A bucket has a capacity and one of the two rates, which are per second.
	Capacity   *uint64 `json:"capacity,omitempty"`
	RefillRate float64 `json:"refill_rate,omitempty"`
	LeakRate   float64 `json:"leak_rate,omitempty"`
	// MaxDelay is a time such as "500ms".
	MaxDelay string `json:"max_delay,omitempty"`

	// Algorithm is needed only for "sliding_window". The other keys imply the rest.
	Algorithm string `json:"algorithm,omitempty"`

	// A window has a count and a unit such as "minute".
	RequestsPerUnit *uint64 `json:"requests_per_unit,omitempty"`
	Unit            string  `json:"unit,omitempty"`
	UnitMultiplier  uint32  `json:"unit_multiplier,omitempty"`

	// A limit on concurrent requests has their number, and may have a Lease such as "10m".
	Concurrent *uint64 `json:"concurrent,omitempty"`
	Lease      string  `json:"lease,omitempty"`

	Overdraft *bool `json:"overdraft,omitempty"`
	// Replaces names the limits that this one switches off. In an account's own
	// limit, nil keeps the list of the tier's limit, and an empty list clears it.
	Replaces []string `json:"replaces,omitzero"`

	// A tier's quota may admit more than its size, from Credit and then up to MaxOverage, and may
	// notify at percents of its size. In an account's own limit, nil keeps what the tier's limit
	// has, while false, 0 and an empty list switch it off.
	Credit     *bool    `json:"credit,omitempty"`
	MaxOverage *uint64  `json:"max_overage,omitempty"`
	NotifyAt   []uint16 `json:"notify_at,omitzero"`

	Origin Origin `json:"-"`
}

// Units are the names of a window's units, from the shortest to the longest.
var Units = []string{"second", "minute", "hour", "day", "week", "month", "year"}

// The keys that only a bucket has, only a window, and only a limit on concurrent requests.
var (
	BucketKeys     = []string{"capacity", "refill_rate", "leak_rate", "max_delay"}
	WindowKeys     = []string{"requests_per_unit", "unit", "unit_multiplier"}
	ConcurrentKeys = []string{"concurrent", "lease"}
)

// QuotaKeys are the keys that only a quota of a tier or an account may have.
var QuotaKeys = []string{"credit", "max_overage", "notify_at"}

// MaxNotifyPercent bounds an item of notify_at. Credit and overage can take a usage past 100%.
const MaxNotifyPercent = 1000

// Kind is the sort of limit that a spec describes.
type Kind uint8

// The kinds of limit.
const (
	Unlimited Kind = iota
	Bucket
	Window
	Concurrent
)

// Kind tells the limit's kind from the keys that it has.
func (l *Limit) Kind() Kind {
	switch {
	case l.Unlimited:
		return Unlimited
	case slices.ContainsFunc(ConcurrentKeys, l.Has):
		return Concurrent
	case slices.ContainsFunc(BucketKeys, l.Has):
		return Bucket
	}
	return Window
}

// Has reports whether the limit has "algorithm", "overdraft", "replaces", or one of [BucketKeys], [WindowKeys],
// [ConcurrentKeys] or [QuotaKeys]. A key that the source wrote counts even if its value is empty.
func (l *Limit) Has(key string) bool {
	var isSet bool
	switch key {
	case "capacity":
		isSet = l.Capacity != nil
	case "refill_rate":
		isSet = l.RefillRate != 0
	case "leak_rate":
		isSet = l.LeakRate != 0
	case "max_delay":
		isSet = l.MaxDelay != ""
	case "algorithm":
		isSet = l.Algorithm != ""
	case "requests_per_unit":
		isSet = l.RequestsPerUnit != nil
	case "unit":
		isSet = l.Unit != ""
	case "unit_multiplier":
		isSet = l.UnitMultiplier != 0
	case "concurrent":
		isSet = l.Concurrent != nil
	case "lease":
		isSet = l.Lease != ""
	case "overdraft":
		isSet = l.Overdraft != nil
	case "replaces":
		isSet = l.Replaces != nil
	case "credit":
		isSet = l.Credit != nil
	case "max_overage":
		isSet = l.MaxOverage != nil
	case "notify_at":
		isSet = l.NotifyAt != nil
	}
	return isSet || l.Origin.Has(key)
}
