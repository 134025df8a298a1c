package ratelimit

import (
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// Usable returns what remains of a limit that is not used at all. That is its size, except
// for a leaky bucket whose queue is longer than its MaxDelay allows: one of 100 that leaks
// 10 a second, and may delay a request for a second, takes 11 at once.
func Usable(limit Limit) uint64 {
	if limit.Algorithm != LeakyBucket || limit.Size == 0 {
		return limit.Size
	}
	ceilingForOne := step.Ceiling(&Charge{Limit: limit, Cost: 1}, model.Never)
	return step.ToCost(&limit, ceilingForOne) + 1
}
