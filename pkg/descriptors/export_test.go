package descriptors

// The bounds that tests outside the package go up to.
const (
	MaxLimits      = maxLimits
	MaxDetailValue = maxDetailValue
)
