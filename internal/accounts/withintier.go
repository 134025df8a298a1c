package accounts

import (
	"math"

	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
)

// checkWithinTier refuses a change that could give an account more than its tier does. Own limits may stay as they
// are, or end. Any others are refused, since limits of different kinds cannot be ranked.
func checkWithinTier(before, next live.Contract) error {
	switch {
	case next.Limits == "":
		return nil
	case next.Limits != before.LimitsOn(next.Tier):
		return apierror.BeyondTier("limits", "setting an account's own limits")
	case endOfOwnLimits(next) > endOfOwnLimits(before):
		return apierror.BeyondTier("tier_until", "putting off the planned move that ends an account's own limits")
	}
	return nil
}

// endOfOwnLimits returns when a planned move ends a contract's own limits, or the last of all times.
func endOfOwnLimits(c live.Contract) live.Seconds {
	if c.Until == 0 || c.AfterMove().Limits != "" {
		return math.MaxInt64
	}
	return c.Until
}
