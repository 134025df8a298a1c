package engine

import "github.com/tollgate-rls/tollgate/pkg/ratelimit"

// completeFormat2Undo gives the undo of a quota's cost what a receipt of format 2 does not say: its
// epoch, and as much of its parts as the terms tell. The charge must have its keeper.
func completeFormat2Undo(c *ratelimit.Charge) {
	lacksAdmission := c.Op == ratelimit.Undo && !c.Reserve && c.Undoes.Quota == nil
	if !lacksAdmission {
		return
	}
	var admission ratelimit.Admission
	admission.Start, admission.Until = ratelimit.WindowAt(c.Limit.Window, c.Undoes.At)
	// An epoch is the time of its reset.
	if epoch := c.Quota.Keeper.Floor(false).Epoch; epoch <= int64(c.Undoes.At) {
		admission.Epoch = epoch
	}
	if isPrepaid := c.Quota.TakesCredit && c.Quota.Size == 0 && c.Quota.MaxOverage == 0; isPrepaid {
		// The credit comes back even if the counts have yet to get the cost from the old replica's batch.
		admission.Added.Credit = int64(min(c.Cost, ratelimit.MaxWindowSize))
		admission.EverPaid = ratelimit.MaxCount
	}
	c.Undoes.Quota = &ratelimit.QuotaResult{Admission: admission}
}
