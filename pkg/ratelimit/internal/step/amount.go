package step

import "github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"

const (
	million = 1_000_000
	// MaxAmount is above any capacity, and half of what Lua holds exactly.
	MaxAmount model.Amount = model.MaxCount
)

// unitCost returns a cost of 1 as an amount of the limit.
func unitCost(l *model.Limit) model.Amount {
	if model.IsBucket(l) {
		return million
	}
	return 1
}

// ToAmount converts a cost to an amount of the limit. It never exceeds [MaxAmount].
func ToAmount(l *model.Limit, cost uint64) model.Amount {
	if model.IsBucket(l) {
		return model.Amount(min(cost, uint64(MaxAmount/million))) * million
	}
	return model.Amount(min(cost, uint64(MaxAmount)))
}

// ToCost converts an amount of the limit to whole costs, rounding down.
func ToCost(l *model.Limit, amount model.Amount) uint64 {
	if model.IsBucket(l) {
		return uint64(amount / million)
	}
	return uint64(amount)
}

// ToCostRoundedUp converts an amount of the limit to whole costs, rounding up.
func ToCostRoundedUp(l *model.Limit, amount model.Amount) uint64 {
	return ToCost(l, amount+unitCost(l)-1)
}

// AmountOf returns what a charge adds to its usage.
func AmountOf(c *model.Charge) model.Amount {
	if c.AlreadyCounted {
		return 0
	}
	return ToAmount(&c.Limit, c.Cost)
}

// capacity returns the limit's size as an amount.
func capacity(l *model.Limit) model.Amount { return ToAmount(l, l.Size) }

func clamp(amount model.Amount) model.Amount { return min(max(amount, 0), MaxAmount) }
