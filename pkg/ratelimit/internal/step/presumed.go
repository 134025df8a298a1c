package step

import (
	"context"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
)

// A Presumer returns charges with their Presumed filled in. It does not change the ones that it is given.
type Presumer func([]model.Charge) []model.Charge

type presumerKey struct{}

// WithPresumer returns the context for a call whose charges are to get their Presumed only as the store
// takes them up. A call may wait in a queue, while its replica admits others that the store never gets.
func WithPresumer(ctx context.Context, presumer Presumer) context.Context {
	return context.WithValue(ctx, presumerKey{}, presumer)
}

// Presume returns the charges that a store is to decide a call by.
func Presume(ctx context.Context, charges []model.Charge) []model.Charge {
	if presumer, ok := ctx.Value(presumerKey{}).(Presumer); ok {
		return presumer(charges)
	}
	return charges
}

// PresumedAmount returns what to add to the level of a bucket or a window. A quota has that in its floor.
func PresumedAmount(c *model.Charge) model.Amount {
	if c.Presumed == 0 || c.Quota != nil {
		return 0
	}
	return ToAmount(&c.Limit, c.Presumed)
}
